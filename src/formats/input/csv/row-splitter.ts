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
    if (!row.includes('"')) {
      const cells = row.split(this.delimiter);
      for (let index = 0; index < cells.length; index++) cells[index] = cells[index]!.trim();
      return cells;
    }
    const text = withoutEndBlanks(this.withoutBlanksBeforeQuotes(row));
    // Loaded on first use, since most input never needs it.
    this.parser ??= new (require("papaparse") as typeof Papa).Parser({ delimiter: this.delimiter, newline: "\n" });
    const { data, errors } = this.parser.parse(text, 0, false) as Parsed;
    if (errors.length > 0) return errors[0]!.code === "MissingQuotes" ? "open" : "malformed";
    if (data.length !== 1) return "malformed";
    const cells = data[0]!;
    for (let index = 0; index < cells.length; index++) {
      const cell = cells[index]!;
      const trimmed = cell.trim();
      if (trimmed.length < cell.length && !this.isQuoted(cell, text)) cells[index] = trimmed;
    }
    return cells;
  }

  private isQuoted(cell: string, row: string): boolean {
    return row.includes(`"${cell.replaceAll('"', '""')}"`);
  }

  /** The parser takes a quote as opening a cell only straight after the delimiter. */
  private withoutBlanksBeforeQuotes(row: string): string {
    if (!row.includes(' "')) return row;
    // Splitting at the quotes leaves the text outside them at the even places.
    const parts = row.split('"');
    for (let index = 0; index < parts.length - 1; index += 2) {
      const before = withoutEndBlanks(parts[index]!);
      if (before.endsWith(this.delimiter) || (index === 0 && before === "")) parts[index] = before;
    }
    return parts.join('"');
  }
}

/** Unlike `trimEnd`, keeps a tab, which may be the delimiter. */
function withoutEndBlanks(text: string): string {
  let end = text.length;
  while (text[end - 1] === " " || text[end - 1] === "\r") end--;
  return text.slice(0, end);
}
