import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { advanceOutput } from "../../src/watermark/holds.js";
import { Lead } from "../../src/watermark/lead.js";
import { ENDED, mergeProgress, progressFrom } from "../../src/watermark/progress.js";
import { PartitionTime, SourceWatermark } from "../../src/watermark/source-watermark.js";

const at = (watermark, more = {}) => ({ ...progressFrom(), watermark, ...more });
const idleAt = (watermark) => at(watermark, { idle: true });

describe("the minimum over inputs", () => {
  test.each([
    ["follows the slowest", [at(5), at(9)], 5, false],
    ["leaves out an idle input", [idleAt(5), at(9)], 9, false],
    ["leaves out an ended input", [at(ENDED), at(9)], 9, false],
    ["follows the furthest when all are idle", [idleAt(5), idleAt(9)], 9, true],
    ["is not taken to the end while an input is idle", [at(ENDED), idleAt(9)], 9, true],
    ["ends when all have", [at(ENDED), at(ENDED)], ENDED, false],
  ])("%s", (_, inputs, watermark, idle) => {
    const merged = progressFrom();
    mergeProgress(merged, inputs);
    expect(merged).toMatchObject({ watermark, idle });
  });

  test("does not go back when an idle input returns", () => {
    const merged = at(9);
    mergeProgress(merged, [at(5), at(12)]);
    expect(merged.watermark).toBe(9);
  });
});

describe("holds", () => {
  test("keep the output behind the input, and keep it from being idle", () => {
    const output = progressFrom();
    advanceOutput(output, idleAt(100), [() => ENDED, () => 40]);
    expect(output).toMatchObject({ watermark: 40, idle: false });
  });

  test("past the last timestamp, the output goes to the end in one step", () => {
    const output = progressFrom();
    advanceOutput(output, at(ENDED, { highest: 50 }), [() => 80]);
    expect(output.watermark).toBe(50);
    advanceOutput(output, at(ENDED, { highest: 50 }), [() => ENDED]);
    expect(output.watermark).toBe(ENDED);
  });
});

describe("a source's watermark", () => {
  const NOW = 1_000_000;

  function source(timing, clockStepMs = 0) {
    const output = progressFrom();
    const [a, b] = [new PartitionTime(), new PartitionTime()];
    const watermark = new SourceWatermark(
      output,
      { eventTime: true, maxDelayMs: 10, ...timing },
      undefined,
      clockStepMs,
    );
    const read = (partition, timestamp, now = NOW) => {
      watermark.focus(partition, [a, b], now);
      const due = watermark.dueOf(partition, timestamp);
      watermark.observe(partition, timestamp, now);
      return due;
    };
    const empty = (partition, since) => Object.assign(partition, { status: "empty", emptySince: since });
    const review = (now) => {
      watermark.review([a, b], false, now);
      return output.watermark;
    };
    return { output, watermark, a, b, read, empty, review };
  }

  test("a record's due time depends on its own partition alone", () => {
    const { output, a, b, read } = source();
    expect([read(a, 100), read(a, 95), read(a, 50), read(b, 20)]).toEqual([100, 95, 90, 20]);
    expect(output.watermark).toBe(10);
  });

  test("without a maxDelay it is held until the end", () => {
    const { a, b, read, review } = source({ maxDelayMs: undefined });
    expect([read(a, 100), read(b, 100), read(a, 1)]).toEqual([100, 100, 1]);
    a.status = "ended";
    expect(review(NOW)).toBe(Number.NEGATIVE_INFINITY);
    b.status = "ended";
    expect(review(NOW)).toBe(ENDED);
  });

  test("a declared watermark counts as the highest time seen", () => {
    const { output, watermark, a, read } = source();
    read(a, 100);
    watermark.declare(a, 250);
    expect(output.highest).toBe(250);
  });

  test("a timestamp from the future moves it only as the present would", () => {
    const { a, read } = source();
    read(a, NOW + 5000);
    expect(read(a, NOW - 10)).toBe(NOW - 10);
  });

  test("an idle partition leaves the minimum, and cannot reopen what has closed", () => {
    const { a, b, read, empty, review } = source({ idleMs: 30 });
    read(a, 20);
    read(b, 500);
    empty(a, NOW);
    expect([review(NOW + 29), review(NOW + 30)]).toEqual([10, 490]);
    expect(read(a, 25, NOW + 31)).toBe(490);
  });

  test("a partition that is not being polled never becomes idle", () => {
    const { a, b, read, review } = source({ idleMs: 30 });
    read(a, 20);
    read(b, 500);
    expect(review(NOW + 1000)).toBe(10);
  });

  test("follows the wall clock in steps, so that a quiet job does not commit without pause", () => {
    const idle = source({ idleMs: 30 }, 100);
    idle.read(idle.a, 20);
    idle.empty(idle.a, NOW);
    idle.b.status = "ended";
    expect([30, 31, 129, 130, 131].map((later) => idle.review(NOW + later))).toEqual([10, 10, 10, 110, 110]);

    const { output, watermark, a, read } = source({ eventTime: false, maxDelayMs: undefined }, 100);
    const after = (laterMs) => {
      watermark.review([a], true, NOW + laterMs);
      return output.watermark - NOW;
    };
    expect([0, 1, 99, 100].map(after)).toEqual([0, 0, 0, 100]);
    read(a, NOW + 105, NOW + 105);
    expect([105, 106, 107].map(after)).toEqual([105, 106, 106]);
  });

  test("with all idle or ended, it runs on with the wall clock", () => {
    const { output, a, b, read, empty, review } = source({ idleMs: 30 });
    read(a, 20);
    read(b, 500);
    empty(a, NOW);
    b.status = "ended";
    expect([review(NOW + 30), review(NOW + 130)]).toEqual([490, 590]);
    expect(output.idle).toBe(true);
  });
});

test("a lead is spent by the work beyond a watermark, in whatever order its partitions were read", () => {
  const batches = fc.array(fc.record({ watermark: fc.nat(50), units: fc.integer({ min: 1, max: 9 }) }), {
    size: "large",
  });
  const property = fc.property(batches, fc.integer({ min: 1, max: 64 }), fc.nat(50), (all, allowance, slowest) => {
    const lead = new Lead(allowance);
    for (const { watermark, units } of all) lead.add(watermark, units);
    const beyond = all.filter(({ watermark }) => watermark > slowest).reduce((sum, { units }) => sum + units, 0);
    expect(slowest < lead.spentBelow).toBe(beyond >= allowance);
  });
  fc.assert(property, { seed: 1, numRuns: 200, endOnFailure: true });
});
