import type { Numeric } from "../../model/decimal.js";
import { checkAccessor } from "../accessor.js";
import type { Aggregate, Empty } from "./aggregate.js";
import type { NumericInput } from "./arithmetic.js";
import { type Tally, tallyAdd, tallyMean, tallyMerge, tallyTookBigint, tallyTotal } from "./tally.js";

/** A sum of no values is the number 0, whatever their type would have been. */
type SumOf<Value> = [Value] extends [bigint]
  ? bigint
  : [Value] extends [bigint | Empty]
    ? bigint | 0
    : bigint extends Value
      ? number | bigint
      : number;

const COUNT: Aggregate<unknown, number, number> = {
  kind: "count",
  create: () => 0,
  add: (total) => total + 1,
  merge: (total, other) => total + other,
  result: (total) => total,
};

/**
 * The number of records.
 *
 * @example
 * clicks.window(tumbling("1m")).aggregate("per-minute", { clicks: count() });
 */
export function count(): Aggregate<unknown, number> {
  return COUNT;
}

/**
 * Adds in decimal, exactly and in any order, so 0.1 + 0.2 is 0.3. The result is the nearest `number`, but a whole
 * sum is never rounded: it is a bigint if the values were, and also (despite its type) if it is past 2^53.
 *
 * @example
 * orders.aggregate("totals", { revenue: sum((order) => order.price) });
 */
export function sum<In, Value extends NumericInput | Empty>(of: (value: In) => Value): Aggregate<In, SumOf<Value>> {
  return summing("sum", of, (tally) => {
    const total = tallyTotal(tally);
    if (typeof total === "object") return total.toNumber() as SumOf<Value>;
    return (tallyTookBigint(tally) && Number.isInteger(total) ? BigInt(total) : total) as SumOf<Value>;
  });
}

/**
 * A sum that is never rounded: a `number` where one spells it exactly, and otherwise a bigint or a `Decimal`.
 *
 * @example
 * transfers.aggregate("balances", { balance: exactSum((transfer) => transfer.amount) }); // "0.000000000000000001"
 */
export function exactSum<In>(of: (value: In) => NumericInput | Empty): Aggregate<In, Numeric> {
  return summing("exactSum", of, tallyTotal);
}

function summing<In, Result>(
  kind: string,
  of: (value: In) => unknown,
  result: (tally: Tally) => Result,
): Aggregate<In, Result, Tally> {
  checkAccessor(of, kind);
  return {
    kind,
    create: () => 0,
    add(tally, record) {
      const value = of(record);
      return value === null || value === undefined ? tally : tallyAdd(tally, value, kind);
    },
    merge: tallyMerge,
    result,
  };
}

/**
 * The `number` nearest to the exact sum over the number of values; `null` over none.
 *
 * @example
 * requests.window(tumbling("10s")).aggregate("speed", { meanMs: mean((request) => request.ms) });
 */
export function mean<In>(of: (value: In) => NumericInput | Empty): Aggregate<In, number | null> {
  checkAccessor(of, "mean");
  const aggregate: Aggregate<In, number | null, [total: Tally, values: number]> = {
    kind: "mean",
    create: () => [0, 0],
    add(state, record) {
      const value = of(record);
      if (value === null || value === undefined) return state;
      state[0] = tallyAdd(state[0], value, "mean");
      state[1]++;
      return state;
    },
    merge(state, [total, values]) {
      state[0] = tallyMerge(state[0], total);
      state[1] += values;
      return state;
    },
    result: ([total, values]) => (values === 0 ? null : tallyMean(total, values)),
  };
  return aggregate;
}
