import { viewOf } from "../../model/bytes.js";

const INITIAL_BYTES = 16_384;
/** Up to here, copying a string's characters one by one beats a call into the runtime. */
const SHORT_TEXT = 32;
const NOT_SIMPLE = /[^ !#-[\]-~]/;
/** The most decimals that are spelt without the runtime. */
const SHORT_SCALE = 4;
const BILLION = 1e9;
const POINT = 0x2e;
const SHORT_BYTES = 16;
const MINUS = 0x2d;
const ZERO = 0x30;

/** Bytes that are added again and again, kept as whole words so that they are copied four at a time. */
export class Snippet {
  readonly length: number;
  readonly words: number[];

  constructor(text: string) {
    this.length = Buffer.byteLength(text);
    const padded = Buffer.from(`${text}   `);
    this.words = [];
    for (let at = 0; at < this.length; at += 4) this.words.push(padded.readInt32LE(at));
  }
}

/** Output on its way to becoming one batch, gathered as UTF-8 so that no string is built for a line. */
export class LineBuffer {
  #bytes = Buffer.allocUnsafeSlow(INITIAL_BYTES);
  #view = viewOf(this.#bytes);
  #length = 0;

  get length(): number {
    return this.#length;
  }

  byte(byte: number): void {
    this.#reserve(1)[this.#length++] = byte;
  }

  bytes(bytes: Uint8Array): void {
    const own = this.#reserve(bytes.length);
    const start = this.#length;
    if (bytes.length > SHORT_BYTES) own.set(bytes, start);
    else for (let index = 0; index < bytes.length; index++) own[start + index] = bytes[index]!;
    this.#length += bytes.length;
  }

  snippet({ length, words }: Snippet): void {
    this.#reserve(length + 3);
    const view = this.#view;
    const start = this.#length;
    for (let word = 0; word < words.length; word++) view.setInt32(start + 4 * word, words[word]!, true);
    this.#length = start + length;
  }

  text(text: string): void {
    const bytes = this.#reserve(text.length > INITIAL_BYTES ? Buffer.byteLength(text) : 3 * text.length);
    this.#length += bytes.write(text, this.#length);
  }

  /** Adds text that is printable ASCII, and free of `"` and `\`. For any other, returns false and adds nothing. */
  simpleText(text: string): boolean {
    const bytes = this.#reserve(text.length);
    if (text.length > SHORT_TEXT) {
      if (NOT_SIMPLE.test(text)) return false;
      this.#length += bytes.write(text, this.#length, "latin1");
      return true;
    }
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
    if (value < 0) this.byte(MINUS);
    const size = Math.abs(value);
    if (Number.isSafeInteger(size)) this.#whole(size);
    else if (!this.#shortFraction(size)) this.simpleText(String(size));
  }

  /** Forgets what was added since the buffer had this length. */
  rewind(length: number): void {
    this.#length = length;
  }

  /** The first `length` bytes, until something more is added. */
  peek(length: number): Buffer {
    return this.#bytes.subarray(0, length);
  }

  /** Empties the buffer into bytes that the caller may keep. */
  take(): Buffer {
    const taken = Buffer.from(this.#bytes.subarray(0, this.#length));
    this.#length = 0;
    return taken;
  }

  #whole(value: number): void {
    if (value < BILLION) this.#digits(value | 0, 1);
    else {
      const low = value % BILLION;
      this.#digits(((value - low) / BILLION) | 0, 1);
      this.#digits(low | 0, 9);
    }
  }

  /** No two decimals of up to 15 digits are the same `number`, so the first that matches is the shortest spelling. */
  #shortFraction(value: number): boolean {
    for (let scale = 1, power = 10; scale <= SHORT_SCALE; scale++, power *= 10) {
      const units = Math.round(value * power);
      if (units >= 1e15) return false;
      if (units / power !== value) continue;
      const whole = Math.floor(value);
      this.#whole(whole);
      this.byte(POINT);
      this.#digits((units - whole * power) | 0, scale);
      return true;
    }
    return false;
  }

  /** Pads with zeros to `width`. Precondition: 0 <= value < BILLION. */
  #digits(value: number, width: number): void {
    let count = 1;
    for (let bound = 10; bound <= value; bound *= 10) count++;
    if (count < width) count = width;
    const bytes = this.#reserve(count);
    for (let index = this.#length + count - 1, rest = value; index >= this.#length; index--) {
      const tens = (rest / 10) | 0;
      bytes[index] = ZERO + rest - 10 * tens;
      rest = tens;
    }
    this.#length += count;
  }

  #reserve(sizeBytes: number): Buffer {
    if (this.#length + sizeBytes > this.#bytes.length) this.#grow(sizeBytes);
    return this.#bytes;
  }

  #grow(sizeBytes: number): void {
    const larger = Buffer.allocUnsafeSlow(2 * (this.#length + sizeBytes));
    this.#bytes.copy(larger, 0, 0, this.#length);
    this.#bytes = larger;
    this.#view = viewOf(larger);
  }
}
