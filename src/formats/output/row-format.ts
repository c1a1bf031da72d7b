import type { LineBuffer } from "./line-buffer.js";

export const NEWLINE = 0x0a;

/** Turns values into the lines of one file. */
export interface RowFormat<T> {
  /** What a file starts with even if it gets no rows. */
  readonly preamble: string;
  /** For a format with a header, its columns once they are known. A later run needs them to continue the file. */
  readonly columns?: readonly string[] | undefined;
  /** Adds whole lines. If it throws, the caller rewinds `out`. */
  write(value: T, out: LineBuffer): void;
}
