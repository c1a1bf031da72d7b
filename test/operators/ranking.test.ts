import fc from "fast-check";
import { count, Decimal, first, last, pipeline, sliding, top } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { describe, expect, it } from "vitest";
import { compareData } from "../../src/operators/aggregates/data-order.js";

const self = (value) => value;
const score = (value) => value.score;
const stateOf = (aggregate, records) =>
  records.reduce((state, [timestamp, value]) => aggregate.add(state, value, timestamp), aggregate.create());
const over = (aggregate, records) => aggregate.result(stateOf(aggregate, records));
const check = (...property) => fc.assert(fc.property(...property), { seed: 5, numRuns: 300, endOnFailure: true });

const lookalikes = fc.constantFrom(
  ...[0, -0, 0n, "0", Number.NaN, 1, 1n, true, null, undefined, new Date(0), new Date(1), new Date(Number.NaN)],
  ...[new Decimal(1n, 0), new Decimal(10n, 1), [], [0], {}, { a: 1, b: 2 }, { b: 2, a: 1 }, { a: undefined }],
  ...[new Set([1, 2]), new Set([2, 1]), new Map([[1, 2]]), Uint8Array.of(1), Buffer.of(1), Int8Array.of(1)],
);

describe("first and last", () => {
  const records = [
    [5, "b"],
    [9, null],
    [7, "x"],
    [5, "a"],
    [7, "y"],
  ];

  it("go by event time, skip empty values, and break ties by the value", () => {
    expect([over(first(self), records), over(last(self), records)]).toEqual(["a", "y"]);
    expect(over(last(self), [[1, undefined]])).toBeNull();
  });

  it("keep a copy of an object", () => {
    const shared = { n: 1 };
    const aggregate = first(self);
    const state = stateOf(aggregate, [[0, shared]]);
    shared.n = 2;
    expect(aggregate.result(state)).toEqual({ n: 1 });
  });
});

describe("top", () => {
  const scored = fc.tuple(fc.nat(3), fc.option(fc.nat(4)), fc.nat(9)).map(([time, score, id]) => [time, { score, id }]);

  it("is a sort and a cut, with or without ties", () =>
    check(fc.array(scored, { size: "medium" }), fc.integer({ min: 1, max: 5 }), (records, n) => {
      const sorted = records
        .filter(([, value]) => value.score !== null)
        .sort(([s, a], [t, b]) => b.score - a.score || s - t || a.id - b.id)
        .map(([, value]) => value);
      const tied = sorted.filter((value, index) => index < n || value.score === sorted[n - 1].score);
      expect(over(top(n, score), records)).toEqual(sorted.slice(0, n));
      expect(over(top(n, score, { ties: true }), records)).toEqual(tied);
    }));

  it.each([0, 1.5, 10_001, score])("refuses the size %s", (n) => {
    expect(() => top(n, score)).toThrow(/whole number from 1 to 10000/);
  });

  it("finds the keys with the most records in each sliding window", async () => {
    const [app, input, out] = [pipeline("test"), testSource(), testSink()];
    app
      .read("in", input)
      .keyBy(self)
      .window(sliding(10, 5))
      .aggregate("per-key", { n: count() })
      .acrossKeys("hottest", { top: top(1, (row) => row.n, { ties: true }) })
      .map(({ top, ...bounds }) => [bounds, top.map((row) => `${row.key}${row.n}`).join()])
      .write("out", out);
    const job = await testJob(app, { shards: 2 });
    await job.sendAll(
      input,
      [..."abab.cccb"].map((value, timestamp) => ({ value, timestamp })),
    );
    await job.finish();
    const bounds = (start) => ({ start: new Date(start), end: new Date(start + 10) });
    expect(out.values.toSorted(([a], [b]) => a.start - b.start)).toEqual([
      [bounds(-5), "a2,b2"],
      [bounds(0), "b3,c3"],
      [bounds(5), "c3"],
    ]);
  });
});

it("data has a total order, in which only the same values tie", () =>
  check(lookalikes, lookalikes, lookalikes, (a, b, c) => {
    expect(compareData([a], [b]) === 0).toBe(Object.is(a, b));
    expect(Math.sign(compareData(a, b)) + Math.sign(compareData(b, a))).toBe(0);
    if (compareData(a, b) < 0 && compareData(b, c) < 0) expect(compareData(a, c)).toBeLessThan(0);
  }));

it.each([first(self), last(self), top(2, score), top(2, score, { ties: true })])(
  "$kind gives one answer in any order and grouping, leaving the other state alone",
  (aggregate) => {
    const record = fc.tuple(fc.nat(1), fc.record({ score: fc.nat(1), data: lookalikes }));
    check(fc.array(fc.array(record)), (groups) => {
      const states = groups.map((group) => stateOf(aggregate, group.toReversed())).reverse();
      const merge = () => states.reduce((state, other) => aggregate.merge(state, other), aggregate.create());
      merge();
      expect(aggregate.result(merge())).toStrictEqual(over(aggregate, groups.flat()));
    });
  },
);
