import { pipeline } from "millrace";
import { testSink, testSource } from "millrace/testing";
import { onTestFinished } from "vitest";
import { DEFAULT_LIMITS } from "../../src/engine/host.js";
import { planLayout } from "../../src/engine/layout.js";
import { LocalNetwork } from "../../src/engine/local-network.js";
import { ShardGroup } from "../../src/runtime/host/shard-group.js";
import { ManualClock } from "../../src/testing/manual-clock.js";
import { MemoryStore } from "../../src/testing/memory-store.js";

/** Nothing here does I/O, so the shard has done all that it can once the microtasks have run out. */
const rest = () => new Promise((resolve) => setImmediate(resolve));

/** A real shard around a mapAsync stage. Every call waits for the test to answer it, and so does the clock. */
export async function rig(options = {}, { limits, source, job: jobId = "rig", name = "call" } = {}) {
  const [input, out, letters, clock] = [testSource(source), testSink(), testSink(), new ManualClock(1e6)];
  const job = { calls: [], warnings: [], input, out, letters, clock, commitGate: undefined, group: undefined };
  input.batchRecords = Math.min(1024, limits?.turnUnits ?? 1024);
  const call = (value, context) =>
    new Promise((resolve, reject) => {
      const thenRest = (settle) => (outcome) => {
        settle(outcome);
        return rest();
      };
      job.calls.push({ value, ...context, answer: thenRest(resolve), fail: thenRest(reject) });
    });
  const app = pipeline("rig");
  const results = app.read("in", input).mapAsync(name, call, options);
  results.write("out", out);
  results.deadLetters.write("letters", letters);

  const store = new MemoryStore();
  const commit = store.commit.bind(store);
  store.commit = async (changes) => commit(await Promise.resolve(job.commitGate).then(() => changes));
  const topology = app.topology();
  const layout = planLayout(topology, { shards: 1, isolate: false });
  const plan = { name: "main.0", topology, layout, clock, store, identity: { job: jobId, graph: "" } };
  const restart = async () => {
    await job.group?.close();
    const own = { network: new LocalNetwork(), limits: { ...DEFAULT_LIMITS, ...limits } };
    job.group = new ShardGroup([{ ...plan, ...own }], (message) => job.warnings.push(message));
    await job.group.openSources();
    await job.group.openSinks(false);
    job.group.run().catch(() => {});
    await rest();
  };
  const tick = async (ms) => {
    clock.advance(ms);
    job.group.wake();
    await rest();
  };
  onTestFinished(() => job.group.close());
  await restart();
  return Object.assign(job, {
    restart,
    tick,
    /** Each value is its own timestamp. */
    async send(...values) {
      for (const value of values) input.append("0", { value, timestamp: value });
      await tick(0);
    },
    /** Holds commits back until the returned function is called. */
    holdCommits() {
      let open: (value?: unknown) => void;
      job.commitGate = new Promise((resolve) => {
        open = resolve;
      });
      return () => {
        open();
        return rest();
      };
    },
    called: () => job.calls.map(({ value }) => value),
    head: (stage) => job.group.status()[0].stages.find((head) => head.name === stage),
  });
}
