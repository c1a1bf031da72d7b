import fc from "fast-check";
import { count, Decimal, distinct, exactSum, max, mean, min, quantile, sum } from "millrace";
import { describe, expect, it } from "vitest";
import { MAX_BUCKETS, RELATIVE_ERROR } from "../../src/operators/aggregates/sketch.js";

const self = (value) => value;
const stateOf = (aggregate, values) => values.reduce((state, value) => aggregate.add(state, value), aggregate.create());
const over = (aggregate, values) => aggregate.result(stateOf(aggregate, values));
const check = (...property) => fc.assert(fc.property(...property), { seed: 3, numRuns: 300 });

const numbers = fc.oneof(
  fc.integer(),
  fc.maxSafeInteger(),
  fc.tuple(fc.maxSafeInteger(), fc.nat(12)).map(([units, scale]) => units / 10 ** scale),
  fc.integer().map((cents) => cents / 100),
  fc.double({ min: -1e30, max: 1e30, noNaN: true }),
);
const decimals = fc.tuple(fc.bigInt(-(10n ** 25n), 10n ** 25n), fc.nat(20)).map(([u, s]) => new Decimal(u, s));
const numerics = fc.oneof(numbers, numbers, fc.bigInt(-9n, 9n), decimals, decimals.map(String));

describe("aggregates", () => {
  it.each([
    ["sum", sum(self), [0.1, 0.2], 0.3],
    ["sum", sum(self), ["19.99", 0.01, null], 20],
    ["sum", sum(self), [1e20, 0.1, -1e20], 0.1],
    ["sum", sum(self), [Number.MAX_SAFE_INTEGER, 2], 9007199254740993n],
    ["sum", sum(self), [1n, 2n], 3n],
    ["sum", sum(self), [undefined], 0],
    ["exactSum", exactSum(self), ["1", "0.000000000000000001"], new Decimal(1000000000000000001n, 18)],
    ["mean", mean(self), [0.1, 0.2, null], 0.15],
    ["mean", mean(self), [1e308, 1e308], 1e308],
    ["mean", mean(self), [null], null],
    ["min", min(self), [9007199254740993n, 9007199254740995n], 9007199254740993n],
    ["max", max(self), ["9", "10", null], 10],
    ["max", max(self), [], null],
    ["distinct", distinct(self), [1, 1n, "1", null, 2n ** 53n, 2n ** 53n + 1n], 4],
    ["quantile", quantile(self, 0.5), [-3, 0, 0, 8], 0],
    ["quantile", quantile(self, 0.99), [null], null],
    ["count", count(), [null, 1], 2],
  ])("%s, case %#", (_name, aggregate, values, expected) => {
    expect(over(aggregate, values)).toEqual(expected);
  });

  it.each([Number.NaN, Number.POSITIVE_INFINITY, "12 EUR", "", true, {}])("refuse %j", (value) => {
    for (const aggregate of [sum(self), mean(self), min(self), quantile(self, 0.5)]) {
      expect(() => over(aggregate, [1, value])).toThrow(/cannot take .*; return a finite number/);
    }
  });

  it("sum and mean equal plain bigint arithmetic", () => {
    const SCALE = 400;
    const unitsOf = (value) => {
      const { units, scale } = Decimal.parse(String(value));
      return units * 10n ** BigInt(SCALE - scale);
    };
    check(fc.array(numerics, { minLength: 1 }), (values) => {
      const total = values.map(unitsOf).reduce((a, b) => a + b);
      expect(unitsOf(over(exactSum(self), values))).toBe(total);
      const expected = new Decimal(total / BigInt(values.length), SCALE).toNumber();
      if (Math.abs(expected) > 1e-300) expect(over(mean(self), values)).toBe(expected);
    });
  });

  it.each([sum(self), exactSum(self), mean(self), min(self), max(self), quantile(self, 0.7)])(
    "$kind merges to the same value in any order, leaving the other state alone",
    (aggregate) =>
      check(fc.array(fc.array(numerics)), (groups) => {
        const states = groups.map((group) => stateOf(aggregate, group.toReversed())).reverse();
        const merge = () => states.reduce((state, other) => aggregate.merge(state, other), aggregate.create());
        merge();
        expect(aggregate.result(merge())).toEqual(over(aggregate, groups.flat()));
      }),
  );

  it("quantile is within its stated error", () =>
    check(
      fc.array(fc.oneof(fc.constant(0), fc.integer()), { minLength: 1, size: "large" }),
      fc.nat(100),
      (values, p) => {
        const exact = values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil((p * values.length) / 100) - 1)];
        const error = Math.abs(over(quantile(self, p / 100), values) - exact);
        expect(error).toBeLessThanOrEqual(Math.abs(exact) * (RELATIVE_ERROR + 1e-12));
      },
    ));

  it("quantile's state is bounded, and the same in either order", () => {
    const values = Array.from({ length: 6000 }, (_, i) => 1.05 ** i);
    const state = stateOf(quantile(self, 0.5), values);
    expect(state[4]).toHaveLength(2 * MAX_BUCKETS);
    expect(stateOf(quantile(self, 0.5), values.toReversed())).toEqual(state);
  });
});
