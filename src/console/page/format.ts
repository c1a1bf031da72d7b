import { MAX_TIME } from "../../model/record.js";
import { LATENESS_BOUNDS_MS } from "../../vitals/histogram.js";

/** In place of a figure that is not known. */
export const UNKNOWN = "–";

const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
const DAY_MS = 86_400_000;
const DURATION_UNITS = [
  ["d", DAY_MS],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
] as const;

export function count(value: number): string {
  return WHOLE.format(value);
}

export function short(value: number): string {
  return value > 0 && value < 0.05 ? "<0.1" : SHORT.format(value < 100 ? Number(value.toFixed(1)) : value);
}

export function rate(perSecond: number | undefined): string {
  return perSecond === undefined ? UNKNOWN : `${short(perSecond)}/s`;
}

export function percent(fraction: number | undefined): string {
  return fraction === undefined ? UNKNOWN : `${Math.round(fraction * 100)}%`;
}

export function bytes(sizeBytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, sizeBytes)) / 10));
  return `${rounded(sizeBytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(ms: number | undefined): string {
  if (ms === undefined || !Number.isFinite(ms)) return UNKNOWN;
  const [unit, unitMs] = DURATION_UNITS.find(([, unitMs]) => ms >= unitMs) ?? ["ms", 1];
  return `${rounded(Math.max(0, ms) / unitMs)} ${unit}`;
}

/** A bucket of lateness. The last has no bound. */
export function bound(boundMs = Number.POSITIVE_INFINITY): string {
  return Number.isFinite(boundMs) ? `≤ ${duration(boundMs)}` : `> ${duration(LATENESS_BOUNDS_MS.at(-1))}`;
}

export function clock(ms: number): string {
  return new Date(ms).toISOString().slice(-13, -5);
}

/** In UTC, like a job's results. The date is left out when it is that of `nowMs`. */
export function instant(ms: number, nowMs: number): string {
  if (Number.isNaN(new Date(ms).getTime())) return Number.isFinite(ms) ? String(ms) : UNKNOWN;
  const [date, time] = new Date(ms).toISOString().slice(0, -1).split("T");
  return Math.floor(ms / DAY_MS) === Math.floor(nowMs / DAY_MS) ? time! : `${date} ${time}`;
}

export function timerTime(ms: number, nowMs: number): string {
  return ms === MAX_TIME ? "end of input" : instant(ms, nowMs);
}

export function watermark(ms: number, nowMs: number): string {
  return Number.isFinite(ms) ? instant(ms, nowMs) : ms < 0 ? "not started" : "ended";
}

export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;
}

/** A sentence of `explain`, with its times spelt like the page's own. What is in quotes is a name, and stays. */
export function finding(text: string, nowMs: number): string {
  const quotedOrTime = /"(?:[^"\\]|\\.)*"|\d{4}-[\d-]{5}T[\d:.]{12}Z/g;
  const shortened = (time: string): string => instant(Date.parse(time), nowMs).replace(".000", "");
  return sentence(text.replace(quotedOrTime, (found) => (found.startsWith('"') ? found : shortened(found))));
}

function rounded(value: number): string {
  return value < 10 ? String(Number(value.toFixed(value < 1 ? 2 : 1))) : count(value);
}
