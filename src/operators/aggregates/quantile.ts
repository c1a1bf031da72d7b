import { MillraceError } from "../../model/errors.js";
import { badValue, checkAccessor } from "../accessor.js";
import type { Aggregate, Empty } from "./aggregate.js";
import { type NumericInput, toNumeric } from "./arithmetic.js";
import { emptySketch, type Sketch, sketchAdd, sketchMerge, sketchQuantile } from "./sketch.js";

/**
 * Within 0.5% of the least value that has a share `q` of all values at or below it; `null` over none.
 *
 * @example
 * requests.window(tumbling("1m")).aggregate("latency", { p99: quantile((request) => request.ms, 0.99) });
 */
export function quantile<In>(of: (value: In) => NumericInput | Empty, q: number): Aggregate<In, number | null> {
  checkAccessor(of, "quantile");
  if (!(typeof q === "number" && q >= 0 && q <= 1)) {
    throw new MillraceError("FIX_USAGE", `quantile: ${q} is not from 0 to 1; the 99th percentile is 0.99`);
  }
  const aggregate: Aggregate<In, number | null, Sketch> = {
    kind: `quantile ${q}`,
    create: emptySketch,
    add(sketch, record) {
      const value = of(record);
      if (value !== null && value !== undefined) sketchAdd(sketch, nearestNumber(value));
      return sketch;
    },
    merge(sketch, other) {
      sketchMerge(sketch, other);
      return sketch;
    },
    result: (sketch) => sketchQuantile(sketch, q),
  };
  return aggregate;
}

function nearestNumber(value: unknown): number {
  const numeric = toNumeric(value, "quantile");
  const nearest = typeof numeric === "object" ? numeric.toNumber() : Number(numeric);
  if (Number.isFinite(nearest)) return nearest;
  throw badValue("quantile", String(numeric), "its values must be within ±1.8e308");
}
