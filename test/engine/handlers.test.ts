import { computation, pipeline } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { scripted, WAYS } from "./scripted.js";

/** Changes everything that it can, and only then throws on a poisoned record. */
function reckless(isPoison) {
  return {
    processRecord(ctx, { value }) {
      const seen = ctx.state.get() ?? [];
      seen.push(value.n);
      ctx.state.set(seen);
      for (let i = 0; i < 50; i++) ctx.map("m").set(`${value.n}-${i}`, i);
      ctx.setTimer("t", 100 + value.n);
      ctx.produce({ seen, size: ctx.map("m").size });
      value.scribbled = true;
      if (isPoison(value.n)) throw new RangeError(`cannot take ${value.n}`);
    },
    processTimer(ctx, timer) {
      ctx.state.clear();
      throw new Error(`timer at ${timer.time}`);
    },
  };
}

test("a throwing handler stops the run with stage, key, record and the user's stack", async () => {
  const { send } = await scripted(reckless((n) => n === 2));
  const error = await send({ key: "ada", n: 2 }, 1000).catch((thrown) => thrown);
  expect(error.code).toBe("FIX_HANDLER");
  expect(error.message).toMatch(
    /stage "stage" failed on key "ada", record .*n: 2.* of 1970-01-01T00:00:01.000Z: cannot take 2/,
  );
  expect(error.cause.stack).toContain("handlers.test.ts");
});

test("invariant 2: nothing of a failed turn survives", async () => {
  let broken = true;
  const { send, job, input, out } = await scripted(reckless((n) => broken && n === 3));
  await send({ n: 1 });
  const turn = [2, 3].map((n) => ({ value: { n }, timestamp: 0 }));
  await expect(job.sendAll(input, turn)).rejects.toThrow("cannot take 3");
  expect(out.take()).toEqual([{ seen: [1], size: 50 }]);
  broken = false;
  await job.restart();
  expect(out.take()).toEqual([
    { seen: [1, 2], size: 100 },
    { seen: [1, 2, 3], size: 150 },
  ]);
});

describe.each(WAYS)("%s", (_, way) => {
  test("a dead letter's changes to state, timers and output are undone", async () => {
    const { job, input, out, letters, watermark, send } = await scripted(
      reckless((n) => n === 2),
      { ...way, deadLetters: true },
    );
    await job.sendAll(
      input,
      [1, 2].map((n) => ({ value: { n }, timestamp: 5 })),
    );
    await watermark(200);
    await send({ n: 3 }, 200);
    expect(out.values).toEqual([
      { seen: [1], size: 50 },
      { seen: [1, 3], size: 100 },
    ]);
    expect(letters.values.slice(0, 2)).toEqual([
      {
        stage: "stage",
        key: "k",
        timestamp: 5,
        value: { n: 2 },
        error: "cannot take 2",
        stack: expect.stringContaining("RangeError"),
      },
      expect.objectContaining({ timer: { tag: "t", time: 101, domain: "event" }, error: "timer at 101" }),
    ]);
  });

  test("invariant 4: no two stages share an object", async () => {
    const scribble = computation({
      processRecord(ctx, { value }) {
        value.marks.push(ctx.key);
        ctx.produce(value);
        value.marks.push("after produce");
      },
    });
    const constant = { marks: [] };
    const app = pipeline("fork");
    const [input, out] = [testSource(), testSink()];
    const read = app.read("in", input);
    const streams = [read, read, read.map(() => constant), read.flatMap(() => [constant, constant])];
    const [first, ...rest] = streams.map((stream, index) =>
      stream.keyBy(() => index).process(`stage-${index}`, scribble),
    );
    first.union(...rest).write("out", out);
    await (await testJob(app, way)).send(input, { marks: [] }, 0);
    expect(out.values.map(({ marks }) => marks.join()).sort()).toEqual(["0", "1", "2", "3", "3"]);
  });

  test("invariant 4: a map that changes its record in place does so for its own branch alone", async () => {
    const app = pipeline("fork");
    const [input, out] = [testSource(), testSink()];
    const read = app.read("in", input);
    const mark = (name) => (value) => Object.assign(value, { [name]: true });
    const first = read.filter(() => true).map(mark("first"));
    const second = read.keyBy(() => "k").flatMap((value) => [mark("second")(value)]);
    first.union(second, read).write("out", out);
    await (await testJob(app, way)).send(input, {}, 0);
    expect(out.values.map((value) => Object.keys(value).join()).sort()).toEqual(["", "first", "second"]);
  });

  test("a value that could not cross the network is refused on any hop", async () => {
    const app = pipeline("instances");
    const input = testSource();
    app
      .read("in", input)
      .map(() => new URL("file:///"))
      .write("out", testSink());
    await expect((await testJob(app, way)).send(input, 1, 0)).rejects.toThrow(
      /instance of URL cannot be stored or sent/,
    );
  });
});

test("a handler cannot catch a later stage's error", async () => {
  const app = pipeline("catch");
  const input = testSource();
  const swallow = computation({
    processRecord(ctx) {
      try {
        ctx.produce(1);
      } catch {}
    },
  });
  app
    .read("in", input)
    .process("first", swallow)
    .map(() => JSON.parse("{"))
    .write("out", testSink());
  await expect((await testJob(app)).send(input, 1, 0)).rejects.toThrow(/a map after "first" failed on record 1/);
});

test.each([
  [
    "an asynchronous handler",
    { processRecord: async () => Promise.reject(new Error("later")) },
    /returned a promise.*mapAsync/,
  ],
  ["a timer with no handler", { processRecord: (ctx) => ctx.setTimer("t", 0) }, /has no processTimer/],
  ["a function in state", { processRecord: (ctx) => ctx.state.set({ f() {} }) }, /a function cannot be stored/],
  ["a bad timestamp", { processRecord: (ctx) => ctx.produce(1, { timestamp: "now" }) }, /a timestamp must be/],
])("%s is refused", async (_, handlers, message) => {
  const { send } = await scripted(handlers, { source: { maxDelay: 0 } });
  await expect(send({})).rejects.toThrow(message);
});

test("a context that is kept does not work", async () => {
  const contexts = [];
  const { send } = await scripted({ processRecord: (ctx) => void contexts.push(ctx) });
  await send({});
  const [kept] = contexts;
  expect(() => kept.state.set(1)).toThrow(/after its handler returned/);
  expect(() => kept.produce(1)).toThrow(/after its handler returned/);
});

test("a missing key is an error, not the key 'undefined'", async () => {
  const app = pipeline("keys");
  const input = testSource();
  app
    .read("in", input)
    .keyBy((value) => value.user)
    .write("out", testSink());
  await expect((await testJob(app)).send(input, { usr: 1 }, 0)).rejects.toThrow(/keyBy.*usr: 1.*not undefined/);
});
