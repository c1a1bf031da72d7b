import { isAscii } from "node:buffer";
import { viewOf } from "../../../model/bytes.js";
import { GIVE_UP, holdsAt, readDigits, skipEscapedText, skipNumber, skipPlainText } from "./tokens.js";

const QUOTE = 34;
const WORDS = [null, true, false].map((value) => ({ value, bytes: Buffer.from(String(value)) }));
/** V8 copies a slice up to this long. A longer one would keep all of the text alive, for as long as it is a key. */
const COPIED_SLICE_CHARS = 12;
/** V8 gives a string of over 128 KiB fresh pages of its own, which costs more than filling them. */
const ASCII_AHEAD_BYTES = 32 << 10;

/**
 * Reads JSON's scalars from valid UTF-8, as `parseJson` would. Each method takes the index of a value and sets `end`
 * to the index after it. It returns undefined, to leave the record to the plain path, for anything unusual.
 */
export class ScalarReader {
  bytes: Buffer = Buffer.alloc(0);
  view: DataView = new DataView(new ArrayBuffer(0));
  end = 0;
  private isAscii = false;
  /** If the bytes are all ASCII, those from `asciiStart` on. Slicing this is several times faster than decoding. */
  private ascii = "";
  private asciiStart = 0;
  private readonly digits = new Float64Array(1);
  private readonly shortNumbersOnly: boolean;

  /** `shortNumbersOnly` leaves alone any number that a double might not hold exactly. */
  constructor({ shortNumbersOnly = false } = {}) {
    this.shortNumbersOnly = shortNumbersOnly;
  }

  pointAt(bytes: Buffer): void {
    if (bytes === this.bytes) return;
    this.bytes = bytes;
    this.view = viewOf(bytes);
    this.isAscii = isAscii(bytes);
    this.ascii = "";
  }

  /** Reads any scalar, and a string fastest. */
  likelyString(start: number): unknown {
    const { bytes } = this;
    if (bytes[start] !== QUOTE) return this.notString(start);
    const end = skipPlainText(bytes, this.view, start + 1);
    if (bytes[end] !== QUOTE) return this.escapedString(start, end);
    this.end = end + 1;
    return this.textOf(start + 1, end);
  }

  /** Reads any scalar, and a whole number fastest. */
  likelyInteger(start: number): unknown {
    this.end = readDigits(this.bytes, this.view, start, this.digits, 0);
    if (this.end === GIVE_UP) return this.likelyString(start);
    const value = this.digits[0]!;
    // As a small integer, where it is one, so that the record does not have to box it.
    return value < 0x40000000 ? value | 0 : value;
  }

  private notString(start: number): unknown {
    for (const { value, bytes } of WORDS) {
      if (!holdsAt(this.bytes, start, bytes)) continue;
      this.end = start + bytes.length;
      return value;
    }
    this.end = skipNumber(this.bytes, start);
    if (this.end === GIVE_UP) return undefined;
    const value = Number(this.isAscii ? this.slice(start, this.end) : this.textOf(start, this.end));
    if (this.shortNumbersOnly && !isSurelyExact(value, this.end - start)) return undefined;
    return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? value : undefined;
  }

  private escapedString(start: number, plainEnd: number): unknown {
    this.end = skipEscapedText(this.bytes, this.view, plainEnd);
    return this.end === GIVE_UP ? undefined : JSON.parse(this.textOf(start, this.end));
  }

  private textOf(start: number, end: number): string {
    if (!this.isAscii) return this.bytes.toString("utf8", start, end);
    return end - start <= COPIED_SLICE_CHARS ? this.slice(start, end) : this.bytes.toString("latin1", start, end);
  }

  private slice(start: number, end: number): string {
    if (start < this.asciiStart || end > this.asciiStart + this.ascii.length) {
      this.asciiStart = start;
      this.ascii = this.bytes.toString("latin1", start, end + ASCII_AHEAD_BYTES);
    }
    return this.ascii.slice(start - this.asciiStart, end - this.asciiStart);
  }
}

/** Up to 15 digits survive in a double, unless the exponent is tiny. An exact number has no negative zero. */
function isSurelyExact(value: number, chars: number): boolean {
  return chars <= 15 && (chars <= 5 || Math.abs(value) >= 1e-99) && !Object.is(value, -0);
}
