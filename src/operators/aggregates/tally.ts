import { Decimal, type Numeric } from "../../model/decimal.js";
import { add, divide, simplest, toDecimal, toNumeric } from "./arithmetic.js";

/**
 * An exact sum, in the cheapest form that holds it: a safe integer, or `units / 10^scale + rest`.
 * Counts and money stay in `units`, which costs no allocation; whatever does not fit there goes to `rest`.
 */
export type Tally = number | Scaled;

/** `units` is a safe integer, and `scale <= MAX_SHORT_SCALE`. */
type Scaled = [units: number, scale: number, rest?: Decimal, tookBigint?: boolean];

const POWERS_OF_TEN = [1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];
const MAX_SHORT_SCALE = POWERS_OF_TEN.length - 1;
/** No two decimals of up to 15 digits are the same `number`, so one that matches is its shortest spelling. */
const SHORT_UNITS_LIMIT = 1e15;

/** Adds what an accessor of `aggregate` returned. May change `tally` in place. */
export function tallyAdd(tally: Tally, value: unknown, aggregate: string): Tally {
  if (typeof tally === "number" && Number.isSafeInteger(value)) {
    const total = tally + (value as number);
    if (Number.isSafeInteger(total)) return total;
  }
  const scaled: Scaled = typeof tally === "number" ? [tally, 0] : tally;
  if (typeof value === "number" && addShort(scaled, value)) return scaled;
  const numeric = toNumeric(value, aggregate);
  if (typeof numeric !== "number" || !addShort(scaled, numeric)) {
    addToRest(scaled, toDecimal(numeric), typeof value === "bigint");
  }
  return scaled;
}

/** May change `tally` in place. */
export function tallyMerge(tally: Tally, other: Tally): Tally {
  if (typeof other === "number") return tallyAdd(tally, other, "sum");
  const scaled: Scaled = typeof tally === "number" ? [tally, 0] : tally;
  const [units, scale, rest, tookBigint = false] = other;
  if (!addUnits(scaled, units, scale)) addToRest(scaled, new Decimal(BigInt(units), scale), false);
  if (rest) addToRest(scaled, rest, tookBigint);
  return scaled;
}

/** The total in its simplest form. */
export function tallyTotal(tally: Tally): Numeric {
  if (typeof tally === "number") return tally;
  if (!tally[2] && Math.abs(tally[0]) < SHORT_UNITS_LIMIT) return tally[0] / POWERS_OF_TEN[tally[1]]!;
  return simplest(toExact(tally));
}

export function tallyTookBigint(tally: Tally): boolean {
  return typeof tally !== "number" && tally[3] === true;
}

/** The `number` nearest to the total over `count`. */
export function tallyMean(tally: Tally, count: number): number {
  if (typeof tally === "number") return tally / count;
  const divisor = count * POWERS_OF_TEN[tally[1]]!;
  return !tally[2] && Number.isSafeInteger(divisor) ? tally[0] / divisor : divide(toExact(tally), count);
}

function toExact([units, scale, rest]: Scaled): Decimal {
  const short = new Decimal(BigInt(units), scale);
  return rest ? add(short, rest) : short;
}

/** False, with nothing changed, unless `value` is a short decimal and fits. */
function addShort(tally: Scaled, value: number): boolean {
  if (Number.isSafeInteger(value)) return addUnits(tally, value, 0);
  for (let scale = 1; scale <= MAX_SHORT_SCALE; scale++) {
    const power = POWERS_OF_TEN[scale]!;
    const units = Math.round(value * power);
    if (units / power === value) return Math.abs(units) < SHORT_UNITS_LIMIT && addUnits(tally, units, scale);
  }
  return false;
}

/** False, with nothing changed, if the total does not fit. */
function addUnits(tally: Scaled, units: number, scale: number): boolean {
  const commonScale = Math.max(scale, tally[1]);
  const held = tally[0] * POWERS_OF_TEN[commonScale - tally[1]]!;
  const added = units * POWERS_OF_TEN[commonScale - scale]!;
  if (Math.abs(held) + Math.abs(added) > Number.MAX_SAFE_INTEGER) return false;
  tally[0] = held + added;
  tally[1] = commonScale;
  return true;
}

function addToRest(tally: Scaled, value: Decimal, isBigint: boolean): void {
  tally[2] = tally[2] ? add(tally[2], value) : value;
  tally[3] = isBigint || tally[3] === true;
}
