import { join } from "node:path";
import { computation, fileSource, pipeline, remote } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { StateCache } from "../../src/state/cache.js";
import { ShardMap } from "../../src/state/shard-map.js";
import { MemoryStore } from "../../src/testing/memory-store.js";
import { WAYS } from "../engine/scripted.js";
import { tempFolder } from "../support/temp-folder.js";

const lookUp = (ordered) =>
  computation({ ordered, processRecord: (ctx) => ctx.produce([ctx.key, ctx.broadcast("rates").get("EUR") ?? null]) });

/** Orders are keyed by their value. A change is `[key, row]`. */
async function withTable(handlers, { table: tableOptions, ...options } = {}) {
  const [orders, changes, out, letters] = [testSource(), testSource(tableOptions), testSink(), testSink()];
  const app = pipeline("test");
  const rates = app
    .read("changes", changes)
    .keyBy(([key]) => key)
    .map(([, row]) => row);
  const results = app.read("orders", orders).keyBy(String).process("stage", handlers, { broadcast: { rates } });
  results.write("out", out);
  results.deadLetters.map(({ error }) => error).write("letters", letters);
  const job = await testJob(app, options);
  return {
    job,
    orders,
    changes,
    out,
    letters,
    order: (key, time = 0) => job.send(orders, key, time),
    change: (key, row, time = 0, partition = undefined) => job.send(changes, [key, row], time, { partition }),
  };
}

describe.each(WAYS)("%s", (_, way) => {
  test("an ordered computation sees the table as of each record, changes of that instant included", async () => {
    const { job, out, order, change } = await withTable(lookUp(true), way);
    for (const [key, time] of Object.entries({ e: 30, a: 9, b: 10, c: 19, d: 20 })) await order(key, time);
    await change("EUR", null, 30);
    await change("EUR", 2, 20);
    await change("EUR", 1, 10);
    await job.finish();
    expect(Object.fromEntries(out.values)).toEqual({ a: null, b: 1, c: 1, d: 2, e: null });
  });

  test("an unordered one sees each change as it comes, on every shard, and never an older one", async () => {
    const { out, order, change } = await withTable(lookUp(false), way);
    const seenByAll = async () => {
      for (const key of "abcdef") await order(key);
      return [...new Set(out.take().map(([, rate]) => rate))];
    };
    await change("EUR", 2, 20);
    expect(await seenByAll()).toEqual([2]);
    await change("EUR", 1, 10);
    expect(await seenByAll()).toEqual([2]);
    await change("EUR", undefined, 40);
    await change("EUR", 3, 30);
    expect(await seenByAll()).toEqual([null]);
    await change("EUR", 4, 40);
    expect(await seenByAll()).toEqual([4]);
  });

  test("rows from a file with no times have always been there, and changes go on top of them", async () => {
    const folder = tempFolder({ "rates.ndjson": '{"code":"EUR","rate":0}\n{"code":"EUR","rate":1}\n' });
    const [orders, updates, out] = [testSource({ maxDelay: 0 }), testSource(), testSink()];
    const app = pipeline("test");
    const rows = app.read("file", fileSource(join(folder, "rates.ndjson"))).union(app.read("updates", updates));
    const rates = rows.keyBy(({ code }) => code).map(({ rate }) => rate);
    app.read("orders", orders).keyBy(String).process("stage", lookUp(true), { broadcast: { rates } }).write("out", out);
    const job = await testJob(app, way);
    await job.send(updates, { code: "EUR", rate: 2 }, 10);
    await job.send(orders, "a", -1e12);
    await job.send(orders, "b", 10);
    await job.finish();
    expect(Object.fromEntries(out.values)).toEqual({ a: 1, b: 2 });
  });
});

test("a change that is behind takes effect when it is due", async () => {
  const { job, out, order, change } = await withTable(lookUp(true), { table: { maxDelay: 0 } });
  await change("USD", 1, 20);
  await change("EUR", 1, 5);
  await order("a", 19);
  await order("b", 20);
  await job.finish();
  expect(Object.fromEntries(out.values)).toEqual({ a: null, b: 1 });
});

test("a silent table holds ordered records back until it is idle", async () => {
  const { job, orders, out, order, change } = await withTable(lookUp(true), { table: { maxDelay: 0, idle: "1m" } });
  await change("EUR", 1, 10);
  await order("a", 20);
  await job.advanceWatermark(orders, 30);
  expect(out.values).toEqual([]);
  await job.advanceClock("1m");
  expect(out.values).toEqual([["a", 1]]);
});

test("a table has a size, ranges in the order of its keys, and rows that cannot be changed", async () => {
  const { out, order, change } = await withTable({
    processRecord(ctx) {
      const rates = ctx.broadcast("rates");
      rates.get(10).n++;
      for (const [, row] of rates) row.n++;
      const keys = (range) => Array.from(rates.entries(range), ([key]) => key);
      const found = [rates.has(""), rates.has("constructor"), rates.get(10n), "set" in rates];
      ctx.produce([rates.size, keys(), keys({ from: "10", to: "__proto__" }), found]);
    },
  });
  for (const key of ["__proto__", 9, 10, ""]) await change(key, { n: 0 });
  await order("a");
  expect(out.values).toEqual([[4, ["", "10", "9", "__proto__"], ["10", "9"], [true, false, { n: 0 }, false]]]);
});

test("falsy rows are rows, and two tables from one stream stay apart", async () => {
  const [input, out] = [testSource(), testSink()];
  const app = pipeline("test");
  const byName = app.read("in", input).keyBy(String);
  const both = { ordered: true, processRecord: (ctx) => ctx.produce([...ctx.broadcast("a/b"), ...ctx.broadcast("a")]) };
  byName
    .process("stage", both, { broadcast: { "a/b": byName.map(() => 0), a: byName.map(() => "") } })
    .write("out", out);
  const job = await testJob(app, { shards: 2 });
  await job.send(input, "x", 0);
  await job.finish();
  expect(out.values).toEqual([
    [
      ["x", 0],
      ["x", ""],
    ],
  ]);
});

test("a table that is larger than the cache is whole after a restart", async () => {
  const summing = {
    processRecord(ctx) {
      const rates = ctx.broadcast("rates");
      ctx.produce([rates.size, [...rates].reduce((sum, [, { n }]) => sum + n, 0), rates.get(2999), rates.get(2998)]);
    },
  };
  const { job, changes, out, order } = await withTable(summing, { cacheBytes: 50_000, turnRecords: 500, shards: 2 });
  const numbers = Array.from({ length: 3000 }, (_, n) => n);
  await job.sendAll(
    changes,
    numbers.map((n) => ({ value: [n, { n }], timestamp: 0 })),
  );
  await job.sendAll(
    changes,
    numbers.filter((n) => n % 2 === 0).map((n) => ({ value: [n, null], timestamp: 1 })),
  );
  await job.restart();
  for (const key of "abc") await order(key);
  expect(out.values).toEqual(Array(3).fill([1500, 1500 ** 2, { n: 2999 }, undefined]));
});

test("invariant 8: reading all of a table in one turn writes nothing, and keeps to the cache's budget", async () => {
  const store = new MemoryStore();
  const budgetBytes = 100_000;
  const filling = new StateCache(store, { first: 0, next: 0 }, budgetBytes);
  const written = new ShardMap(filling, "table");
  for (let n = 0; n < 5000; n++) written.set(String(n), { text: "x".repeat(200) });
  const changes = [];
  const span = filling.seal(1, changes);
  await store.commit(changes);

  const cache = new StateCache(store, span, budgetBytes);
  const map = new ShardMap(cache, "table");
  let rows = 0;
  for (let key = map.nearest("", ">="); key; key = map.nearest(key, ">")) if (map.get(key).text) rows++;
  expect([rows, cache.hasChanges]).toEqual([5000, false]);
  expect(cache.heapBytes).toBeLessThan(budgetBytes);
});

test("a table that was not given, a key that is none, and a table kept past its handler are errors", async () => {
  let kept: { size: number };
  const { letters, order } = await withTable({
    processRecord(ctx) {
      kept = ctx.broadcast(ctx.key);
      kept.get(undefined);
    },
  });
  await order("other");
  await order("rates");
  expect(letters.values).toEqual([
    expect.stringContaining("there is no broadcast table 'other'"),
    "a broadcast table's key must be a string or a number, not undefined",
  ]);
  expect(() => kept.size).toThrow("after its handler returned");
});

test("what is not a keyed stream of this pipeline is refused, and so is a remote computation", () => {
  const input = pipeline("test").read("in", testSource());
  const rates = input.keyBy(String);
  const foreign = pipeline("other").read("in", testSource()).keyBy(String);
  const given =
    (broadcast, handlers = lookUp(true)) =>
    () =>
      input.process("stage", handlers, { broadcast });
  for (const wrong of [rates, [rates], null, { rates: new Map() }, { rates: foreign }]) {
    expect(given(wrong)).toThrow("broadcast takes streams of the same pipeline by name");
  }
  expect(given({ rates: input })).toThrow('the broadcast table "rates" is not keyed');
  expect(given({ rates }, remote("127.0.0.1:1"))).toThrow("a remote computation cannot read a broadcast table");
});
