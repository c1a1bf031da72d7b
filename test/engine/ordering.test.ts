import fc from "fast-check";
import { computation, pipeline } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { scripted, WAYS } from "./scripted.js";

const transcript = {
  ordered: true,
  processRecord(ctx, record) {
    ctx.produce(`${record.value} at ${ctx.watermark}${record.behind ? ", behind" : ""}`);
    if (record.value === "alarm") ctx.setTimer("t", 20);
  },
  processTimer: (ctx) => ctx.produce(`timer at ${ctx.watermark}`),
};

describe.each(WAYS)("an ordered computation, %s", (_, way) => {
  test("takes records by due time and origin, after the timers of that instant", async () => {
    const { send, out, job } = await scripted(transcript, { ...way, source: { maxDelay: 10, partitions: ["a", "b"] } });
    await send("b-30", 30, "b");
    await send("b-5", 5, "b");
    await send("a-20", 20, "a");
    await send("alarm", 12, "a");
    expect(out.values).toEqual([]);
    await job.finish();
    expect(out.values).toEqual(["alarm at 12", "timer at 20", "a-20 at 20", "b-5 at 20, behind", "b-30 at 30"]);
  });

  test("does not wait when one partition feeds it", async () => {
    const { send, out } = await scripted(transcript, { ...way, source: { maxDelay: 0 } });
    await send("first", 10);
    await send("second", 4);
    expect(out.values).toEqual(["first at 10", "second at 10, behind"]);
  });
});

test("a record that does not wait is told when it is behind", async () => {
  const { job, input, out } = await scripted({ ...transcript, ordered: false }, { source: { maxDelay: 0 } });
  await job.sendAll(input, [
    { value: "new", timestamp: 100 },
    { value: "old", timestamp: 1 },
  ]);
  expect(out.values).toEqual(["new at -Infinity", "old at 100, behind"]);
});

test("an idle partition stops holding results back, and its return reopens nothing", async () => {
  const source = { maxDelay: 0, idle: "30s", partitions: ["quiet", "busy"] };
  for (const shards of [1, 2]) {
    const { send, out, job } = await scripted(transcript, { source, shards });
    await send("one", 10, "busy");
    await job.advanceClock("29s");
    await send("two", 20, "busy");
    expect(out.take()).toEqual([]);
    await job.advanceClock("1s");
    expect(out.take()).toEqual(["one at 10"]);
    await send("back", 5, "quiet");
    await job.finish();
    expect(out.take()).toEqual(["two at 20", "back at 20, behind"]);
  }
});

const SAME_TIMER_THRICE = [5, 0, 0, 0].map((timestamp) => ({ value: 0, timestamp, partition: "a" }));

test("invariant 9: a diamond of ordered stages gives one answer, whatever the turns, crashes and shards", async () => {
  // Each output depends on the order of everything that its key has seen.
  const history = computation({
    ordered: true,
    processRecord(ctx, { value, timestamp }) {
      ctx.state.set(((ctx.state.get() ?? 0) * 31 + value + 1) % 1_000_003);
      ctx.produce(ctx.state.get());
      ctx.setTimer("later", timestamp + 3);
    },
    processTimer(ctx, timer) {
      ctx.produce(ctx.state.get() + 1);
      ctx.setTimer("again", timer.time + 9);
    },
  });
  const run = async (records, way) => {
    const app = pipeline("diamond");
    const input = testSource({ maxDelay: 2, partitions: ["a", "b", "c"] });
    const out = testSink();
    const numbers = app.read("in", input).flatMap((value) => [value, value + 1]);
    const left = numbers.keyBy((n) => n % 3).process("left", history);
    const right = numbers.keyBy((n) => n % 2).process("right", history);
    left
      .union(
        right,
        numbers,
        numbers.map((n) => n * 2),
      )
      .keyBy((n) => n % 2)
      .process("joined", history)
      .write("out", out);
    const job = await testJob(app, way);
    await job.sendAll(input, records);
    const { stages } = await job.finish();
    return [[...out.values].sort(), stages.joined.droppedTimers];
  };
  const record = fc.record({ value: fc.nat(9), timestamp: fc.nat(25), partition: fc.constantFrom("a", "b", "c") });
  const way = fc.record({
    shards: fc.integer({ min: 1, max: 3 }),
    turnRecords: fc.constantFrom(1, 3, 1000),
    cacheBytes: fc.constantFrom(1, 1 << 20),
    restartAfterEveryCommit: fc.boolean(),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(record, { minLength: 3, maxLength: 7 }), way, async (records, way) => {
      expect(
        await run(
          records.toSorted((a, b) => b.partition.localeCompare(a.partition)),
          way,
        ),
      ).toEqual(await run(records, {}));
    }),
    { seed: 9, numRuns: 30, endOnFailure: true, examples: [[SAME_TIMER_THRICE, { turnRecords: 1 }]] },
  );
});
