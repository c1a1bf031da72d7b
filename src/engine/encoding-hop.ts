import type { SinkEncoder } from "../model/sink.js";
import type { Progress } from "../watermark/progress.js";
import { handlerError, show } from "./handler-error.js";
import { Hop, PIECE_BYTES } from "./hop.js";
import type { Emit } from "./stamp.js";
import type { Claims } from "./tracker.js";

/** A hop to a sink on another shard that sends output in its final form, so that the sink's owner only copies it. */
export class EncodingHop extends Hop {
  readonly #sink: string;
  readonly #encoder: SinkEncoder<unknown>;
  readonly #claims: Claims | undefined;
  #recordCount = 0;

  constructor(progress: Progress, sink: string, encoder: SinkEncoder<unknown>, claims: Claims | undefined) {
    super(progress);
    this.#sink = sink;
    this.#encoder = encoder;
    this.#claims = claims;
  }

  override entry(): Emit {
    return (key, value, stamp) => {
      try {
        this.#encoder.add(value, key, stamp);
      } catch (error) {
        throw handlerError(`sink ${JSON.stringify(this.#sink)}`, key, `record ${show(value)}`, error);
      }
      this.#claims?.cover(this.#recordCount);
      this.#recordCount++;
      if (this.#encoder.sizeBytes >= PIECE_BYTES) this.flush();
    };
  }

  override flush(): void {
    if (this.#recordCount === 0) return;
    const piece = { byKey: this.#encoder.take(), claims: this.#claims?.take() };
    this.targets[0]!.absorb({ group: 0, due: 0, recordCount: this.#recordCount, ...piece });
    this.#recordCount = 0;
  }
}
