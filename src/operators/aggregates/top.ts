import type { Numeric } from "../../model/decimal.js";
import { MillraceError } from "../../model/errors.js";
import { checkOptionNames } from "../../model/options.js";
import { copyValue } from "../../state/codec/plain-data.js";
import { checkAccessor } from "../accessor.js";
import type { Aggregate, Empty } from "./aggregate.js";
import { compare, type NumericInput, toNumeric } from "./arithmetic.js";
import { compareData } from "./data-order.js";

export interface TopOptions {
  /** Also keeps every record that scores as much as the `n`th, however many there are. */
  readonly ties?: boolean;
}

/** Never changed in place, so states may share one. */
type Entry = readonly [score: Numeric, timestamp: number, record: unknown];
type Order = (a: Entry, b: Entry) => number;

const MAX_TOP = 10_000;

const BY_SCORE: Order = (a, b) => compare(b[0], a[0]);
const IN_FULL: Order = (a, b) => BY_SCORE(a, b) || a[1] - b[1] || compareData(a[2], b[2]);

/**
 * The `n` records with the highest scores, highest first. Of equal scores the earlier record comes first, and then
 * the lesser. For the lowest, negate the score.
 *
 * @example
 * bids.window(tumbling("1m")).aggregate("best", { bids: top(3, (bid) => bid.price) });
 */
export function top<In>(n: number, by: (value: In) => NumericInput | Empty, options?: TopOptions): Aggregate<In, In[]> {
  if (!(Number.isInteger(n) && n >= 1 && n <= MAX_TOP)) {
    const advice = "write it like top(10, (record) => record.score)";
    throw new MillraceError("FIX_USAGE", `top: its first argument is a whole number from 1 to ${MAX_TOP}; ${advice}`);
  }
  checkAccessor(by, "top");
  checkOptionNames("top", options, [], ["ties"]);
  const ties = options?.ties === true;
  // Ties that are all kept need no order until the result, so each is appended in O(1).
  const order = ties ? BY_SCORE : IN_FULL;
  const isOut = (entries: readonly Entry[], entry: Entry): boolean =>
    entries.length >= n && order(entry, entries[n - 1]!) > 0;
  const insert = (entries: Entry[], entry: Entry): void => {
    entries.splice(indexAfter(entries, entry, order), 0, entry);
    while (entries.length > n && (!ties || isOut(entries, entries.at(-1)!))) entries.pop();
  };

  const aggregate: Aggregate<In, In[], Entry[]> = {
    kind: ties ? `top ${n} with ties` : `top ${n}`,
    create: () => [],
    add(entries, record, timestamp) {
      const value = by(record);
      if (value === null || value === undefined) return entries;
      const score = toNumeric(value, "top");
      // Most records lose on their score alone, and cost no allocation.
      if (entries.length >= n && compare(score, entries[n - 1]![0]) < 0) return entries;
      insert(entries, [score, timestamp, copyValue(record)]);
      return entries;
    },
    merge(entries, others) {
      for (const entry of others) {
        if (isOut(entries, entry)) break;
        insert(entries, entry);
      }
      return entries;
    },
    result: (entries) => (ties ? [...entries].sort(IN_FULL) : entries).map((entry) => entry[2] as In),
  };
  return aggregate;
}

/** The index of the first entry that comes after `entry`. */
function indexAfter(entries: readonly Entry[], entry: Entry, order: Order): number {
  let low = 0;
  let high = entries.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (order(entries[middle]!, entry) <= 0) low = middle + 1;
    else high = middle;
  }
  return low;
}
