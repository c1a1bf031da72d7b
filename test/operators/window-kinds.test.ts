import fc from "fast-check";
import { calendar, count, counted, pipeline, session, sliding, sum, tumbling } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { KeyScope } from "../../src/state/key-scope.js";

const HOUR = 3_600_000;
const self = (value) => value;
const n = { n: count() };

async function start(build, sourceOptions, jobOptions) {
  const [app, input, out] = [pipeline("test"), testSource(sourceOptions), testSink()];
  build(app.read("in", input)).write("out", out);
  const job = await testJob(app, jobOptions);
  const send = (...timestamps) =>
    job.sendAll(
      input,
      timestamps.map((timestamp) => ({ value: timestamp, timestamp })),
    );
  return { input, out, job, send };
}

const spans = (rows) => rows.map(({ start, end, n }) => [+start, +end, n]);
const values = () => pipeline("test").read("in", testSource());

describe("sliding windows", () => {
  const SLIDES = 512;

  it.each([
    ["on time", {}],
    ["with early results", { early: { count: 1000 }, panes: "discarding" }],
  ])("cost one or two updates a record, and O(log overlap) merges a result: %s", async (_name, options) => {
    const calls = { add: 0, merge: 0 };
    const tallied = {
      ...count(),
      add: (total) => ++calls.add && total + 1,
      merge: (total, other) => ++calls.merge && total + other,
    };
    const { out, job, send } = await start(
      (all) => all.window(sliding(SLIDES, 1), options).aggregate("w", { n: tallied }),
      { maxDelay: 0 },
    );
    const records = 3 * SLIDES;
    await send(...Array(records).keys());
    await job.finish();
    expect(out.values.reduce((total, row) => total + row.n, 0)).toBe(records * SLIDES);
    expect(calls.add).toBe(options.panes ? 2 * records : records);
    expect(calls.merge / out.values.length).toBeLessThan(2 * Math.log2(SLIDES));
  });
});

describe("counted windows", () => {
  it("go in event-time order, and the last one is produced at the end of the input", async () => {
    const { input, out, job, send } = await start((all) => all.window(counted(3)).aggregate("w", n));
    await send(9, 1, 7, 4, 2);
    await job.advanceWatermark(input, 1e9);
    expect(spans(out.take())).toEqual([[1, 5, 3]]);
    await job.finish();
    expect(spans(out.take())).toEqual([[7, 10, 2]]);
  });

  it("are cut short by maxLength", async () => {
    const { input, out, job, send } = await start((all) => all.window(counted(3, { maxLength: 5 })).aggregate("w", n));
    await send(1, 5, 6);
    await job.advanceWatermark(input, 10);
    expect(spans(out.take())).toEqual([[1, 6, 2]]);
    await job.advanceWatermark(input, 11);
    expect(spans(out.take())).toEqual([[6, 7, 1]]);
  });
});

it("sessions with a longest length are cut in the same places in any order of arrival", () => {
  const times = [0, 3, 6, 9, 10, 12, 20, 24];
  const property = fc.asyncProperty(fc.shuffledSubarray(times, { minLength: times.length }), async (order) => {
    const { out, job, send } = await start((all) => all.window(session(4, { maxLength: 10 })).aggregate("w", n));
    for (const time of order) await send(time);
    await job.finish();
    expect(spans(out.values).join(" ")).toBe("0,10,4 10,16,2 20,24,1 24,28,1");
  });
  return fc.assert(property, { seed: 1, numRuns: 10, endOnFailure: true });
});

describe("a key's own time zone", () => {
  const inZone = (window) => (all) =>
    all
      .keyBy(() => "ada")
      .window(window)
      .aggregate("w", n);

  it.each([
    ["Europe/Berlin", "America/New_York", ["2024-12-31T23:00Z", "2025-01-31T23:00Z", "2025-03-01T05:00Z"], [1, 2]],
    ["America/New_York", "Europe/Berlin", ["2025-01-01T05:00Z", "2025-02-01T05:00Z", "2025-02-28T23:00Z"], [2, 1]],
  ])("changes from %s to %s with the next month", async (before, after, bounds, counts) => {
    let zone = before;
    const { out, job, send } = await start(inZone(calendar("1mo", { timeZone: () => zone })), { maxDelay: 0 });
    await send(Date.parse("2025-01-15"));
    zone = after;
    await job.restart();
    await send(Date.parse("2025-02-01T01:00Z"), Date.parse("2025-02-15"));
    await job.finish();
    const [first, second, third] = bounds.map(Date.parse);
    expect(spans(out.values)).toEqual([
      [first, second, counts[0]],
      [second, third, counts[1]],
    ]);
  });

  it.each([
    ["days", 1, (timeZone) => calendar("1d", { timeZone })],
    ["sliding days", 3, (timeZone) => sliding("3d", "1d", { timeZone })],
  ])("may change at any time, and %s neither overlap further nor miss a record", (_name, overlap, windowIn) => {
    const zones = fc.constantFrom("Pacific/Kiritimati", "Etc/GMT+12", "Europe/Berlin", "Asia/Kathmandu");
    const step = fc.tuple(fc.oneof(fc.nat(20), fc.nat(200)), fc.option(zones, { freq: 2 }));
    const property = fc.asyncProperty(fc.array(step, { minLength: 20, maxLength: 30 }), async (steps) => {
      let zone = "UTC";
      const { out, job, send } = await start(inZone(windowIn(() => zone)), { maxDelay: "10h" });
      const times = [];
      for (const [hours, newZone] of steps) {
        zone = newZone ?? zone;
        times.push((times.at(-1) ?? Date.parse("2025-03-20")) + hours * HOUR);
        await send(times.at(-1));
      }
      await job.finish();
      const holds = ([from, to], time) => from <= time && time < to;
      const windows = spans(out.values);
      for (const time of times) expect(windows.filter((window) => holds(window, time))).toHaveLength(overlap);
      for (const window of windows) expect(times.filter((time) => holds(window, time))).toHaveLength(window[2]);
    });
    return fc.assert(property, { seed: 1, numRuns: 15, endOnFailure: true });
  });

  it.each([
    ["Mars/Olympus", '"Mars/Olympus"'],
    [undefined, "undefined"],
  ])("that is %s stops the run, and names the key", async (zone, shown) => {
    const { send } = await start(inZone(calendar("1mo", { timeZone: () => zone })));
    await expect(send(0)).rejects.toThrow(`the timeZone of key "ada": ${shown} is not a time zone`);
  });
});

it("early results leave .final as it is", async () => {
  const { out, job, send } = await start(
    (all) =>
      all.window(tumbling(10), { early: { count: 1 }, panes: "discarding" }).aggregate("w", { total: sum(self) }).final,
  );
  await send(1, 2);
  await job.finish();
  expect(out.values).toEqual([{ start: new Date(0), end: new Date(10), total: 3 }]);
});

it.each([
  ["tumbling", tumbling(10), { early: { every: 5 } }],
  ["much overlapping", sliding(67, 2), {}],
  ["much overlapping, early", sliding(67, 2), { early: { count: 40 }, panes: "discarding" }],
  ["session", session(2, { maxLength: 9 }), { early: { every: 5 } }],
  ["counted", counted(7, { maxLength: 50 }), {}],
  ["zoned", tumbling(10, { timeZone: () => "Asia/Tokyo" }), { early: { count: 3 } }],
])("%s windows leave no state or timer behind once they have closed", async (_name, window, options) => {
  const rows = new Map();
  const { leave } = KeyScope.prototype;
  const spy = vi.spyOn(KeyScope.prototype, "leave").mockImplementation(function () {
    leave.call(this);
    rows.set(this.keys.name, this.keys.get(this.key));
  });
  onTestFinished(() => spy.mockRestore());
  const { input, job, send } = await start(
    (all) =>
      all
        .keyBy(() => "ada")
        .window(window, { ...options, allowedLateness: 8 })
        .aggregate("w", n),
    { maxDelay: 0 },
  );
  await send(...Array.from({ length: 150 }, (_, time) => (time % 5 === 0 ? time - 12 : time)));
  expect(rows.get("w/keys")).toBeDefined();
  await job.advanceWatermark(input, 100 * HOUR);
  expect(rows.get("w/keys")).toBeUndefined();
});

const minute = tumbling("1m");
const early = { early: { every: "5s" } };
it.each([
  [() => values().window(minute, early).aggregate("w", n).aggregate("x", n), /aggregate its .final stream/],
  [() => values().window(minute, early).aggregate("w", n).window(minute).aggregate("x", n), /its .final stream/],
  [() => values().window(minute, early).aggregate("w", { timing: count() }), /"timing" is reserved/],
  [() => values().window(minute, { early: "5s" }), /like { every: "5s" } or { count: 100 }/],
  [() => values().window(minute, { early: { every: "5s", count: 1 } }), /either a duration or/],
  [() => values().window(minute, { early: { count: 0 } }), /whole number of records from 1/],
  [() => values().window(minute, { early: { every: "soon" } }), /early.every: "soon"/],
  [() => values().window(minute, { panes: "delta" }), /neither "accumulating" nor "discarding"/],
  [() => values().window(counted(5), early), /produced only once/],
  [() => values().window(counted(5)).aggregate("w", n).window(minute).aggregate("x", n), /belong to no window/],
  [() => values().window(calendar("1d", { timeZone: self })), /use keyBy first/],
  [() => counted(0.5), /not a whole number/],
  [() => session("1h", { maxLength: "1m" }), /make it at least 1h/],
])("refuses misuse %#", (build, message) => {
  expect(build).toThrow(message);
});
