import { Decimal } from "../../model/decimal.js";
import { bytesOf } from "../../state/codec/plain-data.js";
import { compare } from "./arithmetic.js";

/**
 * A total order on plain data, to break ties by the data alone. It is zero only for values that nothing can tell
 * apart. Values of one type are in their natural order, and collections and objects go member by member.
 */
export function compareData(a: unknown, b: unknown): number {
  if (Object.is(a, b)) return 0;
  const byType = ascending(typeOf(a), typeOf(b));
  if (byType !== 0) return byType;
  if (typeof a === "number") return compareNumbers(a, b as number);
  if (typeof a !== "object") return ascending(a as string, b as string);
  if (a instanceof Date) return compareData(a.getTime(), (b as Date).getTime());
  if (a instanceof Decimal) return compare(a, b as Decimal) || a.scale - (b as Decimal).scale;
  const ours = membersOf(a as object);
  const theirs = membersOf(b as object);
  for (let i = 0; i < ours.length && i < theirs.length; i++) {
    const order = compareData(ours[i], theirs[i]);
    if (order !== 0) return order;
  }
  return ours.length - theirs.length;
}

function ascending<T extends string | number>(a: T, b: T): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** Precondition: they are not the same. NaN comes last, and -0 before 0. */
function compareNumbers(a: number, b: number): number {
  if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) ? 1 : -1;
  return ascending(a, b) || ascending(1 / a, 1 / b);
}

function typeOf(value: unknown): string {
  if (typeof value !== "object") return typeof value;
  if (value instanceof Decimal) return "Decimal";
  if (value !== null && Object.getPrototypeOf(value) === null) return "bare object";
  return Buffer.isBuffer(value) ? "Buffer" : Object.prototype.toString.call(value);
}

function membersOf(value: object): ArrayLike<unknown> {
  if (Array.isArray(value)) return value;
  if (value instanceof Set || value instanceof Map) return [...value];
  return value instanceof ArrayBuffer || ArrayBuffer.isView(value) ? bytesOf(value) : Object.entries(value);
}
