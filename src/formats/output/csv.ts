import { MillraceError } from "../../model/errors.js";
import { DateCell } from "./date-cell.js";
import { isRecord, jsonText } from "./json-text.js";
import type { LineBuffer } from "./line-buffer.js";
import { NEWLINE, type RowFormat } from "./row-format.js";

const COMMA = 0x2c;
/** What a spreadsheet may take for the start of a formula, also after spaces or in full-width form. */
const FORMULA = /^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])/;
const NEGATIVE_NUMBER = /^-\d+(?:\.\d+)?(?:e[+-]?\d+)?$/i;
/** Some locales split cells at `;` or a tab, which would let the rest of a cell start a formula. */
const NEEDS_QUOTES = /[",;\t\r\n]|^\s|\s$|^$/;

/** RFC 4180 with `\n` line ends. A value that is not a record is a row with the one column `value`. */
export class CsvFormat implements RowFormat<unknown> {
  readonly preamble: string;
  #header: Header | undefined;

  /** Without `columns`, the first row's are used, and the header is written with that row. */
  constructor(columns: readonly string[] | undefined) {
    this.#header = columns && new Header(columns);
    this.preamble = this.#header?.line ?? "";
  }

  get columns(): readonly string[] | undefined {
    return this.#header?.columns;
  }

  write(value: unknown, out: LineBuffer): void {
    const row = isRecord(value) ? value : { value };
    const header = this.#header ?? new Header(Object.keys(row));
    if (this.#header === undefined) out.text(header.line);
    header.writeRow(row, out);
    this.#header = header; // Only now: a first row that throws is rewound, and its header with it.
  }
}

class Header {
  readonly columns: readonly string[];
  readonly line: string;
  readonly #known: ReadonlySet<string>;
  readonly #dates: readonly DateCell[];

  constructor(columns: readonly string[]) {
    if (columns.length === 0) throw columnsNeeded("the first row has no fields to make a CSV header from");
    this.columns = columns;
    this.line = `${columns.map(textCell).join(",")}\n`;
    this.#known = new Set(columns);
    this.#dates = columns.map(() => new DateCell(""));
  }

  writeRow(row: Record<string, unknown>, out: LineBuffer): void {
    for (const name in row) {
      if (this.#known.has(name) || row[name] === undefined || !Object.hasOwn(row, name)) continue;
      throw columnsNeeded(`a row has the field "${name}", which the CSV header (${this.columns.join(", ")}) lacks`);
    }
    const start = out.length;
    for (let index = 0; index < this.columns.length; index++) {
      if (index > 0) out.byte(COMMA);
      const name = this.columns[index]!;
      const value = Object.hasOwn(row, name) ? row[name] : undefined;
      if (typeof value === "number" && Number.isFinite(value)) out.number(value);
      else if (value instanceof Date) out.snippet(this.#dates[index]!.spell(value));
      else {
        const text = cell(value);
        if (!out.simpleText(text)) out.text(text);
      }
    }
    if (out.length === start) out.text('""'); // Readers skip a blank line.
    out.byte(NEWLINE);
  }
}

/** A cell holds what JSON would, less the quotes around a string, and nothing for null. */
function cell(value: unknown): string {
  if (typeof value === "string") return textCell(value);
  const json = jsonText(value);
  return json === "null" ? "" : textCell(json.startsWith('"') ? JSON.parse(json) : json);
}

function textCell(text: string): string {
  const inert = FORMULA.test(text) && !NEGATIVE_NUMBER.test(text) ? `'${text}` : text;
  return NEEDS_QUOTES.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
}

function columnsNeeded(problem: string): MillraceError {
  return new MillraceError(
    "FIX_HANDLER",
    `${problem}; list every column in the sink's \`columns\` option, or write NDJSON`,
  );
}
