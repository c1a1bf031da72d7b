import type { RecordReader } from "./record-reader.js";

/** Reads texts of one JSON record each, in order, and by the reader's fast path where that serves. */
export class JsonTexts {
  readonly #texts: readonly string[];
  /** All of them, since a scanner pays for each buffer that it is pointed at. Undefined if they have no UTF-8 form. */
  readonly #lines: Buffer | undefined;
  readonly #isAscii: boolean;
  #index = 0;
  #start = 0;

  constructor(texts: readonly string[]) {
    const joined = `${texts.join("\n")}\n`;
    this.#texts = texts;
    this.#lines = joined.isWellFormed() ? Buffer.from(joined) : undefined;
    this.#isAscii = this.#lines?.length === joined.length;
  }

  /** Throws a `Fault` for a bad record. */
  readNext<T>(reader: RecordReader<T>): T {
    const text = this.#texts[this.#index++]!;
    const lines = this.#lines;
    const start = this.#start;
    const end = start + (this.#isAscii ? text.length : Buffer.byteLength(text));
    this.#start = end + 1;
    const scanned = lines && reader.scanner?.scan(lines, start) === end ? reader.scanner.take(lines) : undefined;
    return scanned === undefined ? reader.json(text) : scanned;
  }
}
