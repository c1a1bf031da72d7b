import type { JsonScanner } from "./record-reader.js";

export const SEPARATOR = 10;

/**
 * Many texts in one buffer, each followed by at least one `SEPARATOR`. A text needs no string of its own, and a
 * scanner, which pays for each buffer that it is pointed at, can read them all.
 */
export class Texts {
  readonly length: number;

  /** `bounds` has the start and the end of each. */
  constructor(
    readonly bytes: Buffer,
    private readonly bounds: ArrayLike<number>,
  ) {
    this.length = bounds.length / 2;
  }

  /** A string that has no UTF-8 form is left empty. */
  static of(texts: readonly (string | Uint8Array)[]): Texts {
    let roomBytes = texts.length;
    for (const text of texts) roomBytes += typeof text === "string" ? Buffer.byteLength(text) : text.length;
    const bytes = Buffer.allocUnsafe(roomBytes);
    const bounds = new Int32Array(2 * texts.length);
    let at = 0;
    for (let index = 0; index < texts.length; index++) {
      const text = texts[index]!;
      bounds[2 * index] = at;
      if (typeof text !== "string") {
        bytes.set(text, at);
        at += text.length;
      } else if (text.isWellFormed()) at += bytes.write(text, at);
      bounds[2 * index + 1] = at;
      bytes[at++] = SEPARATOR;
    }
    return new Texts(bytes.subarray(0, at), bounds);
  }

  startOf(index: number): number {
    return this.bounds[2 * index]!;
  }

  endOf(index: number): number {
    return this.bounds[2 * index + 1]!;
  }

  sizeOf(index: number): number {
    return this.endOf(index) - this.startOf(index);
  }

  at(index: number): string {
    return this.bytes.toString("utf8", this.startOf(index), this.endOf(index));
  }

  /** A JSON record by the fast path, or undefined to leave it to the plain one. Precondition: the bytes are UTF-8. */
  scan<T>(index: number, scanner: JsonScanner<T> | undefined): T | undefined {
    return scanner?.scan(this.bytes, this.startOf(index)) === this.endOf(index) ? scanner.take(this.bytes) : undefined;
  }
}
