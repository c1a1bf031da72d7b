import { isUtf8 } from "node:buffer";
import { isTime } from "../model/record.js";
import { slotOf } from "../state/slots.js";
import { MAX_APPEND_RECORDS, MAX_KEY_BYTES, MAX_RECORD_BYTES } from "./limits.js";
import { LogRefusal } from "./refusal.js";
import { MAX_VARINT_BYTES, varintBytes, WireReader, writeVarint } from "./wire.js";

// A record has one form from producer to disk to reader: an entry of the field `records`, which has the same number
// in AppendRequest and LogBatch. So the server copies records, and never encodes them. Each field may be left out.
//
//   12 length | 0a length key | 12 length data | 18 timestamp | 20 due | 2a length origin

export const RECORD_TAG = 0x12;
export const KEY_TAG = 0x0a;
export const DATA_TAG = 0x12;
export const TIMESTAMP_TAG = 0x18;
export const DUE_TAG = 0x20;
const ORIGIN_TAG = 0x2a;

const NO_BYTES = Buffer.alloc(0);
/** The most that a record's tags, lengths and times take. */
const FRAMING_BYTES = 6 * (1 + MAX_VARINT_BYTES);

/** The records of one request, as columns beside their bytes. */
export interface Records {
  readonly bytes: Buffer;
  /** Record `i` is `[bounds[i], bounds[i + 1])` of `bytes`. */
  readonly bounds: readonly number[];
  readonly slots: readonly number[];
  /** NaN where the record has none. */
  readonly timestamps: readonly number[];
  /** -Infinity where the record has none. */
  readonly dues: readonly number[];
}

/** Checks the run of records that starts at `start`. Undefined if one is not in the form above. */
export function scanRecords(bytes: Buffer, start: number): Records | undefined {
  const [bounds, slots, timestamps, dues]: [number[], number[], number[], number[]] = [[start], [], [], []];
  const reader = new WireReader(bytes);
  reader.at = start;
  while (reader.take(RECORD_TAG, bytes.length)) {
    const index = slots.length;
    if (index === MAX_APPEND_RECORDS) throw tooManyRecords();
    const end = reader.fieldEnd();
    const keyEnd = reader.take(KEY_TAG, end) ? reader.fieldEnd() : reader.at;
    const keyStart = reader.at;
    reader.at = keyEnd;
    const dataEnd = reader.take(DATA_TAG, end) ? reader.fieldEnd() : reader.at;
    const dataBytes = dataEnd - reader.at;
    reader.at = dataEnd;
    const timestamp = reader.take(TIMESTAMP_TAG, end) ? reader.varint() : undefined;
    const due = reader.take(DUE_TAG, end) ? reader.varint() : undefined;
    const originEnd = reader.take(ORIGIN_TAG, end) ? reader.fieldEnd() : reader.at;
    if (originEnd !== end || end > bytes.length) return undefined;
    requireRecord(index, keyEnd - keyStart, dataBytes + end - reader.at, timestamp, due);
    const key = bytes.toString("utf8", keyStart, keyEnd);
    if (key.includes("\ufffd") && !isUtf8(bytes.subarray(keyStart, keyEnd))) return undefined;
    reader.at = end;
    bounds.push(end);
    slots.push(slotOf(key));
    timestamps.push(timestamp ?? Number.NaN);
    dues.push(due ?? Number.NEGATIVE_INFINITY);
  }
  return { bytes, bounds, slots, timestamps, dues };
}

/** A stored record with a later due time. It is written last, since of two values of a field the last counts. */
export function withDue(record: Uint8Array, due: number): Buffer {
  const reader = new WireReader(record);
  reader.at = 1;
  const sizeBytes = reader.varint() + 1 + varintBytes(due);
  const changed = Buffer.allocUnsafe(1 + varintBytes(sizeBytes) + sizeBytes);
  changed[0] = RECORD_TAG;
  changed.set(record.subarray(reader.at), writeVarint(changed, 1, sizeBytes));
  writeNumber(changed, changed.length - 1 - varintBytes(due), DUE_TAG, due);
  return changed;
}

/** Gathers the records of one request after another. */
export class RecordWriter {
  count = 0;
  sizeBytes = 0;
  #bytes = NO_BYTES;

  /** A record that is refused leaves the writer as it was. `index` is what the refusal calls it. */
  add(
    index: number,
    key: string,
    data: Uint8Array | string,
    timestamp: number | undefined,
    due: number | undefined,
    origin: Uint8Array = NO_BYTES,
  ): void {
    const keyBytes = Buffer.byteLength(key);
    const dataBytes = typeof data === "string" ? Buffer.byteLength(data) : data.length;
    requireRecord(index, keyBytes, dataBytes + origin.length, timestamp, due);
    const sizeBytes =
      fieldBytes(keyBytes) +
      fieldBytes(dataBytes) +
      (timestamp === undefined ? 0 : 1 + varintBytes(timestamp)) +
      (due === undefined ? 0 : 1 + varintBytes(due)) +
      (origin.length === 0 ? 0 : fieldBytes(origin.length));
    const bytes = this.#room(keyBytes + dataBytes + origin.length + FRAMING_BYTES);
    let at = writeNumber(bytes, this.sizeBytes, RECORD_TAG, sizeBytes);
    at = writeField(bytes, at, KEY_TAG, key, keyBytes);
    at = writeField(bytes, at, DATA_TAG, data, dataBytes);
    if (timestamp !== undefined) at = writeNumber(bytes, at, TIMESTAMP_TAG, timestamp);
    if (due !== undefined) at = writeNumber(bytes, at, DUE_TAG, due);
    if (origin.length > 0) at = writeField(bytes, at, ORIGIN_TAG, origin, origin.length);
    this.sizeBytes = at;
    this.count++;
  }

  /** What has been added since the last call. It is valid until the next `add`. */
  take(): Buffer {
    const records = this.#bytes.subarray(0, this.sizeBytes);
    this.count = 0;
    this.sizeBytes = 0;
    return records;
  }

  #room(moreBytes: number): Buffer {
    if (this.sizeBytes + moreBytes > this.#bytes.length) {
      const larger = Buffer.allocUnsafe(2 * (this.sizeBytes + moreBytes));
      this.#bytes.copy(larger, 0, 0, this.sizeBytes);
      this.#bytes = larger;
    }
    return this.#bytes;
  }
}

export function tooManyRecords(): LogRefusal {
  return new LogRefusal("RESOURCE_EXHAUSTED", `an append holds at most ${MAX_APPEND_RECORDS} records; make several`);
}

function requireRecord(index: number, keyBytes: number, restBytes: number, timestamp?: number, due?: number): void {
  if (keyBytes > MAX_KEY_BYTES) {
    throw new LogRefusal("RESOURCE_EXHAUSTED", "its key is longer than the limit of 4 KiB", index);
  }
  if (restBytes > MAX_RECORD_BYTES) {
    throw new LogRefusal("RESOURCE_EXHAUSTED", "it is longer than the limit of 1 MiB", index);
  }
  if (timestamp !== undefined && !isTime(timestamp)) {
    throw new LogRefusal("INVALID_ARGUMENT", `its timestamp, ${timestamp}, is not a time in milliseconds`, index);
  }
  if (due !== undefined && !isTime(due)) {
    throw new LogRefusal("INVALID_ARGUMENT", `its due time, ${due}, is not a time in milliseconds`, index);
  }
}

function fieldBytes(contentBytes: number): number {
  return 1 + varintBytes(contentBytes) + contentBytes;
}

function writeNumber(bytes: Buffer, at: number, tag: number, value: number): number {
  bytes[at] = tag;
  return writeVarint(bytes, at + 1, value);
}

function writeField(bytes: Buffer, at: number, tag: number, content: Uint8Array | string, sizeBytes: number): number {
  const start = writeNumber(bytes, at, tag, sizeBytes);
  if (typeof content === "string") bytes.write(content, start);
  else bytes.set(content, start);
  return start + sizeBytes;
}
