const INITIAL_BYTES = 16_384;
/** Up to here, copying a string's characters one by one beats a call into the runtime. */
const SHORT_TEXT = 48;
const MINUS = 0x2d;
const ZERO = 0x30;

/** Output on its way to becoming one batch, gathered as UTF-8 so that no string is built for a line. */
export class LineBuffer {
  #bytes = Buffer.allocUnsafeSlow(INITIAL_BYTES);
  #length = 0;

  get length(): number {
    return this.#length;
  }

  byte(byte: number): void {
    this.#reserve(1)[this.#length++] = byte;
  }

  bytes(bytes: Uint8Array): void {
    this.#reserve(bytes.length).set(bytes, this.#length);
    this.#length += bytes.length;
  }

  text(text: string): void {
    const bytes = this.#reserve(text.length > INITIAL_BYTES ? Buffer.byteLength(text) : 3 * text.length);
    this.#length += bytes.write(text, this.#length);
  }

  /** Adds text that is short, printable ASCII, and free of `"` and `\`. For any other, returns false and adds nothing. */
  simpleText(text: string): boolean {
    if (text.length > SHORT_TEXT) return false;
    const bytes = this.#reserve(text.length);
    let end = this.#length;
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code < 0x20 || code > 0x7e || code === 0x22 || code === 0x5c) return false;
      bytes[end++] = code;
    }
    this.#length = end;
    return true;
  }

  /** Adds a finite number as `String` spells it. */
  number(value: number): void {
    if ((value | 0) !== value || value === -(2 ** 31)) {
      this.simpleText(String(value));
      return;
    }
    if (value < 0) this.byte(MINUS);
    let rest = Math.abs(value) | 0;
    let digits = 1;
    for (let bound = 10; bound <= rest; bound *= 10) digits++;
    const bytes = this.#reserve(digits);
    for (let index = this.#length + digits - 1; index >= this.#length; index--) {
      bytes[index] = ZERO + (rest % 10);
      rest = (rest / 10) | 0;
    }
    this.#length += digits;
  }

  /** Forgets what was added since the buffer had this length. */
  rewind(length: number): void {
    this.#length = length;
  }

  /** Empties the buffer into bytes that the caller may keep. */
  take(): Buffer {
    const taken = Buffer.from(this.#bytes.subarray(0, this.#length));
    this.#length = 0;
    return taken;
  }

  #reserve(sizeBytes: number): Buffer {
    if (this.#length + sizeBytes > this.#bytes.length) {
      const larger = Buffer.allocUnsafeSlow(2 * (this.#length + sizeBytes));
      this.#bytes.copy(larger, 0, 0, this.#length);
      this.#bytes = larger;
    }
    return this.#bytes;
  }
}
