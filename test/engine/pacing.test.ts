import { describe, expect, onTestFinished, test } from "vitest";
import { DEFAULT_LIMITS } from "../../src/engine/host.js";
import { planLayout, shardsOf } from "../../src/engine/layout.js";
import { LocalNetwork } from "../../src/engine/local-network.js";
import { PATIENCE_MS } from "../../src/engine/pace-link.js";
import { count, pipeline, tumbling } from "../../src/index.js";
import { ShardGroup } from "../../src/runtime/host/shard-group.js";
import { testJob, testSink, testSource } from "../../src/testing/index.js";
import { ManualClock } from "../../src/testing/manual-clock.js";
import { MemoryStore } from "../../src/testing/memory-store.js";

const TURN = 100;
const BATCH = 10;
const RECORDS = 1000;

/** One partition whose record n has the time n. It gives `available` records, and then answers with `afterwards`. */
function partitionSource(options = {}) {
  const { maxDelayMs, idleMs, pushed } = { maxDelayMs: 0, ...options };
  const source = {
    read: 0,
    available: RECORDS,
    afterwards: "empty",
    ...options,
    settings: {},
    finite: true,
    pushed,
    timing: { eventTime: true, maxDelayMs, maxAheadMs: Number.POSITIVE_INFINITY, idleMs },
    async open({ share }) {
      const names = share.index === 0 ? ["0"] : [];
      return { partitions: () => names, sole: true, live: false, poll, close: async () => {} };
    },
  };
  function poll() {
    if (source.read >= source.available) return source.afterwards;
    const values = Array.from({ length: BATCH }, () => source.read++);
    return { values, timestamps: values, sizeBytes: 0, position: source.read };
  }
  return source;
}

const windowsOf = (stream, name) => stream.window(tumbling(10)).aggregate(name, { n: count() });
const meeting = (fast, slow) => windowsOf(fast.union(slow), "windows").write("out", testSink());

/** Starts with the slow source alone, and gives the fast one its records once every shard has heard of that. */
async function race({ isolate }, slowOptions, { fastOptions, shape = meeting, limits } = {}) {
  const slow = partitionSource({ available: 200, afterwards: "loading", ...slowOptions });
  const fast = partitionSource({ ...fastOptions, available: 0 });
  const app = pipeline("race");
  shape(app.read("fast", fast), app.read("slow", slow));
  const topology = app.topology();
  const layout = planLayout(topology, { shards: 1, isolate });
  const clock = new ManualClock(1e12);
  const shared = { topology, layout, clock, network: new LocalNetwork(), identity: { job: "race", graph: "" } };
  const groups = new Map();
  for (const name of shardsOf(layout)) {
    const plan = {
      ...shared,
      name,
      store: new MemoryStore(),
      limits: { ...DEFAULT_LIMITS, turnUnits: TURN, ...limits },
    };
    const group = new ShardGroup([plan], () => {});
    await group.openSources();
    await group.openSinks(true);
    group.run().catch(() => {});
    groups.set(name, group);
    onTestFinished(() => group.close());
  }
  /** A shard that waits for another never settles, so this lets the event loop turn more often than any test needs. */
  const run = async (woken = [...groups.keys()]) => {
    for (const name of woken) groups.get(name).wake();
    for (let pass = 0; pass < 400; pass++) await new Promise(setImmediate);
    return fast.read;
  };
  await run();
  fast.available = RECORDS;
  const slowShard = layout.get("slow")[0];
  return { fast, slow, clock, groups, run, runSlow: () => run([slowShard]), slowGroup: groups.get(slowShard) };
}

describe.each([
  ["on one shard", { isolate: false }],
  ["on different shards", { isolate: true }],
])("of two sources %s", (_, placement) => {
  test("the fast one stays a turn ahead of the slow one, and follows it without being woken", async () => {
    const { slow, run, runSlow } = await race(placement);
    expect(await run()).toBe(200 + TURN);
    slow.available = 500;
    expect(await runSlow()).toBe(500 + TURN);
  });

  test.each(["empty", "ended"])("the fast one goes on when the slow one is %s", async (status) => {
    const { slow, run, runSlow } = await race(placement);
    expect(await run()).toBe(200 + TURN);
    slow.afterwards = status;
    expect(await runSlow()).toBe(RECORDS);
  });

  test("neither waits if they do not meet in a stage", async () => {
    const shape = (fast, slow) => windowsOf(fast, "a").union(windowsOf(slow, "b")).write("out", testSink());
    expect(await (await race(placement, {}, { shape })).run()).toBe(RECORDS);
  });

  test("one with no maxDelay is not waited for, and does not wait", async () => {
    expect(await (await race(placement, { maxDelayMs: undefined })).run()).toBe(RECORDS);
    expect(await (await race(placement, {}, { fastOptions: { maxDelayMs: undefined } })).run()).toBe(RECORDS);
  });

  test("one whose senders wait for an answer is never held back", async () => {
    expect(await (await race(placement, {}, { fastOptions: { pushed: true } })).run()).toBe(RECORDS);
  });

  test("one whose output is full is not waited for", async () => {
    let unstick = (): void => {};
    const written = new Promise((resolve) => {
      unstick = resolve;
    });
    const open = async (context) => Object.assign(await testSink().open(context), { write: () => written });
    const stuck = { settings: {}, open };
    const shape = (fast, slow) => {
      meeting(fast, slow);
      slow.write("stuck", stuck, placement.isolate ? { node: "slow" } : undefined);
    };
    const { slow, run } = await race(placement, {}, { shape, limits: { outboxBytes: 1 } });
    onTestFinished(unstick);
    expect(await run()).toBe(RECORDS);
    expect(slow.read).toBeLessThan(200);
  });

  test("one that is held back does not become idle", async () => {
    const options = { fastOptions: { idleMs: 1000 } };
    const { fast, slow, clock, run, runSlow, groups } = await race(placement, { afterwards: "empty" }, options);
    expect(await run()).toBe(RECORDS);
    slow.afterwards = "loading";
    await runSlow();
    fast.available += BATCH;
    clock.advance(2000);
    expect(await run()).toBe(RECORDS);
    const stages = [...groups.values()].flatMap((group) => group.status()[0].stages);
    expect(stages.find(({ name }) => name === "fast").output).toMatchObject({ idle: false, watermark: RECORDS - 1 });
  });
});

describe("a source on another shard is no longer waited for", () => {
  test("once its link has closed", async () => {
    const { run, slowGroup } = await race({ isolate: true });
    expect(await run()).toBe(200 + TURN);
    await slowGroup.close();
    expect(await run([])).toBe(RECORDS);
  });

  test("once it has read nothing for a while", async () => {
    const { run, clock } = await race({ isolate: true });
    expect(await run()).toBe(200 + TURN);
    clock.advance(PATIENCE_MS);
    expect(await run([])).toBe(RECORDS);
  });
});

test("in the test driver, a sparse partition on one shard waits for a dense one on another", async () => {
  const source = testSource({ maxDelay: 0, partitions: ["dense", "sparse"] });
  const seen = { dense: [], sparse: [] };
  let mostAhead = 0;
  const app = pipeline("test");
  const watched = app.read("in", source).map(({ partition, timestamp }) => {
    seen[partition].push(timestamp);
    if (seen.dense.length < 10_000)
      mostAhead = Math.max(mostAhead, seen.sparse.filter((time) => time > seen.dense.at(-1)).length);
    return timestamp;
  });
  const out = testSink();
  watched.window(tumbling("1h")).aggregate("windows", { n: count() }).write("out", out);
  const job = await testJob(app, { shards: 2, turnRecords: 50 });
  const recordsOf = (partition, length, stepMs) =>
    Array.from({ length }, (_, n) => ({
      partition,
      timestamp: n * stepMs,
      value: { partition, timestamp: n * stepMs },
    }));
  await job.sendAll(source, [...recordsOf("dense", 10_000, 1), ...recordsOf("sparse", 1000, 10)]);
  expect(seen.sparse).toHaveLength(1000);
  expect(mostAhead).toBeLessThanOrEqual(150);
  await job.finish();
  expect(out.values).toMatchObject([{ n: 11_000 }]);
});
