import { badValue, checkAccessor } from "../accessor.js";
import type { Aggregate, Empty } from "./aggregate.js";

type Member = string | number | bigint | boolean;

/**
 * The exact number of different values. `1` and `1n` are the same, and `"1"` is another. The state holds every
 * value, so past some 100,000 for one key and window it is faster to `dedup` and then `count`.
 *
 * @example
 * clicks.window(calendar("1d")).aggregate("daily", { visitors: distinct((click) => click.user) });
 */
export function distinct<In>(of: (value: In) => Member | Empty): Aggregate<In, number> {
  checkAccessor(of, "distinct");
  const aggregate: Aggregate<In, number, Set<Member>> = {
    kind: "distinct",
    create: () => new Set(),
    add(seen, record) {
      const value = of(record);
      return value === null || value === undefined ? seen : seen.add(toMember(value));
    },
    merge(seen, other) {
      for (const member of other) seen.add(member);
      return seen;
    },
    result: (seen) => seen.size,
  };
  return aggregate;
}

function toMember(value: unknown): Member {
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number" && !Number.isNaN(value)) return value;
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  throw badValue("distinct", value, "return a string, a number, a bigint, a boolean, or null for an empty value");
}
