import { expect, test } from "vitest";
import { count, pipeline, tumbling } from "../../src/index.js";
import { testJob, testSink, testSource } from "../../src/testing/index.js";

const KEYS = Array.from({ length: 40 }, (_, n) => `key-${n}`);

function counted(stream) {
  const out = testSink();
  stream.window(tumbling("10s")).aggregate("windows", { count: count() }).write("out", out);
  return () => out.values.filter(({ start }) => Number(start) === 0).reduce((sum, { count }) => sum + count, 0);
}

const once = (stream) => stream.keyBy((key) => key).dedup("once", (key) => key);
const burst = [...KEYS.map((value) => ({ value, timestamp: 1000 })), { value: "closer", timestamp: 60_000 }];

test.each([1, 2, 3])("records that wake a source are on time two shuffles on, with %i shards", async (shards) => {
  const [app, input] = [pipeline("waking"), testSource({ maxDelay: 0, idle: "30s" })];
  const total = counted(once(app.read("in", input)));
  const job = await testJob(app, { shards });
  await job.advanceClock("31s");
  await job.sendAll(input, burst);
  expect(total()).toBe(KEYS.length);
});

test("a stage behind an idle source does not hold up one that is busy", async () => {
  const app = pipeline("waking");
  const [quiet, busy] = [testSource({ maxDelay: 0, idle: "30s" }), testSource({ maxDelay: 0 })];
  const total = counted(once(app.read("quiet", quiet)).union(app.read("busy", busy).keyBy((key) => key)));
  const job = await testJob(app, { shards: 2 });
  await job.advanceClock("31s");
  await job.sendAll(busy, burst);
  expect(total()).toBe(KEYS.length);
});
