import { count, customSource, grpcSource, pipeline, remote, transactionalSink } from "millrace";
import { connect } from "millrace/client";
import { expect, onTestFinished, test } from "vitest";
import { freeAddresses } from "../../scripts/faults/processes.js";
import { metricsText } from "../../src/console/metrics.js";
import { askWhy } from "../../src/rpc/status/client.js";
import { runNode } from "../../src/runtime/run-node.js";
import { explain } from "../../src/vitals/explain.js";
import { Queue } from "../connectors/kit/queue.js";
import { calling } from "../rpc/servers.js";
import { at, fromQueue, later, PATIENTLY, perMinute, running, T0, watched } from "./watched.js";

test("a silent partition is named, and the record that is asked for releases the window", async () => {
  const queue = new Queue("busy", "quiet");
  queue.add("busy", at(20), at(200));
  queue.add("quiet", at(30));
  const job = await running(perMinute(fromQueue(queue)));
  await job.received("per-minute", 3);
  const [cause] = await job.why(["partition-silent"]);
  expect(cause).toMatchObject({ isStall: true, stage: "in", partition: "quiet", path: ["out", "per-minute", "in"] });
  expect(cause.problem).toContain("holds the watermark at 2026-01-01T00:00:25.000Z");
  expect(cause.remedy).toContain(
    '"per-minute", at 2026-01-01T00:01:00.000Z, needs a record of 2026-01-01T00:01:05.000Z',
  );

  queue.add("quiet", { key: "ada", ts: T0 + 64_999 });
  await job.received("per-minute", 4);
  expect((await job.stage("per-minute")).produced.main).toBe(0);
  queue.add("quiet", at(65));
  await job.received("out", 1);
});

test("between two records nothing is wrong, and the next window is told", async () => {
  const queue = new Queue("only");
  queue.add("only", at(20));
  const job = await running(perMinute(fromQueue(queue)));
  await job.received("per-minute", 1);
  const [{ sinceMs }] = await job.why(["partition-silent"]);
  const vitals = await job.probe.vitals();
  const after = (ms) => explain(later(vitals, sinceMs + ms - vitals.atMs)).causes;
  const remedy = expect.stringContaining('the next window of "per-minute" is due at 2026-01-01T00:01:00.000Z');
  expect(after(999)).toMatchObject([{ kind: "flowing", isStall: false, remedy }]);
  expect(after(4999)).toMatchObject([{ kind: "partition-silent", isStall: false }]);
  expect(after(5000)).toMatchObject([{ kind: "partition-silent", isStall: true }]);
});

test("silence is no stall when the partition will be idle, is idle, or nothing waits for it", async () => {
  const queue = new Queue("only");
  queue.add("only", at(20));
  const patient = await running(perMinute(fromQueue(queue, { idle: "1h" })));
  await patient.received("per-minute", 1);
  expect(await patient.why(["partition-silent"])).toMatchObject([
    { isStall: false, remedy: expect.stringMatching(/in 5[89]m.* it is idle/) },
  ]);
  const idle = await running(perMinute(fromQueue(queue, { idle: "1ms" })));
  // It is also flowing while its first record is still being read.
  const verdict = async () => (await idle.why(["flowing"]))[0].problem;
  await expect.poll(verdict, PATIENTLY).toContain("all of its partitions are idle");

  const app = pipeline("copy");
  app.read("in", fromQueue(queue)).write("out", transactionalSink({ commit() {} }));
  const copy = await running(app);
  await copy.received("out", 1);
  expect(await copy.why(["partition-silent"])).toMatchObject([{ isStall: false }]);
});

test("running totals wait for no watermark, although they have a timer for the end of the input", async () => {
  const queue = new Queue("only");
  queue.add("only", at(20));
  const app = pipeline("totals");
  const totals = app.read("in", fromQueue(queue)).aggregate("totals", { count: count() });
  totals.write("out", transactionalSink({ commit() {} }));
  const job = await running(app);
  await job.received("out", 1);
  const remedy = expect.stringContaining("no window or timer is known to wait");
  expect(await job.why(["partition-silent"])).toMatchObject([{ isStall: false, remedy }]);
  expect(metricsText(await job.probe.vitals(), true)).toMatch(/^millrace_next_due_time_seconds.*"totals".* \+Inf$/m);
});

test("of many silent partitions a few are named, and the rest counted", async () => {
  const queue = new Queue(...Array.from({ length: 150 }, (_, n) => `p${n}`));
  const job = await running(perMinute(fromQueue(queue)));
  const last = async () => explain(later(await job.probe.vitals())).causes.at(-1).problem;
  await expect.poll(last, PATIENTLY).toContain("145 more silent partitions");
  await job.why(Array(5).fill("partition-never-came"));
});

test("a declared producer that never came is named, over gRPC too", async () => {
  const job = await running(perMinute(grpcSource({ time: "ts", maxDelay: "5s", producers: ["east", "west"] })));
  await expect.poll(() => job.seen.address, PATIENTLY).toBeDefined();
  const client = connect(job.seen.address);
  onTestFinished(() => client.close());
  await client.send([{ value: at(10) }, { value: at(500) }], { producer: "east" });
  const [cause] = await job.why(["partition-never-came"]);
  expect(cause).toMatchObject({ isStall: true, partition: "west", remedy: expect.stringContaining("`producers`") });

  const connections = calling();
  const { kind, stage, shard, partition, sinceMs } = cause;
  await expect
    .poll(() => askWhy(connections, job.seen.address, "per-minute"), PATIENTLY)
    .toMatchObject({ causes: [{ kind, stage, shard, partition, sinceMs, path: ["per-minute", "in"] }], lateness: [] });
  await expect(askWhy(connections, job.seen.address, "nope")).rejects.toMatchObject({
    code: 3,
    details: 'the job has no stage "nope"; its stages are "in", "per-minute", "out"',
  });
});

test("a source that has had nothing says so", async () => {
  const job = await running(perMinute(grpcSource({ time: "ts", maxDelay: "5s" })));
  expect(await job.why(["no-partitions"])).toMatchObject([{ stage: "in", isStall: false }]);
});

test("a finite source with no maxDelay holds everything until its end", async () => {
  const connect = () => ({
    partitions: () => [{ name: "pipe" }],
    async *read(_name, _from, signal) {
      yield { messages: [at(1), at(500)].map((it) => ({ value: JSON.stringify(it) })), position: 2, caughtUp: true };
      await new Promise((resolve) => signal.addEventListener("abort", resolve));
    },
  });
  const job = await running(perMinute(customSource({ name: "a pipe", connect }, { time: "ts", finite: true })));
  await job.received("per-minute", 2);
  expect(await job.why(["no-max-delay"])).toMatchObject([{ stage: "in", remedy: expect.stringContaining("maxDelay") }]);
});

test("a source whose system is away is not taken for silent", async () => {
  const queue = new Queue("only");
  queue.add("only", at(20));
  const job = await running(perMinute(fromQueue(queue)));
  await job.received("per-minute", 1);
  queue.setDown(true);
  const problem = expect.stringContaining("(connection refused)");
  expect(await job.why(["source-away"])).toMatchObject([{ stage: "in", isStall: true, problem }]);
  queue.setDown(false);
  await job.why(["partition-silent"]);
});

test("only the input that holds the watermark is followed, and one that has ended does not", async () => {
  const [ahead, behind, over] = [new Queue("a"), new Queue("b"), new Queue("c")];
  over.add("c", at(1));
  ahead.add("a", at(500));
  behind.add("b", at(20));
  const app = pipeline("union");
  const done = app.read("done", fromQueue(over, { finite: true }));
  done
    .union(app.read("ahead", fromQueue(ahead)), app.read("behind", fromQueue(behind)))
    .keyBy((record) => record.key)
    .process("alarm", { processRecord: (ctx) => ctx.setTimer("t", T0 + 100_000), processTimer() {} });
  const job = await running(app);
  await job.received("alarm", 3);
  expect(await job.why(["partition-silent"])).toMatchObject([{ stage: "behind", isStall: true }]);
  await job.why(["ended"], "done");
});

function copying(queue, commit, options = {}) {
  const app = pipeline("copy");
  app.read("in", fromQueue(queue)).write("out", transactionalSink({ commit, ...options }));
  return app;
}

test("a sink that fails is named with its error, and its last failure is kept", async () => {
  const queue = new Queue("only");
  queue.add("only", at(1));
  let isBroken = true;
  const job = await running(copying(queue, async () => isBroken && Promise.reject(new Error("table is locked"))));
  const sink = async () => (await job.probe.vitals()).shards[0].stages[1].sink;
  await expect.poll(async () => (await sink()).trouble, PATIENTLY).toBeDefined();
  const [cause] = await job.why(["sink-slow", "partition-silent"]);
  expect(cause).toMatchObject({ stage: "out", isStall: true, problem: expect.stringContaining("table is locked") });
  isBroken = false;
  await job.why(["partition-silent"]);
  const lastFailure = { message: expect.stringContaining("table is locked") };
  expect(await sink()).toMatchObject({ trouble: undefined, unwrittenBytes: 0, lastFailure });
});

test("a slow sink is found from the source that it holds up, whose partitions are then not blamed", async () => {
  const queue = new Queue("only");
  const value = JSON.stringify({ ...at(1), padding: "x".repeat(1 << 19) });
  queue.append("only", ...Array(70).fill({ value }));
  let release = () => {};
  const stuck = new Promise((resolve) => {
    release = resolve;
  });
  const job = await running(copying(queue, () => stuck));
  const [cause] = await job.why(["sink-slow"], "in");
  expect(cause).toMatchObject({
    isStall: true,
    path: ["in", "out"],
    problem: expect.stringContaining("upstream wait"),
  });
  const source = async () => (await job.probe.vitals()).shards[0].stages[0];
  const { blockedBy, blockedMs } = await source();
  expect(blockedBy).toEqual([{ stage: "out", shard: "main.0" }]);
  expect((await source()).blockedMs).toBeGreaterThan(blockedMs);
  release();
  await job.received("out", 70);
  await job.why(["partition-silent"], "in");
});

test("a sink that gathers a batch is waiting, and no stall", async () => {
  const queue = new Queue("only");
  queue.add("only", at(1));
  const job = await running(copying(queue, () => {}, { linger: "1h" }));
  expect((await job.why(["sink-slow", "partition-silent"]))[0]).toMatchObject({ isStall: false });
});

test("an outstanding call is named with its key and its last failure", async () => {
  const queue = new Queue("only");
  queue.add("only", at(1, "ada"), at(2, "bob"), at(3, "cy"));
  const app = pipeline("calls");
  const call = (_, { attempt }) => (attempt === 1 ? Promise.reject(new Error("503")) : new Promise(() => {}));
  app
    .read("in", fromQueue(queue))
    .keyBy((record) => record.key)
    .mapAsync("lookup", call, { concurrency: 1, timeout: "1h", retries: 3, retryDelay: "1ms" });
  const job = await running(app);
  await expect
    .poll(async () => explain(later(await job.probe.vitals())).causes[0], PATIENTLY)
    .toMatchObject({
      ...{ kind: "call-outstanding", isStall: true, stage: "lookup" },
      problem: expect.stringMatching(/key "ada".*attempt 2; the last failure: 503.*1 call out, and 2 records waiting/),
    });
});

test("so is a call to a service that is not there", async () => {
  const [address] = await freeAddresses(1);
  const queue = new Queue("only");
  queue.add("only", at(1));
  const app = pipeline("remote");
  app
    .read("in", fromQueue(queue))
    .keyBy((record) => record.key)
    .process("far", remote(address));
  const [cause] = await (await running(app)).why(["call-outstanding", "partition-silent"]);
  expect(cause).toMatchObject({ stage: "far", isStall: true, remedy: expect.stringContaining("service must answer") });
});

test("a node that is down is named by the others, and either answers for both once it is up", async () => {
  const queue = new Queue("only");
  queue.add("only", at(1), at(2));
  const [first, second] = await freeAddresses(2);
  const config = { isolate: false, nodes: new Map(Object.entries({ main: first, heavy: second })) };
  const topology = perMinute(fromQueue(queue), { node: "heavy" }).topology();
  const main = await watched((options) => runNode(topology, config, "main", options));
  await main.received("in", 2);
  const [cause] = await main.why(["shard-down", "partition-silent"]);
  expect(cause).toMatchObject({ shard: "heavy.0", isStall: true, remedy: expect.stringContaining("start node heavy") });
  expect(cause.problem).toContain(`nothing is listening at ${second}`);
  expect(await main.stage("per-minute")).toMatchObject({ isPartial: true, node: "heavy" });
  expect((await main.probe.ownVitals()).shards).toMatchObject([{ name: "main.0", isUp: true }]);
  const waiting = await main.probe.vitals();

  const heavy = await watched((options) => runNode(topology, config, "heavy", options));
  await main.received("per-minute", 2);
  for (const node of [main, heavy]) {
    expect(await node.why(["partition-silent"])).toMatchObject([{ isStall: true }]);
    expect(await node.probe.key("per-minute", "ada")).toMatchObject({
      shard: "heavy.0",
      timers: [{ time: T0 + 60_000 }],
    });
  }

  // The sender as it was, beside a receiver that is up.
  const both = await main.probe.vitals();
  const cutOff = { ...both, shards: [waiting.shards[0], both.shards[1]] };
  const stuck = explain(later(cutOff)).causes.find(({ kind }) => kind === "channel-stuck");
  expect(stuck).toMatchObject({ stage: "per-minute", shard: "heavy.0", isStall: true });
});

test("a commit that hangs, timers in arrears and a cluster's troubles come before the partitions", async () => {
  const queue = new Queue("only");
  queue.add("only", at(20));
  const job = await running(perMinute(fromQueue(queue)));
  await job.received("per-minute", 1);
  await job.why(["partition-silent"]);
  const vitals = later(await job.probe.vitals());
  const [shard] = vitals.shards;
  const kinds = (changes) => explain({ ...vitals, ...changes }).causes.map(({ kind }) => kind);
  expect(kinds({ shards: [{ ...shard, committingSinceMs: vitals.atMs - 5000 }] })).toEqual(["commit-slow"]);
  const stages = shard.stages.map((stage) => (stage.name === "per-minute" ? { ...stage, nextTimer: T0 } : stage));
  expect(kinds({ shards: [{ ...shard, stages }] })).toEqual(["catching-up", "partition-silent"]);
  expect(kinds({ cluster: { isPaused: true } })).toEqual(["job-paused"]);
  expect(kinds({ cluster: { isPaused: true, outage: { sinceMs: 0, message: "gone" } } })).toEqual(["database-away"]);
});
