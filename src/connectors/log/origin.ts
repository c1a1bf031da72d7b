import { MAX_VARINT_BYTES, WireReader, writeVarint } from "../../log/wire.js";
import type { RecordOrigin } from "../../model/record.js";
import type { JsonReader } from "./json-reader.js";

// A record's origin, as a sink puts it in a log:
//
//   01 | position | length of the partition | partition | branch

const MARK = 0x01;

export class OriginWriter {
  #bytes = Buffer.allocUnsafe(256);
  #partition = "";
  #partitionBytes = Buffer.alloc(0);

  /** The result is valid until the next call. */
  write({ partition, position, branch }: Readonly<RecordOrigin>): Uint8Array {
    if (partition !== this.#partition) this.#partitionBytes = Buffer.from(partition);
    this.#partition = partition;
    const mostBytes = 1 + 2 * MAX_VARINT_BYTES + this.#partitionBytes.length + 3 * branch.length;
    if (mostBytes > this.#bytes.length) this.#bytes = Buffer.allocUnsafe(2 * mostBytes);
    const bytes = this.#bytes;
    bytes[0] = MARK;
    const start = writeVarint(bytes, writeVarint(bytes, 1, position), this.#partitionBytes.length);
    bytes.set(this.#partitionBytes, start);
    const end = start + this.#partitionBytes.length;
    return bytes.subarray(0, branch === "" ? end : end + bytes.write(branch, end));
  }
}

/** False, with `origin` as it was, unless a sink wrote the bytes from `start` to `end`. */
export function readOrigin(bytes: Buffer, start: number, end: number, origin: RecordOrigin, json: JsonReader): boolean {
  if (start === end || bytes[start] !== MARK) return false;
  const reader = new WireReader(bytes);
  reader.at = start + 1;
  const position = reader.varint();
  const partitionEnd = reader.fieldEnd();
  // The engine keeps the empty partition for itself.
  if (partitionEnd > end || partitionEnd === reader.at) return false;
  origin.position = position;
  origin.partition = json.text(bytes, reader.at, partitionEnd);
  origin.branch = partitionEnd === end ? "" : bytes.toString("utf8", partitionEnd, end);
  return true;
}
