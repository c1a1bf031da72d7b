import type { Numeric } from "../../model/decimal.js";
import { checkAccessor } from "../accessor.js";
import type { Aggregate, Empty } from "./aggregate.js";
import { compare, type NumericInput, toNumeric } from "./arithmetic.js";

type ExtremeOf<Value> =
  (Value extends number ? number : Value extends bigint ? bigint : Value extends Empty ? never : Numeric) | null;

/**
 * The least value, never rounded; `null` over none.
 *
 * @example
 * trades.window(tumbling("1m")).aggregate("candles", { low: min((trade) => trade.price) });
 */
export function min<In, Value extends NumericInput | Empty>(of: (value: In) => Value): Aggregate<In, ExtremeOf<Value>> {
  return extreme("min", of, -1);
}

/**
 * The greatest value, never rounded; `null` over none.
 *
 * @example
 * trades.window(tumbling("1m")).aggregate("candles", { high: max((trade) => trade.price) });
 */
export function max<In, Value extends NumericInput | Empty>(of: (value: In) => Value): Aggregate<In, ExtremeOf<Value>> {
  return extreme("max", of, 1);
}

function extreme<In, Result>(
  kind: string,
  of: (value: In) => unknown,
  sign: 1 | -1,
): Aggregate<In, Result, Numeric | null> {
  checkAccessor(of, kind);
  const better = (best: Numeric | null, other: Numeric | null): Numeric | null => {
    if (best === null || other === null) return best ?? other;
    const order = sign * compare(other, best);
    // Of 1 and 1n, the same one must win in either order.
    return order > 0 || (order === 0 && typeof other === "bigint") ? other : best;
  };
  return {
    kind,
    create: () => null,
    add(best, record) {
      const value = of(record);
      if (value === null || value === undefined) return best;
      return better(best, value === 0 ? 0 : toNumeric(value, kind)); // -0 becomes 0.
    },
    merge: better,
    result: (best) => best as Result,
  };
}
