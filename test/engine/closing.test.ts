import fc from "fast-check";
import { computation, pipeline } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { expect, test } from "vitest";
import { workloads } from "../model/workload.js";

const SIZE = 10;
const groupOf = (timestamp) => Math.floor(timestamp / SIZE);
const timerOf = (group) => ({ tag: String(group), time: (group + 1) * SIZE });

/** Totals by tens of milliseconds. `calls` counts which way they went. */
function totals(shortcut, calls) {
  const produce = (ctx, cents, group) => ctx.produce({ key: ctx.key, group, cents });
  const store = (ctx, cents, group) => {
    calls.stored++;
    ctx.map("open").set(group, (ctx.map("open").get(group) ?? 0) + cents);
    ctx.setTimer(timerOf(group).tag, timerOf(group).time);
  };
  const closing = {
    timerOf,
    merge: (cents, other) => cents + other,
    close(ctx, cents, group) {
      calls.closed++;
      produce(ctx, cents, group);
    },
  };
  return computation({
    combiner: { groupOf, fold: (cents = 0, event) => cents + event.cents, absorb: store, ...(shortcut && { closing }) },
    processRecord(ctx, { value, timestamp, due }) {
      if (due < timerOf(groupOf(timestamp)).time) store(ctx, value.cents, groupOf(timestamp));
    },
    processTimer(ctx, { tag }) {
      produce(ctx, ctx.map("open").get(Number(tag)), Number(tag));
      ctx.map("open").delete(Number(tag));
    },
  });
}

/** Puts all results in one line, so that a difference in their times or origins shows as one in their order. */
const inLine = computation({
  ordered: true,
  processRecord: (ctx, { value, timestamp, due }) => ctx.produce({ ...value, timestamp, due }),
});

async function run({ arrivals, partitions, maxDelayMs }, { sendAtOnce, ...options }, handlers) {
  const app = pipeline("closing");
  const [input, out] = [testSource({ maxDelay: maxDelayMs, partitions }), testSink()];
  const byKey = app.read("in", input).keyBy((event) => event.key);
  byKey
    .process("totals", handlers)
    .keyBy(() => "all")
    .process("line", inLine)
    .write("out", out);
  const job = await testJob(app, options);
  for (let at = 0; at < arrivals.length; at += sendAtOnce)
    await job.sendAll(input, arrivals.slice(at, at + sendAtOnce));
  const { stages } = await job.finish();
  return { values: out.values, received: stages.totals.received };
}

test("closing a group gives the results, times and order of storing it and firing its timers", async () => {
  const calls = { stored: 0, closed: 0 };
  const conditions = fc.record({
    shards: fc.integer({ min: 1, max: 3 }),
    turnRecords: fc.constantFrom(1, 8, 1000),
    cacheBytes: fc.constantFrom(1, 1 << 20),
    restartAfterEveryCommit: fc.boolean(),
    sendAtOnce: fc.constantFrom(5, 100),
  });
  const property = fc.asyncProperty(workloads({ startMs: -40, tickMs: 1 }), conditions, async (workload, options) => {
    const plain = await run(workload, { sendAtOnce: 100 }, totals(false, { stored: 0 }));
    expect(await run(workload, options, totals(true, calls))).toEqual(plain);
  });
  await fc.assert(property, { seed: 1, numRuns: 80, endOnFailure: true });
  expect(calls.closed).toBeGreaterThan(100);
  expect(calls.stored).toBeGreaterThan(100);
});

test("a group that opens and closes within one turn is never stored", async () => {
  const calls = { stored: 0, closed: 0 };
  const arrivals = [1, 2, 11, 25].map((timestamp) => ({ value: { key: "a", cents: 1 }, timestamp }));
  const { values } = await run({ arrivals, maxDelayMs: 0 }, { sendAtOnce: 100 }, totals(true, calls));
  expect(values.map(({ cents }) => cents)).toEqual([2, 1, 1]);
  expect(calls).toEqual({ closed: 2, stored: 1 });
});
