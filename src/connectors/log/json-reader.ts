import { isUtf8 } from "node:buffer";
import { Fault } from "../../formats/input/fault.js";
import { ScalarReader } from "../../formats/input/json/scalar-reader.js";
import { ShapeParser } from "../../formats/input/json/shape-parser.js";
import { StringTable } from "../../formats/input/json/string-table.js";
import type { RecordCursor } from "../../log/record-cursor.js";
import { viewOf } from "../../model/bytes.js";
import { parseExactJson } from "../../rpc/json-value.js";

/** Reads the keys and values of one partition's records, faster for those that are like earlier ones. */
export class JsonReader {
  readonly #shapes = new ShapeParser(new ScalarReader({ shortNumbersOnly: true }));
  readonly #texts = new StringTable();
  #bytes: Buffer = Buffer.alloc(0);
  #view: DataView = new DataView(new ArrayBuffer(0));

  key({ bytes, keyStart, keyEnd }: RecordCursor): string {
    return this.text(bytes, keyStart, keyEnd);
  }

  /** For text that is likely to come again. */
  text(bytes: Buffer, start: number, end: number): string {
    return this.#texts.textOf(bytes, this.#viewOf(bytes), start, end);
  }

  /** What `parseExactJson` gives. Throws a `Fault`. */
  value({ bytes, dataStart, dataEnd }: RecordCursor): unknown {
    if (!this.#isAscii(bytes, dataStart, dataEnd) && !isUtf8(bytes.subarray(dataStart, dataEnd))) {
      throw new Fault("it is not UTF-8");
    }
    if (this.#shapes.scan(bytes, dataStart) === dataEnd) return this.#shapes.value;
    const text = bytes.toString("utf8", dataStart, dataEnd);
    const value = parseExactJson(text);
    this.#shapes.learn(text);
    return value;
  }

  #isAscii(bytes: Buffer, start: number, end: number): boolean {
    const view = this.#viewOf(bytes);
    let bits = 0;
    let at = start;
    for (; at + 4 <= end; at += 4) bits |= view.getInt32(at, true);
    for (; at < end; at++) bits |= bytes[at]!;
    return (bits & 0x80808080) === 0;
  }

  #viewOf(bytes: Buffer): DataView {
    if (bytes !== this.#bytes) this.#view = viewOf(bytes);
    this.#bytes = bytes;
    return this.#view;
  }
}
