/** Walks the varints and length-prefixed strings of LevelDB's files. Reading past the end throws a RangeError. */
export class VarintReader {
  readonly #bytes: Buffer;
  #offset = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get done(): boolean {
    return this.#offset >= this.#bytes.length;
  }

  varint(): number {
    let value = 0;
    for (let weight = 1; ; weight *= 128) {
      const byte = this.#bytes.readUInt8(this.#offset++);
      if (byte === 0 && weight > 1) throw new RangeError("a varint that is longer than LevelDB writes it");
      value += (byte & 0x7f) * weight;
      if (byte < 0x80) return value;
    }
  }

  take(sizeBytes: number): Buffer {
    this.#offset += sizeBytes;
    return this.#bytes.subarray(this.#offset - sizeBytes, this.#offset);
  }

  string(): Buffer {
    return this.take(this.varint());
  }
}
