import { setImmediate as nextTick } from "node:timers/promises";
import { count, MillraceError, pipeline, tumbling } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { WAYS } from "../engine/scripted.js";

async function calling(call, options, { deadLetters = true, ...jobOptions } = {}) {
  const [input, out, letters] = [testSource(), testSink(), testSink()];
  const app = pipeline("test");
  const results = app
    .read("in", input)
    .keyBy((value) => value.key ?? "k")
    .mapAsync("call", call, options);
  results.write("out", out);
  if (deadLetters) results.deadLetters.write("letters", letters);
  const job = await testJob(app, jobOptions);
  return { job, input, out, letters, send: (value, timestamp = 0) => job.send(input, value, timestamp) };
}

describe.each(WAYS)("%s", (_, way) => {
  test("a step of the test waits for calls and their retries", async () => {
    const flaky = async (value, { key, timestamp, attempt }) => {
      await nextTick();
      if (attempt < 3) throw new Error("down");
      return { key, timestamp, attempt, value };
    };
    const { send, out } = await calling(flaky, { retryDelay: "1h" }, way);
    await send({ key: "a" }, 7);
    expect(out.values).toEqual([{ key: "a", timestamp: 7, attempt: 3, value: { key: "a" } }]);
  });

  test("windows downstream get the same records, late ones included, when replies come in reverse", async () => {
    const [input, out, late] = [testSource({ maxDelay: 0 }), testSink(), testSink()];
    const app = pipeline("test");
    const slowFirst = async (time) => {
      for (let ticks = 30 - time; ticks > 0; ticks--) await nextTick();
      return time;
    };
    const windows = app.read("in", input).mapAsync("call", slowFirst).window(tumbling(10));
    const counts = windows.aggregate("counts", { n: count() });
    counts.map(({ start, n }) => [+start, n]).write("out", out);
    counts.late.write("late", late);
    const job = await testJob(app, way);
    await job.sendAll(
      input,
      [1, 2, 15, 3, 12, 25].map((time) => ({ value: time, timestamp: time })),
    );
    await job.finish();
    expect([out.values, late.values]).toEqual([
      [
        [0, 2],
        [10, 2],
        [20, 1],
      ],
      [3],
    ]);
  });
});

test("idempotency keys do not depend on the layout, or on restarts", async () => {
  const keysBy = async ([, way]) => {
    const { job, input, out } = await calling(async (_, { idempotencyKey }) => idempotencyKey, {}, way);
    await job.sendAll(
      input,
      Array.from({ length: 12 }, (_, id) => ({ value: { key: id % 5 }, timestamp: 0 })),
    );
    return out.values.toSorted();
  };
  const [plain, ...others] = await Promise.all(WAYS.map(keysBy));
  expect(new Set(plain).size).toBe(12);
  expect(others).toEqual([plain, plain]);
});

test("a test can hold a reply, by not awaiting the step", async () => {
  let answer: (result: string) => void;
  const reply = new Promise((resolve) => {
    answer = resolve;
  });
  const { job, input, send, out } = await calling(() => reply);
  const steps = [send({}), job.advanceWatermark(input, 1000)];
  await nextTick();
  expect(out.values).toEqual([]);
  answer("done");
  await Promise.all(steps);
  expect(out.values).toEqual(["done"]);
});

const fetchFailed = new TypeError("fetch failed", { cause: new Error("connect ECONNREFUSED") });
const throwing = (thrown) => () => {
  throw thrown;
};

test.for([
  ["a rejection", () => Promise.reject(new Error("no")), {}, "no", 3],
  ["a synchronous throw", throwing(new Error("no")), {}, "no", 3],
  ["an error with a cause", throwing(fetchFailed), {}, "fetch failed: connect ECONNREFUSED", 3],
  ["a thrown string", throwing("no"), {}, "no", 3],
  ["a rejection with nothing", () => Promise.reject(), {}, "undefined", 3],
  ["a thrown object that has no text", throwing(Object.create(null)), {}, "[Object: null prototype] {}", 3],
  ["one of our own errors", throwing(new MillraceError("FREE_DISK", "another job's")), {}, "another job's", 3],
  ["a call that never settles", () => new Promise(() => {}), { timeout: "5ms" }, "no reply within 5 ms", 3],
  ["an error that is not to be retried", throwing(new Error("no")), { retryIf: () => false }, "no", 1],
  ["a retryIf that throws", throwing(new Error("no")), { retryIf: throwing("oops") }, "retryIf threw (oops) on: no", 1],
  ["a result that cannot be stored", async () => new URL("a:b"), {}, "an instance of URL cannot be stored", 1],
])("%s makes a dead letter, or else stops the run", async ([, call, options, error, attempts]) => {
  let made = 0;
  const counted = () => {
    made++;
    return call();
  };
  const { send, out, letters } = await calling(counted, { retries: 2, ...options });
  await send({ id: 1 }, 5);
  const letter = { stage: "call", key: "k", timestamp: 5, value: { id: 1 }, error: expect.stringContaining(error) };
  expect([out.values, letters.values, made]).toMatchObject([[], [letter], attempts]);

  const strict = await calling(call, { retries: 2, ...options }, { deadLetters: false });
  const failure = await strict.send({ id: 1 }, 5).catch((thrown) => thrown);
  expect(failure.code).toBe("FIX_HANDLER");
  for (const part of [
    'stage "call" failed on key "k", record { id: 1 }',
    error,
    `(${attempts} attempt`,
    ".deadLetters",
  ]) {
    expect(failure.message).toContain(part);
  }
});

test("a run that a call has stopped repeats it, and loses nothing", async () => {
  let isDown = true;
  const call = async ({ id }) => (isDown ? Promise.reject(new Error("down")) : id);
  const { job, send, out } = await calling(call, { retries: 0 }, { deadLetters: false });
  await expect(send({ id: 1 })).rejects.toThrow("down");
  isDown = false;
  expect((await job.finish()).stages.call).toMatchObject({ received: 1, produced: { main: 1 } });
  expect(out.values).toEqual([1]);
});

test("no attempt sees what another did to the value, and a result is taken as it was returned", async () => {
  const shared = {};
  const call = async (value, { attempt }) => {
    value.touches++;
    if (attempt === 1) throw new Error("again");
    return Object.assign(shared, value);
  };
  const { job, input, out } = await calling(call, { concurrency: 1 });
  await job.sendAll(
    input,
    [1, 2].map((id) => ({ value: { id, touches: 0 }, timestamp: 0 })),
  );
  expect(out.values).toEqual([1, 2].map((id) => ({ id, touches: 1 })));
});

test("results that nothing reads need not be storable", async () => {
  const input = testSource();
  const app = pipeline("test");
  app.read("in", input).mapAsync("post", async () => new URL("a:b"));
  const job = await testJob(app);
  await job.send(input, 1, 0);
  expect((await job.finish()).stages.post.produced.main).toBe(1);
});

test.for([
  [{ concurrency: 0 }, "concurrency must be a whole number from 1 to 10000"],
  [{ concurrency: Infinity }, "concurrency must be"],
  [{ concurrency: "4" }, "concurrency must be"],
  [{ retries: -1 }, "retries must be a whole number from 0, or Infinity"],
  [{ retries: Number.NaN }, "retries must be"],
  [{ timeout: 0 }, "timeout must be from 1ms to 1d"],
  [{ timeout: "30d" }, "timeout must be from 1ms to 1d"],
  [{ timeout: "soon" }, 'timeout of "call": "soon" is not a duration'],
  [{ retryDelay: "2s", maxRetryDelay: "1s" }, "maxRetryDelay is shorter than retryDelay"],
  [{ retryIf: true }, "retryIf must be a function"],
  [{ retry: 3 }, 'there is no option "retry"'],
])("%j is refused", ([options, message]) => {
  const input = pipeline("test").read("in", testSource());
  expect(() => input.mapAsync("call", async () => 1, options)).toThrow(message);
});

test("a stage needs a name and a function", () => {
  const input = pipeline("test").read("in", testSource());
  expect(() => input.mapAsync(async () => 1)).toThrow("a mapAsync stage has no name");
  expect(() => input.mapAsync("call", "url")).toThrow("mapAsync takes a function");
});
