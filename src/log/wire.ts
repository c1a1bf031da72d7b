// As much of protobuf's wire format as records need. The library's reader and writer make an object for each 64-bit
// number and each field.

export const MAX_VARINT_BYTES = 10;
const TWO_32 = 2 ** 32;

/** Writes a safe integer as an int64, and returns the offset after it. */
export function writeVarint(bytes: Uint8Array, at: number, value: number): number {
  let low = value >>> 0;
  let high = Math.floor(value / TWO_32) >>> 0;
  while (high !== 0 || low > 0x7f) {
    bytes[at++] = (low & 0x7f) | 0x80;
    low = ((low >>> 7) | (high << 25)) >>> 0;
    high >>>= 7;
  }
  bytes[at++] = low;
  return at;
}

export function varintBytes(value: number): number {
  if (value < 0) return MAX_VARINT_BYTES;
  let sizeBytes = 1;
  for (let limit = 0x80; value >= limit; limit *= 0x80) sizeBytes++;
  return sizeBytes;
}

/** Never throws. Whatever is malformed leaves `at` past the end, where the caller looks once it is done. */
export class WireReader {
  at = 0;
  readonly #bytes: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
  }

  /** Passes a one-byte tag, if it comes next and before `end`. */
  take(tag: number, end: number): boolean {
    if (this.at >= end || this.#bytes[this.at] !== tag) return false;
    this.at++;
    return true;
  }

  /** An int64, which is exact if it is a safe integer. */
  varint(): number {
    let low = 0;
    let high = 0;
    for (let shift = 0; shift < 7 * MAX_VARINT_BYTES; shift += 7) {
      const byte = this.#bytes[this.at++] ?? 0;
      const bits = byte & 0x7f;
      if (shift < 32) low |= bits << shift;
      if (shift >= 28) high |= shift === 28 ? bits >>> 4 : bits << (shift - 32);
      if (byte < 0x80) return high * TWO_32 + (low >>> 0);
    }
    return this.#fail();
  }

  /** Reads a length, and returns the offset at which its field ends. */
  fieldEnd(): number {
    const sizeBytes = this.varint();
    return sizeBytes >= 0 && this.at + sizeBytes <= this.#bytes.length ? this.at + sizeBytes : this.#fail();
  }

  #fail(): number {
    this.at = this.#bytes.length + 1;
    return this.at;
  }
}
