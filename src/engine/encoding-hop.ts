import type { SinkEncoder } from "../model/sink.js";
import type { Progress } from "../watermark/progress.js";
import { handlerError, show } from "./handler-error.js";
import { Hop, PIECE_BYTES } from "./hop.js";
import type { Emit } from "./stamp.js";

/** A hop to a sink on another shard that sends output in its final form, so that the sink's owner only copies it. */
export class EncodingHop extends Hop {
  readonly #sink: string;
  readonly #encoder: SinkEncoder<unknown>;
  #recordCount = 0;

  constructor(progress: Progress, sink: string, encoder: SinkEncoder<unknown>) {
    super(progress);
    this.#sink = sink;
    this.#encoder = encoder;
  }

  override entry(): Emit {
    return (key, value, stamp) => {
      try {
        this.#encoder.add(value, key, stamp);
      } catch (error) {
        throw handlerError(`sink ${JSON.stringify(this.#sink)}`, key, `record ${show(value)}`, error);
      }
      this.#recordCount++;
      if (this.#encoder.sizeBytes >= PIECE_BYTES) this.flush();
    };
  }

  override flush(): void {
    if (this.#recordCount === 0) return;
    this.targets[0]!.absorb({ group: 0, due: 0, recordCount: this.#recordCount, byKey: this.#encoder.take() });
    this.#recordCount = 0;
  }
}
