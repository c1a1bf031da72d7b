import { MillraceError } from "./errors.js";

/** A length of time: `"250ms"`, `"10s"`, `"5m"`, `"2h"`, `"1d"`, or a number of milliseconds. */
export type Duration = number | `${number}${"ms" | "s" | "m" | "h" | "d"}`;

const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const LONGEST_MS = 100 * 365.25 * 86_400_000;

/** Whole milliseconds, from zero to 100 years. `setting` names the option in the error. */
export function durationMs(duration: Duration | string, setting: string): number {
  const ms = typeof duration === "number" ? duration : typeof duration === "string" ? parse(duration) : Number.NaN;
  if (Number.isInteger(ms) && ms >= 0 && ms <= LONGEST_MS) return ms;
  const problem = ms > LONGEST_MS ? "is longer than 100 years" : "is not a duration";
  throw new MillraceError(
    "FIX_USAGE",
    `${setting}: ${shown(duration)} ${problem}; write it like 250ms, 10s, 5m, 2h or 1d`,
  );
}

function shown(given: unknown): string {
  if (typeof given === "string") return JSON.stringify(given);
  return Object(given) === given ? "an object" : String(given);
}

function parse(text: string): number {
  const match = /^(\d+)(?:\.(\d{1,9}))?(ms|s|m|h|d)$/.exec(text);
  if (!match) return Number.NaN;
  const [, whole, fraction = "", unit] = match;
  const unitMs = UNIT_MS[unit!]!;
  // The fraction is scaled as an integer, so that "1.1s" is exactly 1100.
  const fractionMs = (Number(fraction) * unitMs) / 10 ** fraction.length;
  return Number.isInteger(fractionMs) ? Number(whole) * unitMs + fractionMs : Number.NaN;
}
