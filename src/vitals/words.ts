const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
] as const;
const LATEST_DATE_MS = 8.64e15;

/** A setting, as it is written: `45s`, `1500ms`. */
export function exactDuration(ms: number): string {
  const unit = UNITS.find(([, unitMs]) => ms > 0 && ms % unitMs === 0);
  return unit ? `${ms / unit[1]}${unit[0]}` : `${ms}ms`;
}

/** In its two largest units: `4m 12s`. */
export function roughDuration(ms: number): string {
  const at = UNITS.findIndex(([, unitMs]) => ms >= unitMs);
  if (at < 0) return `${Math.max(0, Math.round(ms))}ms`;
  const [name, unitMs] = UNITS[at]!;
  const next = UNITS[at + 1];
  const rest = next ? Math.floor((ms % unitMs) / next[1]) : 0;
  return `${Math.floor(ms / unitMs)}${name}${rest > 0 ? ` ${rest}${next![0]}` : ""}`;
}

export function isoTime(ms: number): string {
  return new Date(Math.min(Math.max(ms, -LATEST_DATE_MS), LATEST_DATE_MS)).toISOString();
}

/** A name from users' data, with nothing in it that a terminal would act on. */
export function quoted(name: string): string {
  return printable(JSON.stringify(name));
}

/** On one line, and without control characters. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}+/gu, " ");
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;
}

export function sized(bytes: number): string {
  if (bytes < 1024) return counted(bytes, "byte");
  return bytes < 1 << 20 ? `${Math.round(bytes / 1024)} KiB` : `${(bytes / (1 << 20)).toFixed(1)} MiB`;
}
