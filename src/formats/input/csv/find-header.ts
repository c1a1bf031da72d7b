import { looseName } from "../columns.js";
import { RowSplitter } from "./row-splitter.js";

export interface Header {
  readonly delimiter: string;
  readonly columns: readonly string[];
  /** Indexes into the sample: the header's first line, and the line after its last. */
  readonly firstLine: number;
  readonly endLine: number;
  /** How many of the fields in use it names. */
  readonly hits: number;
  /** How many rows the sample has below it. */
  readonly rowsBelow: number;
}

interface Row {
  readonly cells: readonly string[];
  readonly filled: number;
  readonly hits: number;
  readonly firstLine: number;
  readonly endLine: number;
}

const DELIMITERS = [",", ";", "\t", "|"];
/** Excel's way to state the delimiter. */
export const DELIMITER_LINE = /^"?sep=(.)"?\s*$/i;
const LONGEST_HEADER_LINES = 8;

/** Finds the delimiter and the header among the first lines of a table. Undefined if all are blank. */
export function findHeader(lines: readonly string[], paths: readonly string[]): Header | undefined {
  const stated = DELIMITER_LINE.exec(lines[0] ?? "")?.[1];
  const wanted = paths.map(looseName);
  let best: { header: Header; score: number[] } | undefined;
  for (const delimiter of stated ? [stated] : DELIMITERS) {
    const rows = rowsOf(lines, stated ? 1 : 0, delimiter, wanted);
    const row = headerAmong(rows);
    if (!row) continue;
    const below = rows.slice(rows.indexOf(row) + 1);
    const columns = row.cells.slice(0, row.cells.findLastIndex(Boolean) + 1);
    const fitting = below.filter((other) => other.cells.length === row.cells.length).length;
    const misfits = rows.length - 1 - fitting;
    const score = [row.hits, Math.min(columns.length, 2), fitting - misfits, columns.length, -row.firstLine];
    if (best && !isGreater(score, best.score)) continue;
    const { firstLine, endLine, hits } = row;
    best = { header: { delimiter, columns, firstLine, endLine, hits, rowsBelow: below.length }, score };
  }
  return best?.header;
}

/** The rows that are not blank. */
function rowsOf(lines: readonly string[], start: number, delimiter: string, wanted: readonly string[]): Row[] {
  const splitter = new RowSplitter(delimiter);
  const rows: Row[] = [];
  for (let firstLine = start, endLine = start; firstLine < lines.length; firstLine = endLine) {
    let cells: ReturnType<RowSplitter["split"]> = "open";
    while (cells === "open" && endLine < Math.min(lines.length, firstLine + LONGEST_HEADER_LINES)) {
      cells = splitter.split(lines.slice(firstLine, ++endLine).join("\n"));
    }
    // The sample may end inside a quoted cell, whose lines are not rows.
    if (cells === "open" && endLine === lines.length && rows.length > 0) break;
    if (typeof cells === "string") {
      endLine = firstLine + 1;
      cells = [lines[firstLine]!];
    }
    const names = new Set(cells.map(looseName));
    const hits = wanted.filter((name) => names.has(name)).length;
    const filled = cells.filter(Boolean).length;
    if (filled > 0) rows.push({ cells: cells.map((cell) => cell.trim()), filled, hits, firstLine, endLine });
  }
  return rows;
}

/**
 * The first row that names the most fields in use, passing over a title or a note such as `Exported,2026-01-31`:
 * a row of one or two cells above a wider row of names.
 */
function headerAmong(rows: readonly Row[]): Row | undefined {
  const mostHits = Math.max(...rows.map((row) => row.hits));
  const candidates = rows.filter((row) => row.hits === mostHits);
  const usualWidth = rows.map((row) => row.filled).sort((a, b) => a - b)[rows.length >> 1] ?? 0;
  // A table's first column is often an index with no name.
  const isTitle = (row: Row): boolean => row.filled <= 2 && row.filled + (row.cells[0] ? 0 : 1) < usualWidth;
  const header = candidates.find((row) => !isTitle(row));
  if (header && !looksLikeData(header.cells)) return header;
  // A misspelt field that happens to be a value must not make its row the header.
  const first = candidates[0];
  return first && looksLikeData(first.cells) ? rows.find((row) => row.filled >= first.filled) : first;
}

/** True if a cell is a number or a date. */
export function looksLikeData(cells: readonly string[]): boolean {
  return cells.some((cell) => /^[+-]?\d[\d.,:/TZ +-]*$/.test(cell));
}

function isGreater(score: readonly number[], other: readonly number[]): boolean {
  const index = score.findIndex((value, at) => value !== other[at]);
  return index >= 0 && score[index]! > other[index]!;
}
