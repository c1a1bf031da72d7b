import type { Standing } from "./race.js";

export function standingsTable(standings: readonly Standing[]): string[] {
  const header = ["", "Seconds", "Range", "Records/s", "CPU seconds", "Peak RSS", "Written"];
  const rows = standings.map(({ name, records, medianSeconds, seconds, cpuSeconds, peakRssBytes, writtenBytes }) => [
    name,
    medianSeconds.toFixed(2),
    `${Math.min(...seconds).toFixed(2)}-${Math.max(...seconds).toFixed(2)}`,
    records > 0 ? grouped(records / medianSeconds) : "",
    cpuSeconds > 0 ? cpuSeconds.toFixed(1) : "",
    megabytes(peakRssBytes),
    megabytes(writtenBytes),
  ]);
  return markdown(header, rows);
}

function megabytes(sizeBytes: number): string {
  return sizeBytes > 0 ? `${grouped(sizeBytes / 1e6)} MB` : "";
}

/** So that it can go into the docs as it is. */
export function markdown(header: readonly string[], rows: readonly (readonly string[])[]): string[] {
  const widths = header.map((_, column) => Math.max(...[header, ...rows].map((row) => row[column]!.length)));
  const rule = widths.map((width) => "-".repeat(width));
  return [header, rule, ...rows].map((row) => `| ${row.map((cell, at) => cell.padEnd(widths[at]!)).join(" | ")} |`);
}

export function grouped(value: number): string {
  return Math.round(value).toLocaleString("en-US");
}

export function ratio(value: number, base: number): string {
  return base > 0 ? `${(value / base).toFixed(2)}x` : "an unknown multiple of";
}
