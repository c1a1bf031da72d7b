import { LineBuffer } from "../../formats/output/line-buffer.js";
import type { RowFormat } from "../../formats/output/row-format.js";
import { MillraceError } from "../../model/errors.js";
import type { SinkEncoder } from "../../model/sink.js";

/** Gathers values as the lines of a file. A value that cannot be written leaves no trace. */
export class LineEncoder<T> implements SinkEncoder<T> {
  readonly #name: string;
  readonly #format: RowFormat<T>;
  readonly #lines = new LineBuffer();

  constructor(name: string, format: RowFormat<T>) {
    this.#name = name;
    this.#format = format;
  }

  get sizeBytes(): number {
    return this.#lines.length;
  }

  add(value: T): void {
    const start = this.#lines.length;
    try {
      this.#format.write(value, this.#lines);
    } catch (error) {
      this.#lines.rewind(start);
      if (!MillraceError.is(error)) throw error;
      throw new MillraceError(error.code, `${this.#name}: ${error.message}`);
    }
  }

  addEncoded(lines: Uint8Array): void {
    this.#lines.bytes(lines);
  }

  take(): Buffer {
    return this.#lines.take();
  }
}
