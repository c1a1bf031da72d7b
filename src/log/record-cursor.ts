import { DATA_TAG, DUE_TAG, KEY_TAG, TIMESTAMP_TAG } from "./record-format.js";
import { WireReader } from "./wire.js";

/** Goes through records that are in the stored form, without making an object for any. Its fields are the last one's. */
export class RecordCursor {
  timestamp = 0;
  /** Invariant: due >= timestamp. */
  due = 0;
  /** Offsets in `bytes`. */
  keyStart = 0;
  keyEnd = 0;
  dataStart = 0;
  dataEnd = 0;
  originStart = 0;
  originEnd = 0;
  end = 0;
  readonly bytes: Buffer;
  readonly #reader: WireReader;
  readonly #appendTimeMs: number;

  /** `appendTimeMs` is the timestamp of a record that has none. */
  constructor(bytes: Buffer, appendTimeMs: number) {
    this.bytes = bytes;
    this.#reader = new WireReader(bytes);
    this.#appendTimeMs = appendTimeMs;
  }

  get key(): string {
    return this.bytes.toString("utf8", this.keyStart, this.keyEnd);
  }

  /** False after the last. */
  next(): boolean {
    const reader = this.#reader;
    if (this.end >= this.bytes.length) return false;
    reader.at = this.end + 1;
    this.end = reader.fieldEnd();
    this.keyStart = this.keyEnd = this.dataStart = this.dataEnd = this.originStart = this.originEnd = 0;
    this.timestamp = this.#appendTimeMs;
    let due = Number.NEGATIVE_INFINITY;
    while (reader.at < this.end) {
      const tag = this.bytes[reader.at++]!;
      if (tag === TIMESTAMP_TAG) this.timestamp = reader.varint();
      else if (tag === DUE_TAG) due = reader.varint();
      else this.#passBytes(tag);
    }
    this.due = Math.max(this.timestamp, due);
    return true;
  }

  #passBytes(tag: number): void {
    const end = this.#reader.fieldEnd();
    const start = this.#reader.at;
    this.#reader.at = end;
    if (tag === KEY_TAG) {
      this.keyStart = start;
      this.keyEnd = end;
    } else if (tag === DATA_TAG) {
      this.dataStart = start;
      this.dataEnd = end;
    } else {
      this.originStart = start;
      this.originEnd = end;
    }
  }
}
