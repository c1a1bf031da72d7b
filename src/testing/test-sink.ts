import type { Sink, SinkContext, SinkWriter } from "../model/sink.js";
import { Decoder } from "../state/codec/decoder.js";
import { Encoder } from "../state/codec/encoder.js";

/** A sink that keeps what the job has committed and written, each value once. */
export interface TestSink<T> extends Sink<T> {
  /** Everything so far. */
  readonly values: readonly T[];
  /** What has come since the last `take`. */
  take(): T[];
}

class CollectingSink<T> implements TestSink<T> {
  readonly settings = {};
  readonly values: T[] = [];
  #taken = 0;

  take(): T[] {
    const fresh = this.values.slice(this.#taken);
    this.#taken = this.values.length;
    return fresh;
  }

  /** The position is the number of values, so a batch that is written again is recognised. */
  async open({ stored }: SinkContext): Promise<SinkWriter<T>> {
    const { values } = this;
    const encoder = new Encoder();
    let sealed = (stored?.committed as number | undefined) ?? values.length;
    let added = sealed;
    return {
      get position(): number {
        return sealed;
      },
      get openBytes(): number {
        return encoder.sizeBytes;
      },
      add(value: T): void {
        encoder.write(value);
        added++;
      },
      seal(): Uint8Array | undefined {
        if (added === sealed) return undefined;
        sealed = added;
        return encoder.take();
      },
      async write(batches): Promise<void> {
        for (const { payload, position } of batches) {
          if ((position as number) <= values.length) continue;
          for (const decoder = new Decoder(payload); !decoder.done; ) values.push(decoder.read() as T);
        }
      },
      async close(): Promise<void> {},
    };
  }
}

/**
 * @example
 * const alerts = testSink<Alert>();
 * stream.write("alerts", alerts);
 * expect(alerts.take()).toEqual([{ user: "ada" }]);
 */
export function testSink<T>(): TestSink<T> {
  return new CollectingSink();
}
