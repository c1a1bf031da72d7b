import { invariant } from "../../model/errors.js";
import { DateCell } from "./date-cell.js";
import { jsonText } from "./json-text.js";
import { type LineBuffer, Snippet } from "./line-buffer.js";
import { NEWLINE, type RowFormat } from "./row-format.js";

const QUOTE = 0x22;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

/** What the last row had at some position, ready for the next row that has the same there. */
interface Member {
  readonly name: string;
  /** `"name":`, after a comma unless it is the first. */
  readonly label: Snippet;
  readonly date: DateCell;
}

/** One JSON value a line: always the text of `jsonText`, but plain objects reach it by a faster way. */
export class NdjsonFormat implements RowFormat<unknown> {
  readonly preamble = "";
  readonly #members: Member[] = [];

  write(value: unknown, out: LineBuffer): void {
    if (isPlainRow(value)) this.#writeRow(value, out);
    else out.text(jsonText(value));
    out.byte(NEWLINE);
  }

  #writeRow(row: Record<string, unknown>, out: LineBuffer): void {
    out.byte(OPEN_BRACE);
    let position = 0;
    for (const name in row) {
      const value = row[name];
      if (value === undefined) continue;
      let member = this.#members[position];
      if (member === undefined || member.name !== name) member = this.#learn(position, name);
      position++;
      out.snippet(member.label);
      if (typeof value === "number" && Number.isFinite(value)) out.number(value);
      else if (typeof value === "string") writeString(value, out);
      else if (value instanceof Date) out.snippet(member.date.spell(value));
      else out.text(jsonText(value, 1));
    }
    out.byte(CLOSE_BRACE);
  }

  #learn(position: number, name: string): Member {
    const label = new Snippet(`${position === 0 ? "" : ","}${JSON.stringify(name)}:`);
    this.#members[position] = { name, label, date: new DateCell('"') };
    return this.#members[position];
  }
}

function isPlainRow(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  return (value as { toJSON?: unknown }).toJSON === undefined && Object.getPrototypeOf(value) === Object.prototype;
}

function writeString(text: string, out: LineBuffer): void {
  out.byte(QUOTE);
  if (out.simpleText(text)) out.byte(QUOTE);
  else out.text(JSON.stringify(text).slice(1));
}

/** For values that are lines of JSON already. */
export const VERBATIM_LINES: RowFormat<string> = {
  preamble: "",
  write(line, out) {
    invariant(!line.includes("\n"), "a line holds no line break");
    out.text(line);
    out.byte(NEWLINE);
  },
};
