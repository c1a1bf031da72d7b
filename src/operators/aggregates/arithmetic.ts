import { Decimal, type Numeric } from "../../model/decimal.js";
import { badValue } from "../accessor.js";

/** What the numeric aggregates take. A string is a number in decimal notation, like `"19.99"`. */
export type NumericInput = Numeric | string;

const MAX_SAFE = BigInt(Number.MAX_SAFE_INTEGER);

/** Checks what an accessor returned. Strings and decimals come back in their simplest form. */
export function toNumeric(value: unknown, aggregate: string): Numeric {
  if (typeof value === "number" ? Number.isFinite(value) : typeof value === "bigint") return value as number | bigint;
  const decimal = typeof value === "string" ? Decimal.parse(value) : value;
  if (decimal instanceof Decimal) return simplest(decimal);
  const advice = 'return a finite number, a bigint, a Decimal, text like "19.99", or null for an empty value';
  throw badValue(aggregate, value, advice);
}

export function toDecimal(value: Numeric): Decimal {
  if (typeof value === "object") return value;
  if (typeof value === "bigint" || Number.isSafeInteger(value)) return new Decimal(BigInt(value), 0);
  return Decimal.parse(String(value))!;
}

/** The one form of each value: a `number` if that is exact and not past 2^53, else a bigint, else a `Decimal`. */
export function simplest(decimal: Decimal): Numeric {
  let { units, scale } = decimal;
  while (scale > 0 && units % 10n === 0n) {
    units /= 10n;
    scale--;
  }
  if (scale === 0) return units >= -MAX_SAFE && units <= MAX_SAFE ? Number(units) : units;
  const trimmed = new Decimal(units, scale);
  const nearest = trimmed.toNumber();
  return Number.isFinite(nearest) && subtract(trimmed, toDecimal(nearest)).units === 0n ? nearest : trimmed;
}

export function add(a: Decimal, b: Decimal): Decimal {
  const scale = Math.max(a.scale, b.scale);
  return new Decimal(unitsAt(a, scale) + unitsAt(b, scale), scale);
}

function subtract(a: Decimal, b: Decimal): Decimal {
  return add(a, new Decimal(-b.units, b.scale));
}

function unitsAt(decimal: Decimal, scale: number): bigint {
  return scale === decimal.scale ? decimal.units : decimal.units * 10n ** BigInt(scale - decimal.scale);
}

/** Negative, zero or positive, as `a` is less than, equal to or greater than `b`. */
export function compare(a: Numeric, b: Numeric): number {
  if (typeof a === typeof b && typeof a !== "object" && typeof b !== "object") return a < b ? -1 : a > b ? 1 : 0;
  return Math.sign(Number(subtract(toDecimal(a), toDecimal(b)).units));
}

/** The `number` nearest to `dividend / divisor`, for a positive whole divisor. */
export function divide(dividend: Decimal, divisor: number): number {
  if (dividend.units < 0n) return -divide(new Decimal(-dividend.units, dividend.scale), divisor);
  const denominator = BigInt(divisor) * 10n ** BigInt(dividend.scale);
  // Take 64 bits or more of the quotient, and set the lowest if any follow, so that only `Number` rounds.
  const shift = 65 + bitLength(denominator) - bitLength(dividend.units);
  const top = shift > 0 ? dividend.units << BigInt(shift) : dividend.units;
  const bottom = shift > 0 ? denominator : denominator << BigInt(-shift);
  const quotient = (top / bottom) | (top % bottom === 0n ? 0n : 1n);
  const half = Math.trunc(shift / 2); // 2 ** shift alone may be out of range.
  return Number(quotient) * 2 ** -half * 2 ** (half - shift);
}

function bitLength(value: bigint): number {
  return value.toString(2).length;
}
