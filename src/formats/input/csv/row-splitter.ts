import { createRequire } from "node:module";
import type Papa from "papaparse";

interface Parsed {
  readonly data: string[][];
  readonly errors: readonly Papa.ParseError[];
}

const require = createRequire(import.meta.url);

/** Splits one CSV row into cells. Blanks around a cell are dropped, unless they are inside its quotes. */
export class RowSplitter {
  private parser: Papa.Parser | undefined;

  constructor(private readonly delimiter: string) {}

  /** `"open"` when a quoted cell goes on past the text, `"malformed"` when something follows a closing quote. */
  split(row: string): string[] | "open" | "malformed" {
    return this.splitSimple(row) ?? this.parse(row);
  }

  /**
   * The fast path beside `parse`, whose parser costs more to start than a row does to split. Undefined unless each
   * quoted cell has no quote inside, and no blank outside, its quotes.
   */
  splitSimple(row: string): string[] | undefined {
    const { delimiter } = this;
    const cells: string[] = [];
    let quote = row.indexOf('"');
    for (let start = 0, end = -1; end < row.length; start = end + 1) {
      if (start === quote) {
        end = row.indexOf('"', start + 1) + 1;
        if (end === 0 || (end < row.length && row[end] !== delimiter)) return undefined;
        cells.push(row.slice(start + 1, end - 1));
        quote = row.indexOf('"', end);
      } else {
        end = row.indexOf(delimiter, start);
        if (end < 0) end = row.length;
        if (quote >= 0 && quote < end) return undefined;
        cells.push(row.slice(start, end).trim());
      }
    }
    return cells;
  }

  parse(row: string): string[] | "open" | "malformed" {
    const text = withoutEndBlanks(this.withoutBlanksBeforeQuotes(row));
    // Loaded on first use, since most input never needs it.
    this.parser ??= new (require("papaparse") as typeof Papa).Parser({ delimiter: this.delimiter, newline: "\n" });
    const { data, errors } = this.parser.parse(text, 0, false) as Parsed;
    if (errors.length > 0) return errors[0]!.code === "MissingQuotes" ? "open" : "malformed";
    if (data.length > 1) return "malformed";
    const cells = data[0] ?? [""];
    // The parser does not say which cells were quoted, so each is found again in the text.
    let at = 0;
    return cells.map((cell) => {
      const isQuoted = text[at] === '"';
      const length = isQuoted ? cell.replaceAll('"', '""').length + 2 : cell.length;
      at = text.indexOf(this.delimiter, at + length) + 1;
      return isQuoted ? cell : cell.trim();
    });
  }

  /** The parser takes a quote as opening a cell only straight after the delimiter. */
  private withoutBlanksBeforeQuotes(row: string): string {
    if (!row.includes(' "')) return row;
    const { delimiter } = this;
    let kept = "";
    for (let start = 0, end = 0; start < row.length; start = end) {
      let first = start;
      while (row[first] === " " && delimiter !== " ") first++;
      // A quote in the middle of a cell, as in `5" disk`, opens nothing.
      const isQuoted = row[first] === '"';
      end = row.indexOf(delimiter, isQuoted ? endOfQuoted(row, first) : first) + 1 || row.length;
      kept += row.slice(isQuoted ? first : start, end);
    }
    return kept;
  }
}

function endOfQuoted(row: string, opening: number): number {
  let end = opening;
  while (row[end] === '"') end = row.indexOf('"', end + 1) + 1 || row.length;
  return end;
}

/** Unlike `trimEnd`, keeps a tab, which may be the delimiter. */
function withoutEndBlanks(text: string): string {
  let end = text.length;
  while (text[end - 1] === " " || text[end - 1] === "\r") end--;
  return text.slice(0, end);
}
