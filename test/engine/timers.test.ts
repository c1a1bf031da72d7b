import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { scripted, WAYS } from "./scripted.js";

/** Each record is a list of `[tag, time, domain]` to set; with no time, the tag is cleared. */
const obedient = {
  processRecord(ctx, { value }) {
    for (const [tag, time, domain] of value) {
      if (time === undefined) ctx.clearTimer(tag);
      else ctx.setTimer(tag, time, { domain });
    }
  },
  processTimer: (ctx, timer) => ctx.produce(`${timer.tag}@${timer.time}`),
};

describe.each(WAYS)("invariant 6, %s", (_, way) => {
  test("a timer fires once, when the watermark reaches its time", async () => {
    const { send, watermark, out, job } = await scripted(obedient, way);
    await send([["a", 10]]);
    await watermark(9);
    expect(out.take()).toEqual([]);
    await watermark(10);
    expect(out.take()).toEqual(["a@10"]);
    await job.restart();
    await job.finish();
    expect(out.take()).toEqual([]);
  });

  test("setting a tag again replaces it, and a cleared timer never fires", async () => {
    const change = fc.tuple(fc.constantFrom("a", "b", "c"), fc.option(fc.nat(12), { nil: undefined }));
    await fc.assert(
      fc.asyncProperty(fc.array(fc.oneof(fc.array(change), fc.nat(3)), { maxLength: 12 }), async (script) => {
        const { send, watermark, out } = await scripted(obedient, way);
        const model = new Map();
        let now = 0;
        for (const step of [...script, 100]) {
          if (Array.isArray(step)) {
            const changes = step.map(([tag, delay]) => [tag, delay === undefined ? undefined : now + delay + 1]);
            for (const [tag, time] of changes) model.set(tag, time);
            await send(changes, now);
            continue;
          }
          now += step;
          await watermark(now);
          const due = [...model]
            .filter(([, time]) => time <= now)
            .sort((x, y) => x[1] - y[1] || (x[0] < y[0] ? -1 : 1));
          for (const [tag] of due) model.delete(tag);
          expect(out.take()).toEqual(due.map(([tag, time]) => `${tag}@${time}`));
        }
      }),
      { seed: 6, numRuns: 40 },
    );
  });

  test("timers fire in time order, also when a timer has just set one", async () => {
    const processTimer = (ctx, timer) => {
      obedient.processTimer(ctx, timer);
      if (timer.tag === "first") ctx.setTimer("between", 15);
    };
    const { send, watermark, out } = await scripted({ ...obedient, processTimer }, way);
    await send([
      ["last", 20],
      ["first", 10],
    ]);
    await watermark(30);
    expect(out.values).toEqual(["first@10", "between@15", "last@20"]);
  });

  test("a timer in the past waits until its cause is due", async () => {
    const { send, watermark, out } = await scripted(obedient, way);
    await send(
      [
        ["b", 7],
        ["a", 8],
      ],
      50,
    );
    await watermark(49);
    expect(out.take()).toEqual([]);
    await watermark(50);
    expect(out.take()).toEqual(["b@7", "a@8"]);
  });

  test("a wall timer follows the clock and not the watermark, and shares its tag with event timers", async () => {
    const { send, watermark, out, job } = await scripted(obedient, { ...way, now: 1000 });
    await send([["a", 5], ["a", 1500, "wall"], ["b", 1200, "wall"], ["b"]]);
    await watermark(5000);
    await job.advanceClock(499);
    expect(out.take()).toEqual([]);
    await job.advanceClock(1);
    expect(out.take()).toEqual(["a@1500"]);
  });

  test("at the end, timers that records set fire, and one that renews itself stops", async () => {
    const processTimer = (ctx, timer) => {
      obedient.processTimer(ctx, timer);
      if (timer.tag !== "far") ctx.setTimer(timer.tag, timer.time + 10, { domain: timer.domain });
    };
    const { send, out, job } = await scripted({ ...obedient, processTimer }, { ...way, now: 0 });
    await send([
      ["tick", 10],
      ["far", 9000],
      ["wall", 7000, "wall"],
    ]);
    await send([], 30);
    const report = await job.finish();
    expect(out.values).toEqual(["tick@10", "tick@20", "tick@30", "far@9000", "wall@7000"]);
    expect(report.stages.stage).toMatchObject({ droppedTimers: 2, watermark: Number.POSITIVE_INFINITY });
  });
});

test("the watermark moves record by record, even within one batch", async () => {
  const processRecord = (ctx, record) => ctx.setTimer("quiet", record.timestamp + 60);
  const { job, input, out } = await scripted({ ...obedient, processRecord }, { source: { maxDelay: 0 } });
  await job.sendAll(input, [
    { value: {}, timestamp: 0 },
    { value: { key: "other" }, timestamp: 70 },
    { value: {}, timestamp: 80 },
  ]);
  expect(out.values).toEqual(["quiet@60"]);
});

test("far more timers than the cache holds fire in order", async () => {
  const handlers = {
    processRecord: (ctx, { value }) => ctx.setTimer("t", value.at),
    processTimer: (ctx, timer) => ctx.produce(timer.time),
  };
  const { job, input, out } = await scripted(handlers, { cacheBytes: 50_000 });
  const times = Array.from({ length: 30_000 }, (_, index) => ((index * 7919) % 30_000) + 1);
  await job.sendAll(
    input,
    times.map((at) => ({ value: { key: `key-${at}`, at }, timestamp: 0 })),
  );
  await job.restart();
  await job.finish();
  expect(out.values).toEqual(times.sort((a, b) => a - b));
});

test.each([
  [[["a", Number.NaN]], /a timer's time must be a whole number/],
  [[["a", 1.5]], /not 1\.5/],
  [[[7, 1]], /tag must be a string/],
  [[["a", 1, "processing"]], /is not "event" or "wall"/],
])("a timer that cannot fire is refused: %j", async (value, message) => {
  const { send } = await scripted(obedient);
  await expect(send(value)).rejects.toThrow(message);
});
