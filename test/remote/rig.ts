import { pipeline, remote } from "millrace";
import { testSink, testSource } from "millrace/testing";
import { onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../src/engine/host.js";
import { planLayout, shardsOf } from "../../src/engine/layout.js";
import { LocalNetwork } from "../../src/engine/local-network.js";
import { runBatch } from "../../src/rpc/computation/batch-runner.js";
import { ShardGroup } from "../../src/runtime/host/shard-group.js";
import { ManualClock } from "../../src/testing/manual-clock.js";
import { MemoryStore } from "../../src/testing/memory-store.js";

/** Nothing here does I/O, so the shards have done all that they can once the microtasks have run out. */
const rest = () => new Promise((resolve) => setImmediate(resolve));

/** The real shards around a remote stage, with a service whose every call waits for the test to answer it. */
export async function rig(handlers, { limits, isolate = false, source, deadLetters } = {}) {
  const calls = [];
  const warnings = [];
  const [input, out, letters, clock] = [testSource(source), testSink(), testSink(), new ManualClock(1e6)];
  const stage = remote("127.0.0.1:1", { ordered: handlers.ordered, timeout: "10s" });
  stage.remoteService.connect = () => ({
    call: (batch, signal) =>
      new Promise((resolve) => {
        const inputs = batch.keys.flatMap((work) => work.inputs).length;
        const answer = async (outcome = runBatch(handlers, batch)) => {
          resolve(outcome);
          await rest();
        };
        calls.push({ batch, inputs, signal, answer });
      }),
    close() {},
  });
  input.batchRecords = Math.min(1024, limits?.turnUnits ?? 1024);

  const stores = new Map();
  let group: ShardGroup;
  const job = { calls, warnings, out, letters, input, failure: undefined, commitGate: undefined };
  const storeOf = (name) => {
    const store = new MemoryStore();
    const commit = store.commit.bind(store);
    store.commit = async (changes) => commit(await Promise.resolve(job.commitGate).then(() => changes));
    return stores.get(name) ?? stores.set(name, store).get(name);
  };
  const restart = async (computation = stage) => {
    await group?.close();
    const app = pipeline("rig");
    const results = app
      .read("in", input)
      .keyBy((value) => value.key ?? "k")
      .process("stage", computation);
    results.write("out", out);
    if (deadLetters) results.deadLetters.write("letters", letters);
    const topology = app.topology();
    const layout = planLayout(topology, { shards: 1, isolate });
    const identity = { job: "rig", graph: "" };
    const shared = { topology, layout, clock, identity, network: new LocalNetwork() };
    const plans = shardsOf(layout).map((name) => ({
      ...shared,
      name,
      limits: { ...DEFAULT_LIMITS, ...limits },
      store: storeOf(name),
    }));
    group = new ShardGroup(plans, (message) => warnings.push(message));
    await group.openSources();
    await group.openSinks(false);
    group.run().catch((error) => {
      job.failure = error;
    });
    await rest();
  };
  const tick = async (ms) => {
    clock.advance(ms);
    group.wake();
    await rest();
  };
  onTestFinished(() => group.close());
  await restart();
  return Object.assign(job, {
    restart,
    tick,
    async send(...values) {
      for (const value of values) input.append("0", { value, timestamp: value.at ?? 0 });
      await tick(0);
    },
    /** Answers until no call is out. */
    async answerAll() {
      for (let count = -1; count !== calls.length; await calls.at(-1).answer()) count = calls.length;
    },
    settled: () => group.status().every((shard) => shard.settled),
    head: (name) =>
      group
        .status()
        .flatMap(({ stages }) => stages)
        .find((head) => head.name === name),
    list: async () => (await group.listKeys("main.0", "stage", undefined, 100)).views,
  });
}
