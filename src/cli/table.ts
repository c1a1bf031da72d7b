import { oneLine } from "../model/one-line.js";

/** These are aligned to the right. */
const NUMBER_COLUMNS: ReadonlySet<string> = new Set([
  "EPOCH",
  "COMMIT",
  "BACKLOG",
  "IN",
  "IN/S",
  "OUT",
  "VERSION",
  "KEYS",
  "TIMERS",
  "WAITING",
]);

export function table(columns: readonly string[], rows: readonly string[][]): string {
  const lines = [columns, ...rows.map((cells) => cells.map(oneLine))];
  const widths = columns.map((_, index) => Math.max(...lines.map((cells) => cells[index]!.length)));
  const padded = (cell: string, index: number): string =>
    NUMBER_COLUMNS.has(columns[index]!) ? cell.padStart(widths[index]!) : cell.padEnd(widths[index]!);
  return lines.map((cells) => cells.map(padded).join("  ").trimEnd()).join("\n");
}
