import { Decimal } from "../../../model/decimal.js";

/** The power of ten that turns each unit into milliseconds. */
const EXPONENTS = { s: 3, ms: 0, us: -3, ns: -6 } as const;
export type EpochUnit = keyof typeof EXPONENTS;

export function isEpochUnit(text: string): text is EpochUnit {
  return Object.hasOwn(EXPONENTS, text);
}

/**
 * The one unit in which `count` lies between July 1979 and November 2286. The gaps between the ranges keep out
 * spreadsheets' day numbers and digits such as 202601310930, which would otherwise pass for some odd instant.
 */
export function epochUnitOf(count: number): EpochUnit | undefined {
  if ((count >= 3e11 && count < 1e13) || count === 0) return "ms";
  if (count >= 3e8 && count < 1e10) return "s";
  if (count >= 3e14 && count < 1e16) return "us";
  return count >= 3e17 && count < 1e19 ? "ns" : undefined;
}

/** The fast path beside `epochTextMs`, for a safe integer. */
export function epochIntegerMs(count: number, unit: EpochUnit): number {
  if (unit === "ms") return count + 0;
  if (unit === "s") return count * 1000 + 0;
  const perMs = unit === "us" ? 1e3 : 1e6;
  const remainder = count % perMs;
  return (count - remainder) / perMs - (remainder < 0 ? 1 : 0);
}

/** The millisecond that holds the instant, computed without rounding. NaN if the text is not a number. */
export function epochTextMs(text: string, unit: EpochUnit): number {
  const count = Decimal.parse(text);
  if (!count) return Number.NaN;
  const exponent = EXPONENTS[unit] - count.scale;
  if (exponent >= 0) return Number(count.units * 10n ** BigInt(exponent));
  const divisor = 10n ** BigInt(-exponent);
  return Number(count.units / divisor - (count.units % divisor < 0n ? 1n : 0n));
}
