import { describe, expect, test } from "vitest";
import { rig } from "./rig.js";

const range = (length) => Array.from({ length }, (_, index) => index);

describe("invariant 1", () => {
  test("a call is made only once its record is committed", async () => {
    const job = await rig();
    const commit = job.holdCommits();
    await job.send(1);
    expect(job.called()).toEqual([]);
    await commit();
    expect(job.called()).toEqual([1]);
  });

  test("a result is written only once it is committed, and is then not asked for again", async () => {
    const job = await rig();
    await job.send(1);
    const commit = job.holdCommits();
    await job.calls[0].answer("one");
    expect(job.out.values).toEqual([]);
    await commit();
    await job.restart();
    expect([job.out.values, job.called()]).toEqual([["one"], [1]]);
  });
});

test("at most `concurrency` calls are out, and a place that comes free is taken without a commit", async () => {
  const job = await rig({ concurrency: 2 });
  await job.send(1, 2, 3, 4);
  expect(job.called()).toEqual([1, 2]);
  const commit = job.holdCommits();
  await job.calls[1].answer("two");
  expect(job.called()).toEqual([1, 2, 3]);
  await commit();
  expect(job.out.values).toEqual(["two"]);
});

test("the watermark is held by the earliest record with no result, also across a restart", async () => {
  const job = await rig({}, { source: { maxDelay: 0 } });
  const watermark = () => job.head("call").output.watermark;
  await job.send(10, 20, 30);
  await job.calls[1].answer();
  expect(watermark()).toBe(10);
  await job.restart();
  expect([watermark(), job.called().slice(3)]).toEqual([10, [10, 30]]);
  await job.calls[3].answer();
  expect(watermark()).toBe(30);
});

test("a stage that waits for a reply is not idle, though its input is", async () => {
  const job = await rig({}, { source: { maxDelay: "1m", idle: "1s", live: true } });
  await job.send(10);
  await job.tick(2000);
  expect([job.head("in").output.idle, job.head("call").output.idle]).toEqual([true, false]);
  await job.calls[0].answer();
  expect(job.head("call").output.idle).toBe(true);
});

test("an attempt that times out is aborted and retried, and what it gives later is ignored", async () => {
  const job = await rig({ timeout: "1s", retries: 1 });
  await job.send(1);
  await job.tick(999);
  expect(job.calls[0].signal.aborted).toBe(false);
  await job.tick(1);
  expect(job.calls[0].signal.reason.name).toBe("TimeoutError");
  await job.tick(100);
  await job.calls[0].answer("late");
  await job.calls[1].answer("in time");
  await job.tick(5000);
  expect([job.out.values, job.letters.values, job.calls[1].signal.aborted]).toEqual([["in time"], [], false]);
});

test.for([
  [0, [50, 100, 200, 250, 250]],
  [0.999, [100, 200, 400, 500, 500]],
])("retries back off up to the longest delay; with chance %d they wait %j", async ([chance, delaysMs]) => {
  const job = await rig({ maxRetryDelay: "500ms" });
  job.clock.random = () => chance;
  await job.send(1);
  for (const [index, delayMs] of delaysMs.entries()) {
    await job.calls[index].fail(new Error("down"));
    await job.tick(delayMs - 1);
    expect(job.calls).toHaveLength(index + 1);
    await job.tick(1);
  }
  await job.calls[5].fail(new Error("still down"));
  expect(job.calls.map(({ attempt }) => attempt)).toEqual([1, 2, 3, 4, 5, 6]);
  expect(job.letters.values).toMatchObject([{ stage: "call", value: 1, timestamp: 1, error: "still down" }]);
  expect(job.warnings).toEqual(['stage "call": a call failed (down); retrying it']);
});

test("a record that waits for a retry keeps its place", async () => {
  const job = await rig({ concurrency: 1 });
  await job.send(1, 2);
  await job.calls[0].fail(new Error("down"));
  await job.tick(100);
  await job.calls[1].answer();
  expect(job.called()).toEqual([1, 1, 2]);
});

test("an idempotency key outlives retries and restarts, and is no other record's, stage's or job's", async () => {
  const job = await rig();
  await job.send(1, 1);
  await job.calls[0].fail(new Error("down"));
  await job.tick(100);
  await job.restart();
  const [first, second, ...again] = job.calls.map(({ idempotencyKey }) => idempotencyKey);
  expect(again).toEqual([first, first, second]);
  expect(first).toMatch(/^[0-9a-f]{8}-[0-9a-f]{4}-8[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/);

  const keyOf = async (value, setting) => {
    const other = await rig({}, setting);
    await other.send(value);
    return other.calls[0].idempotencyKey;
  };
  expect(await keyOf(1)).toBe(first);
  const others = [second, await keyOf(2), await keyOf(1, { job: "other" }), await keyOf(1, { name: "other" })];
  expect(new Set([first, ...others]).size).toBe(5);
});

test("invariant 8: a full backlog holds the source back, and all of it is called in the end", async () => {
  const job = await rig({ concurrency: 50 }, { limits: { turnUnits: 100, cacheBytes: 1 << 20 } });
  await job.send(...range(3000));
  // The calls that are stored, the backlog, and at most a turn more.
  expect(job.head("in").received).toBeLessThanOrEqual(1100 + 100 + 100);
  await job.restart();
  for (let next = 50; next < job.calls.length; next++) await job.calls[next].answer(job.calls[next].value);
  expect(job.out.values).toEqual(range(3000));
});

test("large records are not stored ahead by the thousand", async () => {
  const job = await rig({ concurrency: 2 });
  for (const index of range(40)) job.input.append("0", { value: String(index).padEnd(200_000), timestamp: index });
  await job.tick(0);
  const commit = job.holdCommits();
  for (let next = 0; next < job.calls.length; next++) await job.calls[next].answer();
  expect(job.calls).toHaveLength(2 + 6);
  await commit();
});

test("a job that is stopping begins no call, and keeps the results that still come", async () => {
  const job = await rig({ concurrency: 2 });
  await job.send(1, 2, 3);
  job.group.pauseSources();
  await job.tick(0);
  await job.calls[0].answer("one");
  expect([job.called(), job.out.values, job.group.status()[0].settled]).toEqual([[1, 2], ["one"], false]);
  await job.restart();
  expect(job.calls[1].signal.reason.name).toBe("AbortError");
  await job.calls[1].fail(job.calls[1].signal.reason);
  expect([job.called().slice(2), job.letters.values]).toEqual([[2, 3], []]);
});
