import { crc32 } from "../crc32.js";

// LevelDB reads its tables without checking them, so each stored value carries a checksum of its own:
//
//   value | CRC-32 of key and value (4 bytes, little-endian)

export const CHECKSUM_BYTES = 4;
const SMALL_ROW_BYTES = 256;

/** Adds checksums in one reused buffer, so that a commit of many rows allocates nothing for each. */
export class RowSealer {
  #scratch = Buffer.allocUnsafeSlow(SMALL_ROW_BYTES);
  readonly #smallRows: Buffer[] = [];

  /** The stored form of a row. It is valid until the next call. */
  seal(key: Uint8Array, value: Uint8Array): Buffer {
    return sealInto(this.#room(value.length + CHECKSUM_BYTES), key, value);
  }

  #room(sizeBytes: number): Buffer {
    if (sizeBytes <= SMALL_ROW_BYTES) {
      this.#smallRows[sizeBytes] ??= Buffer.allocUnsafeSlow(sizeBytes);
      return this.#smallRows[sizeBytes];
    }
    if (sizeBytes > this.#scratch.length) this.#scratch = Buffer.allocUnsafeSlow(Math.ceil(sizeBytes * 1.25));
    return this.#scratch.subarray(0, sizeBytes);
  }
}

/** The stored form of one row, in memory of its own. */
export function sealRow(key: Uint8Array, value: Uint8Array): Buffer {
  return sealInto(Buffer.allocUnsafe(value.length + CHECKSUM_BYTES), key, value);
}

function sealInto(stored: Buffer, key: Uint8Array, value: Uint8Array): Buffer {
  stored.set(value);
  stored.writeUInt32LE(crc32(value, crc32(key)), value.length);
  return stored;
}

/** The value in a stored row, or undefined if its checksum does not match. */
export function unsealRow(key: Uint8Array, stored: Buffer): Buffer | undefined {
  if (stored.length < CHECKSUM_BYTES) return undefined;
  const value = stored.subarray(0, stored.length - CHECKSUM_BYTES);
  return stored.readUInt32LE(value.length) === crc32(value, crc32(key)) ? value : undefined;
}
