import { copyValue } from "../../state/codec/plain-data.js";
import { checkAccessor } from "../accessor.js";
import type { Aggregate, Empty } from "./aggregate.js";
import { compareData } from "./data-order.js";

/** Never changed in place, so states may share one. */
type Choice = readonly [timestamp: number, value: unknown] | null;

/**
 * The value with the earliest event time; `null` over none. Of several at that time, the least.
 *
 * @example
 * trades.window(tumbling("1m")).aggregate("candles", { open: first((trade) => trade.price) });
 */
export function first<In, Value>(of: (value: In) => Value): Aggregate<In, Exclude<Value, Empty> | null> {
  return endmost("first", of, -1);
}

/**
 * The value with the latest event time; `null` over none. Of several at that time, the greatest.
 *
 * @example
 * trades.window(tumbling("1m")).aggregate("candles", { close: last((trade) => trade.price) });
 */
export function last<In, Value>(of: (value: In) => Value): Aggregate<In, Exclude<Value, Empty> | null> {
  return endmost("last", of, 1);
}

function endmost<In, Result>(kind: string, of: (value: In) => unknown, sign: 1 | -1): Aggregate<In, Result, Choice> {
  checkAccessor(of, kind);
  const beats = (timestamp: number, value: unknown, held: Choice): boolean =>
    held === null || sign * (timestamp - held[0] || compareData(value, held[1])) > 0;
  return {
    kind,
    create: () => null,
    add(held, record, timestamp) {
      const value = of(record);
      if (value === null || value === undefined) return held;
      return beats(timestamp, value, held) ? [timestamp, copyValue(value)] : held;
    },
    merge: (held, other) => (other !== null && beats(other[0], other[1], held) ? other : held),
    result: (held) => (held === null ? null : held[1]) as Result,
  };
}
