import fc from "fast-check";
import { calendar, count, distinct, min, pipeline, session, sliding, sum, tumbling } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { describe, expect, it } from "vitest";
import * as model from "../model/batch-model.js";
import { workloads } from "../model/workload.js";

const HOUR = 3_600_000;
const RUNS = Number(process.env.MILLRACE_PROPERTY_RUNS ?? 20);
const AROUND_EPOCH = { startMs: -40, tickMs: 1 };
const from = (date, tickHours) => ({ startMs: Date.parse(date), tickMs: tickHours * HOUR });

const columns = {
  count: count(),
  total: sum((event) => event.cents / 100),
  least: min((event) => event.cents),
  ids: distinct((event) => event.id),
};

const conditions = fc.record({
  shards: fc.integer({ min: 1, max: 3 }),
  turnRecords: fc.constantFrom(1, 3, 1000),
  cacheBytes: fc.constantFrom(1, 1 << 20),
  restartAfterEveryCommit: fc.constantFrom(false, false, false, true),
  sendAtOnce: fc.constantFrom(1, 7, 100),
  restartEvery: fc.constantFrom(2, 1000),
});

/** Runs the streams that `build` returns, and gives each one's values. */
async function run(workload, { sendAtOnce, restartEvery, ...options }, build) {
  const app = pipeline("model");
  const input = testSource({ maxDelay: workload.maxDelayMs, partitions: workload.partitions });
  const sinks = {};
  for (const [name, stream] of Object.entries(build(app.read("events", input).keyBy((event) => event.key)))) {
    sinks[name] = testSink();
    stream.write(`${name}-sink`, sinks[name]);
  }
  const job = await testJob(app, options);
  for (let sends = 0; sends * sendAtOnce < workload.arrivals.length; sends++) {
    await job.sendAll(input, workload.arrivals.slice(sends * sendAtOnce, (sends + 1) * sendAtOnce));
    if (sends % restartEvery === 1) await job.restart();
  }
  const { stages } = await job.finish();
  for (const stage of Object.values(stages)) expect(stage.droppedTimers).toBe(0);
  return Object.fromEntries(Object.entries(sinks).map(([name, sink]) => [name, sink.values]));
}

function expectSameSets(actual, expected) {
  const sorted = (values) => values.map((value) => JSON.stringify(value)).sort();
  for (const name of Object.keys(actual)) expect(sorted(actual[name]), name).toEqual(sorted(expected[name]));
}

const outputsOf = (results) => ({ results, final: results.final, late: results.late });
const check = (...property) => fc.assert(fc.asyncProperty(...property), { seed: 2, numRuns: RUNS });
const local = (timeZone) => ({ timeZone });

describe("same input, same answer", () => {
  const [berlin, havana, apia] = ["Europe/Berlin", "America/Havana", "Pacific/Apia"];
  it.each([
    ["tumbling", tumbling(10), model.epochWindows(10), AROUND_EPOCH],
    ["sliding", sliding(12, 3), model.epochWindows(12, 3), AROUND_EPOCH],
    ["unevenly sliding", sliding(17, 7), model.epochWindows(17, 7), AROUND_EPOCH],
    ["session", session(6), { gapMs: 6 }, AROUND_EPOCH],
    ["local hour", tumbling("1h", local(berlin)), model.epochWindows(HOUR), from("2025-10-25T18:00Z", 0.25)],
    ["local day", calendar("1d", local(havana)), model.calendarWindows("days", 1, havana), from("2025-10-31", 1)],
    ["skipped day", sliding("3d", "1d", local(apia)), model.calendarWindows("days", 3, apia), from("2011-12-22", 5)],
    ["local week", calendar("1w", local(berlin)), model.calendarWindows("weeks", 1, berlin), from("2025-03-10", 23)],
    ["sliding month", sliding("3mo", "1mo"), model.calendarWindows("months", 3, "UTC"), from("1969-06-01", 144)],
  ])("%s windows match the batch model", async (name, window, rule, shape) => {
    const seen = { late: 0, revision: 0, retract: 0 };
    await check(workloads(shape), conditions, fc.constantFrom(0, 4, 30), async (workload, condition, ticks) => {
      const allowedLateness = ticks * shape.tickMs;
      const expected = model.windows(model.inDueOrder(workload), rule, allowedLateness);
      const build = (events) => outputsOf(events.window(window, { allowedLateness }).aggregate("windows", columns));
      expectSameSets(await run(workload, condition, build), expected);
      seen.late += expected.late.length;
      for (const row of expected.results) for (const flag of ["revision", "retract"]) if (row[flag]) seen[flag]++;
    });
    expect([seen.late > 0, seen.revision > 0, seen.retract > 0]).toEqual([true, true, name === "session"]);
  });

  it("of two copies, the one that is due first counts", () =>
    check(workloads({ ...AROUND_EPOCH, copies: true }), conditions, async (workload, condition) => {
      const records = model.inDueOrder(workload);
      const firsts = model.firstOfEachId(records);
      const duplicates = records.filter((record) => !firsts.includes(record)).map((record) => record.value);
      const actual = await run(workload, condition, (events) => {
        const once = events.dedup("once", (event) => event.id);
        const results = once.window(tumbling(10), { allowedLateness: 4 }).aggregate("windows", columns);
        return { final: results.final, late: results.late, duplicates: once.duplicates };
      });
      expectSameSets(actual, { ...model.windows(firsts, model.epochWindows(10), 4), duplicates });
    }));

  it("running totals, and totals of totals, match the batch model", () =>
    check(workloads(AROUND_EPOCH), conditions, async (workload, condition) => {
      const expected = model.totals(model.inDueOrder(workload));
      const actual = await run(workload, condition, (events) => {
        const totals = events.aggregate("totals", columns);
        return { totals, final: totals.final, keys: totals.keyBy(() => "all").aggregate("keys", { n: count() }) };
      });
      const keys = expected.length > 0 ? [{ key: "all", n: expected.length }] : [];
      expectSameSets(actual, { totals: expected, final: expected, keys });
    }));

  it.each([0, 25])("final results are never late for a window downstream (lateness %i)", (allowedLateness) =>
    check(workloads(AROUND_EPOCH), conditions, async (workload, condition) => {
      const { late } = model.windows(model.inDueOrder(workload), model.epochWindows(5), allowedLateness);
      const counted = model.inDueOrder({ ...workload, maxDelayMs: undefined }).filter((r) => !late.includes(r.value));
      const { final } = model.windows(counted, model.epochWindows(20), 0);
      const actual = await run(workload, condition, (events) => {
        const short = events.window(tumbling(5), { allowedLateness }).aggregate("short", columns);
        const long = short.final.window(tumbling(20)).aggregate("long", { total: sum((row) => row.total) });
        return { long, late: long.late };
      });
      expectSameSets(actual, {
        long: final.map(({ key, start, end, total }) => ({ key, start, end, total })),
        late: [],
      });
    }),
  );
});
