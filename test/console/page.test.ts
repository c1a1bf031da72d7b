import { expect, test } from "vitest";
import { bytes, duration, finding, instant, rate, timerTime, watermark } from "../../src/console/page/format.js";
import { CARD, drawStages } from "../../src/console/page/graph-layout.js";
import { advance, backpressureOf, KEPT_MS, rateOf } from "../../src/console/page/history.js";
import { lagMsOf } from "../../src/console/page/stages.js";
import { HistogramRecorder, LATENCY_BOUNDS_MS } from "../../src/vitals/histogram.js";

/** One source, on shards that are given as what they have received, or null for one that is down. */
function reading(atMs, received, { epoch = 1, blockedMs = 0, latenciesMs = [], isFinite: ends = false } = {}) {
  const latency = new HistogramRecorder(LATENCY_BOUNDS_MS);
  for (const ms of latenciesMs) latency.add(ms);
  const counts = Object.values(received);
  const source = { name: "in", kind: "source", timing: { isFinite: ends }, outputWatermark: 100, highest: 400 };
  const totals = { received: counts.reduce((sum, count) => sum + count, 0), isPartial: counts.includes(null) };
  const shards = Object.entries(received).map(([name, count]) => ({
    ...{ name, isUp: count !== null, epoch, commit: 0, inputToCommit: latency.read(), commitLatency: latency.read() },
    stages: [{ name: "in", received: count, produced: {}, blockedMs }],
  }));
  return { job: "job", atMs, workers: [], shards, stages: [{ ...source, ...totals, produced: {} }] };
}

const after = (...readings) => readings.reduce(advance, undefined);
const received = (step) => step.stages.get("in").received;

test("a rate is unknown at first, and then that of the last ten seconds", () => {
  expect(rateOf(after(reading(0, { a: 5000 })), received)).toBeUndefined();
  const readings = [reading(0, { a: 0 }), reading(5000, { a: 9000 }), reading(13_000, { a: 9100 })];
  expect(rateOf(after(...readings, reading(15_000, { a: 9500 })), received)).toBe(50);
});

test("a shard that dies, returns or is split makes no leap in a rate, and no fall in a count", () => {
  const dead = after(reading(0, { a: 100, b: 900 }), reading(1000, { a: 110, b: null }));
  expect(dead.vitals.stages[0]).toMatchObject({ received: 1000, isPartial: true });
  const later = [reading(2000, { a: 120, b: 900 }), reading(3000, { a: 130, c: 900, d: 0 })].reduce(advance, dead);
  expect(later.steps.map(received)).toEqual([10, 10, 10]);
  expect(later.vitals.stages[0].received).toBe(1030);
});

test("latency is that of each step, also across a shard's restart", () => {
  const { steps } = after(
    reading(0, { a: 0 }, { latenciesMs: [900] }),
    reading(1000, { a: 0 }, { latenciesMs: [900, 4] }),
    reading(2000, { a: 0 }, { latenciesMs: [7], epoch: 2 }),
  );
  expect(steps.map(({ inputToCommit }) => inputToCommit.sumMs)).toEqual([4, 7]);
});

test("backpressure is that of the worst shard, and not their sum", () => {
  const picture = after(reading(0, { a: 0, b: 0 }), reading(2000, { a: 0, b: 0 }, { blockedMs: 500 }));
  expect(backpressureOf(picture, "in")).toBe(0.25);
});

test("history is bounded, takes a reading once, and starts again for another job", () => {
  const picture = after(...Array.from({ length: 40 }, (_, nth) => reading(nth * 10_000, { a: nth })));
  expect(picture.steps).toHaveLength(KEPT_MS / 10_000);
  expect(advance(picture, picture.vitals)).toBe(picture);
  expect(advance(picture, { ...reading(400_000, { a: 0 }), job: "other" }).steps).toEqual([]);
});

test("lag is behind the clock in a live job, and behind the newest record in one that ends", () => {
  const [live, finite] = [reading(5000, { a: 0 }), reading(5000, { a: 0 }, { isFinite: true })];
  expect([lagMsOf(live, live.stages), lagMsOf(finite, finite.stages)]).toEqual([4900, 300]);
  expect(lagMsOf(live, [{ ...live.stages[0], outputWatermark: Number.NEGATIVE_INFINITY }])).toBeUndefined();
});

test("figures and times", () => {
  expect([0, 0.01, 1.26, 261.4, 4_812_000].map(rate)).toEqual(["0/s", "<0.1/s", "1.3/s", "261/s", "4.81M/s"]);
  expect([0, 1536, 5 << 20].map(bytes)).toEqual(["0 B", "1.5 KiB", "5 MiB"]);
  expect([0.25, 4500, 90_000, Number.NaN].map(duration)).toEqual(["0.25 ms", "4.5 s", "1.5 min", "–"]);
  expect([1000, -1, 9e15].map((ms) => instant(ms, 0))).toEqual([
    "00:00:01.000",
    "1969-12-31 23:59:59.999",
    "9000000000000000",
  ]);
  expect([1000, 8.64e15].map((ms) => timerTime(ms, 0))).toEqual(["00:00:01.000", "end of input"]);
  expect([-Infinity, Infinity].map((ms) => watermark(ms, 0))).toEqual(["not started", "ended"]);
  const time = "1970-01-01T00:00:01.000Z";
  expect(finding(`file "\\" ${time}" is at ${time}`, 0)).toBe(`File "\\" ${time}" is at 00:00:01.`);
});

test.each([true, false])("no two stages overlap, whatever their names (across: %s)", (isAcross) => {
  const stage = (name, ...feeders) => ({ name, inputs: feeders.map((stage) => ({ stage, output: "main" })) });
  const stages = [
    stage("__proto__"),
    stage("constructor", "__proto__", "__proto__"),
    stage("0", "__proto__"),
    stage("out", "constructor", "0", "__proto__"),
    stage("alone"),
  ];
  const { centres, edges } = drawStages(stages, isAcross);
  const overlaps = (a, b) => Math.abs(a.x - b.x) < CARD.width && Math.abs(a.y - b.y) < CARD.height;
  expect(centres.map((one) => centres.filter((other) => overlaps(one, other)).length)).toEqual([1, 1, 1, 1, 1]);
  expect(new Set(edges.map(({ path }) => path)).size).toBe(6);
  expect(edges.map(({ path }) => path).join()).not.toMatch(/NaN|undefined/);
});
