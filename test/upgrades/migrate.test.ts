import { computation, pipeline } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { expect, test } from "vitest";

/** A job with one computation, "c". Its values are `[key, payload]`. */
async function started(handlers, options = {}) {
  const [source, sink] = [testSource(), testSink()];
  const appOf = (code) => {
    const app = pipeline("job");
    app
      .read("in", source)
      .keyBy(([key]) => key)
      .process("c", computation(code))
      .write("out", sink);
    return app;
  };
  const job = await testJob(appOf(handlers), { shards: 2, now: 0, ...options });
  return {
    job,
    sink,
    send: (key, payload, timestamp = 0) => job.send(source, [key, payload], timestamp),
    sendAll: (keys) =>
      job.sendAll(
        source,
        keys.map((key) => ({ value: [key], timestamp: 0 })),
      ),
    advance: (time) => job.advanceWatermark(source, time),
    upgrade: (code) => job.upgrade(appOf(code)),
  };
}

const counter = {
  processRecord(ctx) {
    ctx.state.set((ctx.state.get() ?? 0) + 1);
    ctx.produce(ctx.state.get());
  },
};
const shower = { processRecord: (ctx) => ctx.produce(ctx.state.get()) };
const timesTen = (ctx, old) => ctx.state.set(old.value * 10);
const KEYS = Array.from({ length: 1200 }, (_, n) => `k${n}`);

test("an edited handler goes on with the state as it is", async () => {
  const { send, upgrade, sink } = await started(counter);
  await send("a");
  expect(await upgrade({ processRecord: (ctx) => ctx.produce(`had ${ctx.state.get()}`) })).toEqual([]);
  await send("a");
  expect(sink.values).toEqual([1, "had 1"]);
});

test("migrate reaches a key's value, maps, lists and timers, and keys that have only one of them", async () => {
  const { send, advance, upgrade, sink } = await started({
    processRecord(ctx, { value: [, parts] }) {
      if (parts.includes("v")) ctx.state.set(1);
      if (parts.includes("m")) ctx.map("old").set("x", 2);
      if (parts.includes("l")) ctx.list("items").push(3);
      if (parts.includes("t")) ctx.setTimer("old", 100);
    },
  });
  for (const parts of ["vmlt", "v", "m", "l", "t"]) await send(parts, parts);
  const account = await upgrade({
    version: 3,
    migrate(ctx, old) {
      ctx.state.set({ from: old.version, was: old.value });
      for (const [key, value] of ctx.map("old")) ctx.map("new").set(key, -value);
      ctx.map("old").clear();
      const items = ctx.list("items");
      for (let left = items.size; left > 0; left--) items.push(-items.shift());
      for (const { tag, time } of ctx.timers()) {
        ctx.clearTimer(tag);
        ctx.setTimer("moved", time + 50);
      }
    },
    processRecord: (ctx) =>
      ctx.produce([ctx.state.get(), ctx.map("old").size, [...ctx.map("new")], [...ctx.list("items")]]),
    processTimer: (ctx, timer) => ctx.produce(`${ctx.key} ${timer.tag} ${timer.time}`),
  });
  expect(account).toEqual(['migrate "c" from version 1 to 3: 5 keys']);
  for (const key of ["vmlt", "m", "t"]) await send(key);
  await advance(149);
  expect(sink.take()).toEqual([
    [{ from: 1, was: 1 }, 0, [["x", -2]], [-3]],
    [{ from: 1 }, 0, [["x", -2]], []],
    [{ from: 1 }, 0, [], []],
  ]);
  await advance(150);
  expect(sink.take().sort()).toEqual(["t moved 150", "vmlt moved 150"]);
});

test("each key is migrated once, in a cache that holds few of them, and not again at a restart", async () => {
  const { job, sendAll, upgrade, sink } = await started(counter, { cacheBytes: 200_000 });
  await sendAll(KEYS);
  sink.take();
  const second = { ...shower, version: 2, migrate: timesTen };
  await upgrade(second);
  await job.restart();
  await upgrade(second);
  await sendAll(KEYS);
  expect(sink.take()).toEqual(KEYS.map(() => 10));
});

test("a generator migrates a key that is larger than the cache", async () => {
  const fill = (ctx) => {
    for (let n = 0; n < 3000; n++) ctx.map("big").set(n, { n });
  };
  const { send, upgrade, sink } = await started({ processRecord: fill }, { cacheBytes: 40_000 });
  await send("a");
  await upgrade({
    version: 2,
    *migrate(ctx) {
      for (const [key, { n }] of ctx.map("big")) yield ctx.map("big").set(key, n + 1);
    },
    processRecord: (ctx) => ctx.produce([...ctx.map("big")]),
  });
  await send("a");
  expect(sink.values).toEqual([Array.from({ length: 3000 }, (_, n) => [n, n + 1])]);
});

test("a migrate that throws leaves every key to the old code, or to a corrected one", async () => {
  const { send, sendAll, upgrade, sink } = await started(counter, { cacheBytes: 200_000 });
  await sendAll(KEYS);
  let calls = 0;
  const migrate = (ctx) => {
    if (++calls === KEYS.length) throw new Error("no such field");
    ctx.state.set("wrong");
  };
  await expect(upgrade({ ...shower, version: 2, migrate })).rejects.toMatchObject({
    code: "FIX_HANDLER",
    message: expect.stringMatching(/^migrate of "c" failed on key "k\d+", state of version 1: no such field/),
  });
  sink.take();
  await send("k0");
  await upgrade({ ...shower, version: 2, migrate: timesTen });
  await sendAll(KEYS);
  expect(sink.take().sort()).toEqual([...KEYS.slice(1).map(() => 10), 2, 20]);
});

test.each([
  [/has version 2 and its code version 1\. To go back, use version 3/, { migrate: timesTen }],
  [/has version 2 and its code version 3\. Add migrate/, { version: 3 }],
  [/Add migratePartial/, { version: 3, migrate: timesTen, combiner: {} }],
  [/the version of "c" is 2\.5; it must be a whole number/, { version: 2.5 }],
  [/the version of "c" is '3'/, { version: "3" }],
  [/returned a value.*ctx\.state\.set/, { version: 3, migrate: (_, old) => ({ total: old.value }) }],
  [/returned a promise/, { version: 3, migrate: async () => {} }],
  [/migrate of "c" failed on key "a".*function/, { version: 3, migrate: (ctx) => ctx.state.set({ f() {} }) }],
  [/migrateRecord of "c" failed on key "b".*must return/, { version: 3, migrate() {}, migrateRecord() {} }],
])("is refused, and the old job goes on: %s", async (problem, change) => {
  const { send, advance, upgrade, sink } = await started({ ...counter, ordered: true, version: 2 });
  await send("a");
  await send("b", undefined, 50);
  await advance(10);
  await expect(upgrade({ ...counter, ...change })).rejects.toThrow(problem);
  await send("a", undefined, 60);
  await advance(100);
  expect(sink.values.toSorted()).toEqual([1, 1, 2]);
});

test.each([
  [{ migrateRecord: ([key, n], from) => [key, `${n} of v${from}`] }, "also migrated", ["2 of v1", "3 of v1"]],
  [{}, "left as the old code sent them, since there is no migrateRecord", [2, 3]],
])("records that wait are accounted for, and those that have run are left alone", async (change, fate, values) => {
  const echo = { ordered: true, processRecord: (ctx, { value }) => ctx.produce(value[1]) };
  const { job, send, advance, upgrade, sink } = await started(echo);
  for (const n of [1, 2, 3]) await send("a", n, n * 10);
  await advance(15);
  expect(await upgrade({ ...echo, version: 2, migrate() {}, ...change })).toEqual([
    `migrate "c" from version 1 to 2: 0 keys; 2 waiting records ${fate}`,
  ]);
  await job.finish();
  expect(sink.values).toEqual([1, ...values]);
});

test("what is rewritten keeps its expiry, and what is new lives from the watermark", async () => {
  const first = (ctx) => {
    ctx.state.set(1);
    ctx.map("m", { ttl: 100 }).set("old", 1);
  };
  const { send, advance, upgrade, sink } = await started({ ttl: 100, processRecord: first });
  await send("a");
  await advance(60);
  await upgrade({
    ttl: 100,
    version: 2,
    migrate(ctx, old) {
      timesTen(ctx, old);
      ctx.map("m").set("old", ctx.timers().length);
      ctx.map("m", { ttl: 100 }).set("new", 2);
    },
    processRecord: (ctx) => ctx.produce([ctx.state.get(), Object.fromEntries(ctx.map("m"))]),
  });
  for (const time of [99, 100, 159, 160]) {
    await advance(time);
    await send("a", undefined, time);
  }
  expect(sink.values).toEqual([
    [10, { old: 0, new: 2 }],
    [undefined, { new: 2 }],
    [undefined, { new: 2 }],
    [undefined, {}],
  ]);
});

test("invariant 5: a timer that migrate sets in the past fires at once, and takes no watermark back", async () => {
  const { send, advance, upgrade, sink } = await started(counter);
  await send("a");
  await advance(500);
  await upgrade({
    ...counter,
    version: 2,
    migrate: (ctx) => ctx.setTimer("past", 5),
    processTimer: (ctx, timer) => ctx.produce([timer.time, ctx.watermark]),
  });
  expect(sink.values).toEqual([1, [5, 500]]);
});
