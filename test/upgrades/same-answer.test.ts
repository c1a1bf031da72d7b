import fc from "fast-check";
import { computation, count, pipeline, sum, tumbling } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { expect, test } from "vitest";

// Version n keeps every amount as `{ unit: n, size: amount * n }`, in records, partials, values, maps and lists, and
// its timers carry n too. So whatever is migrated twice, or not at all, is noticed when it is next read.

const pack = (amount, unit) => ({ unit, size: amount * unit });
function unpack(packed, unit) {
  expect(packed.unit).toBe(unit);
  return packed.size / unit;
}

/** `fuse.left` handler calls succeed. The next one stops the job, with whatever is then under way. */
function versionOf(version, names, { source, sinks, fuse }) {
  const [wrap, read] = [(amount) => pack(amount, version), (packed) => unpack(packed, version)];
  const convert = (packed, from) => wrap(unpack(packed, from));
  const burn = () => {
    if (fuse.left-- === 0) throw new Error("the fuse blew");
  };
  const migrateRecord = ({ key, amount }, from) => ({ key, amount: convert(amount, from) });
  const addTo = (ctx, amount) => ctx.state.set(wrap(read(ctx.state.get() ?? wrap(0)) + amount));
  const migrateValue = (ctx, old) => ctx.state.set(old.value && convert(old.value, old.version));
  const ledger = computation({
    ...{ version, migrateRecord, ordered: true },
    processRecord(ctx, { value, timestamp }) {
      burn();
      addTo(ctx, read(value.amount));
      ctx.map("by-time").set(timestamp, value.amount);
      ctx.list("recent").push(value.amount);
      ctx.setTimer(`report ${version}`, timestamp + 15);
    },
    processTimer(ctx, { tag, time }) {
      expect(tag).toBe(`report ${version}`);
      const [byTime, recent] = [
        Array.from(ctx.map("by-time"), ([, held]) => read(held)),
        [...ctx.list("recent")].map(read),
      ];
      ctx.produce({ key: ctx.key, time, total: read(ctx.state.get()), byTime, recent });
      ctx.list("recent").clear();
    },
    *migrate(ctx, old) {
      migrateValue(ctx, old);
      for (const [time, held] of ctx.map("by-time")) yield ctx.map("by-time").set(time, convert(held, old.version));
      const recent = ctx.list("recent");
      for (let left = recent.size; left > 0; left--) recent.push(convert(recent.shift(), old.version));
      for (const { tag, time } of ctx.timers()) {
        ctx.clearTimer(tag);
        ctx.setTimer(`report ${version}`, time);
      }
    },
  });
  const addUntilEnd = (ctx, amount) => {
    burn();
    addTo(ctx, amount);
    ctx.setTimer("end", 1e6);
  };
  const total = computation({
    ...{ version, migrateRecord, migrate: migrateValue, migratePartial: convert },
    combiner: {
      groupOf: (timestamp) => Math.floor(timestamp / 20),
      fold: (partial = wrap(0), value) => wrap(read(partial) + read(value.amount)),
      absorb: (ctx, partial) => addUntilEnd(ctx, read(partial)),
    },
    processRecord: (ctx, { value }) => addUntilEnd(ctx, read(value.amount)),
    processTimer: (ctx) => ctx.produce([ctx.key, read(ctx.state.get())]),
  });

  const app = pipeline("job");
  const named = (stage) => `${stage}${names[stage]}`;
  const input = app
    .read(named("in"), source)
    .map(({ key, amount }) => ({ key, amount: wrap(amount) }))
    .keyBy(({ key }) => key);
  const reports = input.process(named("ledger"), ledger);
  reports.write(named("out"), sinks[0]);
  input.process(named("total"), total).write("totals", sinks[1]);
  const sums = { n: count(), total: sum((report) => report.total) };
  reports
    .keyBy(({ time }) => time % 3)
    .window(tumbling(40))
    .aggregate(named("sums"), sums)
    .write("windows", sinks[2]);
  for (const [stage, last] of Object.entries(names)) {
    // Each new name sorts before the last, which must not change the order of records that are due together.
    for (let n = 9; n > last; n--) app.rename(`${stage}${n}`, `${stage}${n - 1}`);
  }
  return app;
}

const STAGES = ["in", "ledger", "total", "sums", "out"];

/** Returns what the sinks got, and what the upgrades said. */
async function play(rounds, options, upgrading) {
  const source = testSource({ maxDelay: 10, partitions: ["p", "q"] });
  const parts = { source, sinks: [testSink(), testSink(), testSink()], fuse: { left: -1 } };
  const names = Object.fromEntries(STAGES.map((stage) => [stage, 9]));
  const job = await testJob(versionOf(1, names, parts), options);
  const account = [];
  let [version, time] = [1, 100];
  for (const { records, fuse, raise, renamed } of rounds) {
    parts.fuse.left = upgrading ? fuse : -1;
    const timed = records.map(({ step, lag, partition, ...value }) => {
      time += step;
      return { value, partition, timestamp: time - lag };
    });
    await job.sendAll(source, timed).catch((error) => expect(error.message).toContain("the fuse blew"));
    parts.fuse.left = -1;
    if (!upgrading) continue;
    version += raise;
    for (const stage of renamed) names[stage]--;
    account.push(...(await job.upgrade(versionOf(version, names, parts))));
  }
  await job.finish();
  return { results: parts.sinks.map(({ values }) => values.map((value) => JSON.stringify(value)).sort()), account };
}

test("invariant 9: a job that is migrated and renamed in mid-flight gives the answer of one that never was", async () => {
  const record = fc.record({
    key: fc.constantFrom("a", "b", "c", "d", "日本", ""),
    amount: fc.integer({ min: 1, max: 99 }),
    step: fc.nat(4),
    lag: fc.nat(20),
    partition: fc.constantFrom("p", "q"),
  });
  const round = fc.record({
    records: fc.array(record, { minLength: 10, maxLength: 30 }),
    fuse: fc.integer({ min: -1, max: 25 }),
    raise: fc.nat(2),
    renamed: fc.subarray(STAGES),
  });
  const options = fc.record({
    shards: fc.integer({ min: 1, max: 3 }),
    turnRecords: fc.constantFrom(3, 10, 1000),
    cacheBytes: fc.constantFrom(3000, 1 << 20),
  });
  const accounts = [];
  await fc.assert(
    fc.asyncProperty(fc.array(round, { minLength: 1, maxLength: 4 }), options, async (rounds, options) => {
      const { results, account } = await play(rounds, options, true);
      expect(results).toEqual((await play(rounds, {}, false)).results);
      accounts.push(...account);
    }),
    { seed: 4, numRuns: 20, endOnFailure: true },
  );
  for (const stage of ["ledger", "total"]) {
    const metWaiting = accounts.filter((line) => line.startsWith(`migrate "${stage}`) && line.includes("waiting"));
    expect(metWaiting.length).toBeGreaterThan(5);
  }
});
