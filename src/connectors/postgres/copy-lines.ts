import type { Table } from "./options.js";

const NEWLINE = 0x0a;
const ESCAPE = /\\355\\(\d{3})\\(\d{3})|\\(000|.)/g;
const UNESCAPED: Readonly<Record<string, string>> = { t: "\t", n: "\n", r: "\r", "000": "\0" };

/** One row of a batch, as `CopyText` wrote it. */
export interface Line {
  /** Its place in the batch. */
  readonly index: number;
  readonly bytes: Uint8Array;
}

export function linesIn(runs: readonly Uint8Array[]): Line[] {
  const lines: Line[] = [];
  for (const run of runs) {
    for (let start = 0, end = 0; start < run.length; start = end) {
      end = run.indexOf(NEWLINE, start) + 1;
      lines.push({ index: lines.length, bytes: run.subarray(start, end) });
    }
  }
  return lines;
}

/** The row as the server was given it: text or null for each column, and `retract` if it was to be deleted. */
export function readLine(bytes: Uint8Array, { columns, key }: Table): Record<string, unknown> {
  const cells = Buffer.from(bytes.subarray(0, -1)).toString().split("\t");
  const retracts = key.length > 0 && cells.shift() === "t";
  const row = Object.fromEntries(columns.map(({ name }, index) => [name, readCell(cells[index]!)]));
  return retracts ? { ...row, retract: true } : row;
}

function readCell(cell: string): string | null {
  if (cell === "\\N") return null;
  const lowBits = (octal: string): number => Number.parseInt(octal, 8) & 0x3f;
  return cell.replace(ESCAPE, (_, second: string, third: string, escaped: string | undefined) =>
    escaped ? (UNESCAPED[escaped] ?? escaped) : String.fromCharCode(0xd000 | (lowBits(second) << 6) | lowBits(third)),
  );
}
