import fc from "fast-check";
import { pipeline } from "millrace";
import { expect, test } from "vitest";
import { KeyCensus } from "../../src/engine/monitor/key-census.js";
import { Lateness } from "../../src/engine/monitor/lateness.js";
import { countOf, HistogramRecorder, LATENESS_BOUNDS_MS } from "../../src/vitals/histogram.js";
import { vitalsJson } from "../../src/vitals/vitals-json.js";
import { Queue } from "../connectors/kit/queue.js";
import { keepLast, servedJob } from "../rpc/served-jobs.js";
import { at, fromQueue, PATIENTLY, perMinute, running, T0 } from "./watched.js";

test("the vitals of a known job are its true figures", async () => {
  const queue = new Queue("only");
  queue.add("only", at(1, "ada"), at(2, "ada"), at(3, "bob"), at(70, "ada"), at(10, "late"));
  queue.append("only", { value: "not json" });
  const job = await running(perMinute(fromQueue(queue), { keepsRejects: true }));
  await job.received("out", 2);
  await job.received("in", 6);
  await job.received("per-minute", 5);
  const vitals = await job.probe.vitals();
  const [source, window, sink] = ["in", "per-minute", "out"].map((name) =>
    vitals.stages.find((it) => it.name === name),
  );
  expect(source).toMatchObject({ type: "custom", rejected: 1, outputWatermark: T0 + 65_000, highest: T0 + 70_000 });
  expect(source.recent).toMatchObject([{ output: "rejects", text: expect.stringContaining("not json") }]);
  expect(window).toMatchObject({ type: "window", received: 5, late: 1, inputs: [{ stage: "in", output: "main" }] });
  expect(window.hotKeys[0]).toEqual({ key: "ada", share: 0.6, shard: "main.0" });
  expect(window.recent.map(({ output, key }) => `${output} ${key}`).sort()).toEqual([
    "late late",
    "main ada",
    "main bob",
  ]);
  expect(window.recent.find(({ key }) => key === "ada").text).toContain("count: 2");
  expect(sink).toMatchObject({ type: "file", inputWatermark: window.outputWatermark });

  const [shard] = vitals.shards;
  const { partitions, lateness } = shard.stages[0].source;
  expect(partitions).toMatchObject([{ name: "only", records: 5, watermark: T0 + 65_000 }]);
  expect([lateness.counts[0], countOf(lateness), lateness.sumMs]).toEqual([4, 5, 60_000]);
  expect(countOf(shard.commitLatency)).toBe(shard.commit);
  expect(shard.inputToCommit.sumMs).toBeGreaterThan(0);
  expect(vitals.workers).toMatchObject([{ isUp: true, shards: ["main.0"], process: { pid: process.pid } }]);
  expect(JSON.parse(vitalsJson(vitals))).toEqual(vitals);
  await job.stop();
  await expect(job.probe.vitals()).rejects.toThrow("the job is stopping");
});

test("a key's state, collections and timers are shown, and everything is cut to size", async () => {
  const queue = new Queue("only");
  const key = "k".repeat(5000);
  queue.add("only", at(1, key));
  const app = pipeline("big");
  app
    .read("in", fromQueue(queue))
    .keyBy((record) => record.key)
    .process("hoard", {
      processRecord(ctx) {
        ctx.state.set({ text: "x".repeat(100_000) });
        for (let n = 0; n < 500; n++) {
          ctx.map("seen").set(n, true);
          ctx.setTimer(`t${n}`, T0 + 100_000);
          ctx.produce("y".repeat(5000));
        }
      },
      processTimer() {},
    });
  const job = await running(app);
  await job.received("hoard", 1);
  const details = await job.probe.key("hoard", key);
  expect(details).toMatchObject({ collections: [{ name: "seen", kind: "map", size: 500 }], hasMoreTimers: true });
  expect([details.collections[0].items.length, details.collections[0].items[0]]).toEqual([20, "0 => true"]);
  expect([details.timers.length, details.timers[0]]).toEqual([100, { tag: "t0", time: T0 + 100_000, domain: "event" }]);
  expect(details.state.length).toBe(8003);
  const { recent, hotKeys } = await job.stage("hoard");
  expect(recent.map((record) => [record.key.length, record.text.length])).toEqual(Array(10).fill([403, 403]));
  expect(hotKeys[0].key.length).toBe(403);
  expect(await job.probe.key("hoard", "nobody")).toMatchObject({ state: undefined, collections: [], timers: [] });
  await expect(job.probe.key("in", "a")).rejects.toMatchObject({ code: "FIX_USAGE" });
});

test("invariant 1: no record is shown before its commit is synced", async () => {
  let gate = Promise.resolve();
  const wrapStore = (store) => ({
    get: (key) => store.get(key),
    keys: (...range) => store.keys(...range),
    commit: async (changes) => {
      await gate;
      return store.commit(changes);
    },
  });
  const echo = { ...keepLast, processRecord: (ctx, { value }) => ctx.produce(value.value) };
  const job = await servedJob({ wrapStore, build: (keyed) => keyed.process("echo", echo) });
  const reading = () => job.nodes.get("main.0").group.readings()[0];
  await job.put([["a", 1]]);
  await expect.poll(() => reading().committingSinceMs, PATIENTLY).toBeUndefined();
  let release = () => {};
  gate = new Promise((resolve) => {
    release = resolve;
  });
  job.send([["b", 2]]);
  await expect.poll(() => reading().committingSinceMs, PATIENTLY).toBeDefined();
  const held = reading().stages[1];
  release();
  expect(held).toMatchObject({ received: 1, recent: [{ key: "a", text: "1" }] });
  await job.settle();
  expect(reading().stages[1].recent).toMatchObject([{ key: "a" }, { key: "b" }]);
});

test("lateness by its table is lateness by its definition", () => {
  const edges = LATENESS_BOUNDS_MS.flatMap((boundMs) => [boundMs, boundMs + 1]);
  const behind = fc.oneof(fc.constantFrom(...edges), fc.integer({ min: -100, max: 100_000 }));
  const property = fc.property(fc.array(fc.array(behind)), (batches) => {
    const [fast, plain] = [new Lateness(), new HistogramRecorder(LATENESS_BOUNDS_MS)];
    let [highest, plainHighest] = [-Infinity, -Infinity];
    for (const timestamps of batches.map((batch) => batch.map((ms) => T0 - ms))) {
      highest = fast.addBatch(timestamps, highest, T0);
      for (const timestamp of timestamps.map((ms) => Math.min(ms, T0))) {
        plainHighest = Math.max(plainHighest, timestamp);
        plain.add(plainHighest - timestamp);
      }
    }
    expect(fast.read()).toEqual(plain.read());
  });
  fc.assert(property, { seed: 9, endOnFailure: true });
});

test("a hot key is found in a regular pattern, and forgotten after two periods", () => {
  const census = new KeyCensus();
  census.beginPeriod();
  for (let n = 0; n < 500_000; n++) census.note(n % 4 === 1 ? "hot" : `key ${n % 9973}`);
  census.beginPeriod();
  const { records, keys } = census.read("stage");
  expect(keys[0][0]).toBe("hot");
  expect(keys[0][1] / records).toBeCloseTo(0.25, 1);
  expect(records / 500_000).toBeCloseTo(1, 0.7);
  census.beginPeriod();
  expect(census.read("stage")).toEqual({ stage: "stage", records: 0, keys: [] });
});
