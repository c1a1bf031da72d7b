import fc from "fast-check";
import { pipeline } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { expect, test } from "vitest";
import { served } from "./served.js";

function note(ctx, what) {
  ctx.state.set(((ctx.state.get() ?? 0) * 31 + what.length) % 1_000_003);
  const memory = [ctx.state.get(), [...ctx.map("seen")], [...ctx.list("recent")]];
  ctx.produce(`${ctx.key}: ${what} at ${ctx.watermark}, ${JSON.stringify(memory)}`);
}

/** Tells everything that it can see, so any difference in order, time or state shows in its output. */
const witness = {
  ttl: 12,
  processRecord(ctx, { value: n, timestamp, due, behind }) {
    note(ctx, `record ${n} ${timestamp} ${due} ${behind}`);
    ctx.map("seen", { ttl: 7 }).set(n % 4, timestamp);
    ctx.list("recent").push(n);
    if (ctx.list("recent").size > 2) ctx.list("recent").shift();
    if (n % 5 === 0) ctx.clearTimer("t1");
    else ctx.setTimer(`t${n % 2}`, timestamp + n - 2);
    ctx.produceTo("side", `side ${n}`, { timestamp: timestamp + (n % 3) - 1 });
    if (n === 7) throw new Error("seven");
  },
  processTimer(ctx, { tag, time }) {
    note(ctx, `timer ${tag} ${time}`);
    if (tag === "t0") ctx.setTimer("past", time - 3);
    if (tag === "t1") ctx.setTimer("t1", time + 4);
    if (tag === "past" && time % 3 === 0) throw new Error("thirds");
  },
};

/** Numbers what reaches it, so it shows the due time and origin that each output was given. */
const numbering = {
  ordered: true,
  processRecord(ctx, { value, timestamp, due }) {
    ctx.state.set((ctx.state.get() ?? 0) + 1);
    ctx.produce(`${ctx.state.get()} ${timestamp} ${due} ${value}`);
  },
};

async function run(computation, partitions, way, feed) {
  const app = pipeline("same");
  const input = testSource({ maxDelay: 2, partitions });
  const out = testSink();
  const stage = app
    .read("in", input)
    .keyBy((n) => n % 3)
    .process("stage", computation);
  const letters = stage.deadLetters.map(({ stack, ...letter }) => JSON.stringify(letter));
  stage
    .union(stage.output("side"), letters)
    .keyBy(() => "all")
    .process("numbered", numbering)
    .write("out", out);
  const job = await testJob(app, way);
  await feed(job, input);
  return { stages: (await job.finish()).stages, out: out.values };
}

const ways = fc.record({
  shards: fc.integer({ min: 1, max: 3 }),
  turnRecords: fc.constantFrom(2, 1000),
  cacheBytes: fc.constantFrom(1, 1 << 20),
  restartAfterEveryCommit: fc.constantFrom(false, false, false, true),
});
const recordsOf = (partitions) =>
  fc.array(fc.record({ value: fc.nat(9), timestamp: fc.nat(25), partition: fc.constantFrom(...partitions) }), {
    minLength: 3,
    maxLength: 10,
  });
const RUNS = { seed: 3, numRuns: Number(process.env.REMOTE_RUNS ?? 15), endOnFailure: true };

test.each([[["a"]], [["a", "b"]]])("an ordered computation over partitions %j", async (partitions) => {
  const local = { ...witness, ordered: true };
  const remote = await served(local);
  const property = fc.asyncProperty(recordsOf(partitions), ways, async (records, way) => {
    const feed = (job, input) => job.sendAll(input, records);
    expect(await run(remote, partitions, way, feed)).toEqual(await run(local, partitions, {}, feed));
  });
  await fc.assert(property, RUNS);
});

test("an unordered computation, given one record at a time", async () => {
  const remote = await served(witness);
  const property = fc.asyncProperty(recordsOf(["a"]), ways, async (records, way) => {
    const feed = async (job, input) => {
      for (const record of records) await job.sendAll(input, [record]);
    };
    expect(await run(remote, ["a"], way, feed)).toEqual(await run(witness, ["a"], { shards: way.shards }, feed));
  });
  await fc.assert(property, RUNS);
});
