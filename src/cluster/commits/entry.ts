import { bufferOf } from "../../model/bytes.js";
import { crc32 } from "../../state/crc32.js";
import type { RowChange } from "../../state/store.js";
import type { Position } from "./commit-log.js";

// An entry of a commit log, or a part of a snapshot. Numbers are little-endian.
//
//   checksum:u32  previous:u32  (keySize:u32  valueSize:i32  key  value)*
//
// `checksum` is the CRC-32 of all that follows it, and `previous` the checksum of the entry before. A row that is
// deleted has a `valueSize` of -1.

const CHECKSUM_BYTES = 4;
const HEADER_BYTES = 8;
const SIZES_BYTES = 8;
const DELETED = -1;
/** Fetching even the smallest entry costs about as much as this many bytes. */
const LEAST_WEIGHT = 4096;

export function encodeEntry(changes: readonly RowChange[], previous: number): Uint8Array {
  let size = HEADER_BYTES;
  for (const { key, value } of changes) size += SIZES_BYTES + key.length + (value?.length ?? 0);
  const entry = Buffer.allocUnsafe(size);
  let at = entry.writeUInt32LE(previous, CHECKSUM_BYTES);
  for (const { key, value } of changes) {
    at = entry.writeInt32LE(value?.length ?? DELETED, entry.writeUInt32LE(key.length, at));
    entry.set(key, at);
    at += key.length;
    if (value) entry.set(value, at);
    at += value?.length ?? 0;
  }
  entry.writeUInt32LE(crc32(entry.subarray(CHECKSUM_BYTES)), 0);
  return entry;
}

/** The changes share the entry's memory. Undefined if it is damaged, or does not follow the entry `previous`. */
export function decodeEntry(bytes: Uint8Array, previous: number): RowChange[] | undefined {
  const entry = bufferOf(bytes);
  if (entry.length < HEADER_BYTES || entry.readUInt32LE(CHECKSUM_BYTES) !== previous) return undefined;
  if (checksumOf(entry) !== crc32(entry.subarray(CHECKSUM_BYTES))) return undefined;
  const changes: RowChange[] = [];
  for (let at = HEADER_BYTES; at < entry.length; ) {
    const keyEnd = at + SIZES_BYTES + entry.readUInt32LE(at);
    const valueSize = entry.readInt32LE(at + 4);
    const key = entry.subarray(at + SIZES_BYTES, keyEnd);
    at = keyEnd + Math.max(0, valueSize);
    changes.push({ key, value: valueSize === DELETED ? undefined : entry.subarray(keyEnd, at) });
  }
  return changes;
}

export function checksumOf(entry: Uint8Array): number {
  return bufferOf(entry).readUInt32LE(0);
}

export function positionAfter({ sequence, weight }: Position, entry: Uint8Array): Position {
  return { sequence: sequence + 1, checksum: checksumOf(entry), weight: weight + Math.max(LEAST_WEIGHT, entry.length) };
}
