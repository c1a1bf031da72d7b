import { bufferOf } from "../../model/bytes.js";
import { MillraceError } from "../../model/errors.js";
import type { SinkEncoder, SinkStamp } from "../../model/sink.js";
import { Decoder } from "../../state/codec/decoder.js";
import { Encoder } from "../../state/codec/encoder.js";

// A stored piece is a series of frames, each from one encoder:
//   count (4) | size of the run (4) | size of the stamps (4) | run | stamps
// The run is in the connector's own form. The stamps are a key and a timestamp for each record, as state values.
const HEADER_BYTES = 12;

/** Stores values, or what `encode` makes of them, as state does. `BatchContent.values` reads them back. */
export function valueEncoder<T>(encode?: (value: T, key: string, timestamp: number) => unknown): SinkEncoder<T> {
  const encoder = new Encoder();
  return {
    add: encode
      ? (value, key, stamp): void => void encoder.write(encode(value, key, stamp.timestamp))
      : (value): void => void encoder.write(value),
    get sizeBytes(): number {
      return encoder.sizeBytes;
    },
    take: () => encoder.take(),
  };
}

/** Puts what a connector's encoder gives into frames. */
export class FrameEncoder<T> implements SinkEncoder<T> {
  count = 0;
  readonly #run: SinkEncoder<T>;
  readonly #stamps = new Encoder();

  constructor(run: SinkEncoder<T>) {
    this.#run = run;
  }

  get sizeBytes(): number {
    return this.#run.sizeBytes + this.#stamps.sizeBytes;
  }

  add(value: T, key: string, stamp: SinkStamp): void {
    this.#run.add(value, key, stamp);
    this.#stamps.write(key);
    this.#stamps.write(stamp.timestamp);
    this.count++;
  }

  take(): Uint8Array {
    const [run, stamps] = [this.#run.take(), this.#stamps.take()];
    const frame = Buffer.concat([Buffer.allocUnsafe(HEADER_BYTES), run, stamps]);
    frame.writeUInt32LE(this.count, 0);
    frame.writeUInt32LE(run.length, 4);
    frame.writeUInt32LE(stamps.length, 8);
    this.count = 0;
    return frame;
  }
}

/** The records of one batch. Each method decodes afresh, so an attempt may change what it is given. */
export class BatchContent {
  readonly count: number = 0;
  /** What the connector's encoders gave, in order. Each holds whole records. Do not change them. */
  readonly runs: Uint8Array[] = [];
  readonly #stamps: Uint8Array[] = [];

  constructor(pieces: readonly Uint8Array[]) {
    for (const piece of pieces) {
      const bytes = bufferOf(piece);
      for (let at = 0; at < bytes.length; ) {
        const runEnd = at + HEADER_BYTES + bytes.readUInt32LE(at + 4);
        const end = runEnd + bytes.readUInt32LE(at + 8);
        this.count += bytes.readUInt32LE(at);
        this.runs.push(bytes.subarray(at + HEADER_BYTES, runEnd));
        this.#stamps.push(bytes.subarray(runEnd, end));
        at = end;
      }
    }
  }

  /** For runs that a `valueEncoder` made. */
  values<Stored>(): Stored[] {
    const values: Stored[] = [];
    for (const run of this.runs) {
      for (const decoder = new Decoder(run); !decoder.done; ) values.push(decoder.read() as Stored);
    }
    return values;
  }

  stamps(): { readonly keys: string[]; readonly timestamps: number[] } {
    const keys: string[] = [];
    const timestamps: number[] = [];
    for (const run of this.#stamps) {
      for (const decoder = new Decoder(run); !decoder.done; ) {
        keys.push(decoder.read() as string);
        timestamps.push(decoder.read() as number);
      }
    }
    return { keys, timestamps };
  }

  checkIndex(index: number): void {
    if (Number.isInteger(index) && index >= 0 && index < this.count) return;
    const wayOut = `give the record's index in the batch, from 0 to ${this.count - 1}`;
    throw new MillraceError("FIX_HANDLER", `a sink cannot refuse the record ${String(index)}; ${wayOut}`);
  }
}
