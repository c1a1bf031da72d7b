import { MAX_TIME } from "../model/record.js";
import { counted, DURATION_UNITS } from "../model/wording.js";

/** In its two largest units: `4m 12s`. */
export function roughDuration(ms: number): string {
  const at = DURATION_UNITS.findIndex(([, unitMs]) => ms >= unitMs);
  if (at < 0) return `${Math.max(0, Math.round(ms))}ms`;
  const [name, unitMs] = DURATION_UNITS[at]!;
  const next = DURATION_UNITS[at + 1];
  const rest = next ? Math.floor((ms % unitMs) / next[1]) : 0;
  return `${Math.floor(ms / unitMs)}${name}${rest > 0 ? ` ${rest}${next![0]}` : ""}`;
}

export function isoTime(ms: number): string {
  return new Date(Math.min(Math.max(ms, -MAX_TIME), MAX_TIME)).toISOString();
}

/** A name from users' data, with nothing in it that a terminal would act on. */
export function quoted(name: string): string {
  return printable(JSON.stringify(name));
}

/** On one line, and without control characters. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}+/gu, " ");
}

export function sized(bytes: number): string {
  if (bytes < 1024) return counted(bytes, "byte");
  return bytes < 1 << 20 ? `${Math.round(bytes / 1024)} KiB` : `${(bytes / (1 << 20)).toFixed(1)} MiB`;
}
