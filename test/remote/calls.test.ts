import { describe, expect, test } from "vitest";
import { rig } from "./rig.js";
import { total } from "./served.js";

const ones = (length) => Array.from({ length }, () => ({ n: 1 }));
const DONE = { outputs: [], timers: [] };
const replyWith = (changes) => ({
  keys: [{ key: "k", state: new Uint8Array(), viewJson: "", results: [DONE], ...changes }],
});

test("invariant 1: a call carries only committed input, and committed state", async () => {
  const job = await rig(total);
  for (const step of [() => job.send({ n: 1 }), () => job.send({ n: 2 }).then(() => job.calls[0].answer())]) {
    const before = job.calls.length;
    let release: () => void;
    job.commitGate = new Promise((resolve) => {
      release = resolve;
    });
    await step();
    expect(job.calls).toHaveLength(before);
    release();
    await job.tick(0);
    expect(job.calls).toHaveLength(before + 1);
  }
});

test("invariant 4: of a non-deterministic service's replies to one input, exactly one counts", async () => {
  let attempt = 0;
  const job = await rig({ processRecord: (ctx) => total.processRecord(ctx, { value: { n: 10 ** attempt++ } }) });
  await job.send({});
  await job.tick(10_000);
  await job.tick(10);
  await job.calls[0].answer();
  await job.restart();
  await job.calls[1].answer();
  expect(job.calls.map(({ signal }) => signal.aborted)).toEqual([true, true, false]);
  await job.calls[2].answer();
  await job.restart();
  expect(job.calls).toHaveLength(3);
  expect(job.out.values).toEqual([["k", 100]]);
  expect(await job.list()).toEqual([{ key: "k", value: 100 }]);
});

test("invariant 5: the call and the backlog hold the watermark, also across a restart", async () => {
  const job = await rig(total, { source: { maxDelay: 0 } });
  await job.send({ n: 1, at: 10 });
  await job.send({ n: 1, at: 20 }, { n: 1, at: 30 });
  await job.restart();
  expect([job.head("in").output.watermark, job.head("stage").output.watermark, job.settled()]).toEqual([30, 10, false]);
  await job.calls.at(-1).answer();
  await job.tick(0);
  expect([job.head("stage").output.watermark, job.settled()]).toEqual([20, false]);
  await job.calls.at(-1).answer();
  expect([job.head("stage").output.watermark, job.settled()]).toEqual([30, true]);
});

describe.each([false, true])("invariant 8, with isolate %s", (isolate) => {
  const limits = { turnUnits: 10, outboxBytes: 200, creditBytes: 200 };

  test("a full backlog stops the source, until the service catches up", async () => {
    const job = await rig(total, { limits, isolate });
    await job.send(...ones(500));
    expect(job.head("in").received).toBeLessThan(100);
    await job.answerAll();
    expect(job.out.values).toEqual(ones(500).map((_, n) => ["k", n + 1]));
  });

  test("records that wait for the watermark never stop the input that would release them", async () => {
    const job = await rig({ ...total, ordered: true }, { limits, isolate });
    await job.send(...ones(50));
    expect([job.head("stage").received, job.calls.length]).toEqual([50, 0]);
    job.input.ended = true;
    await job.tick(0);
    await job.answerAll();
    expect(job.out.values.at(-1)).toEqual(["k", 50]);
  });
});

test("a call has at most 1,000 inputs, and ends once it has 1 MiB", async () => {
  const job = await rig(total);
  await job.send(...ones(2000), ...ones(5).map((one) => ({ ...one, padding: "x".repeat(400_000) })));
  await job.answerAll();
  expect(job.calls.map(({ inputs }) => inputs)).toEqual([1000, 1000, 3, 2]);
});

test("an ordered record is its key's only input", async () => {
  const job = await rig({ ...total, ordered: true }, { source: { maxDelay: 0 } });
  await job.send(...[..."abcab"].map((key, at) => ({ key, n: 1, at })));
  await job.answerAll();
  expect(job.calls.map(({ batch }) => batch.keys.map(({ key }) => key).join(""))).toEqual(["abc", "ab"]);
});

test("an unreachable service is retried with backoff, and each outage is told once", async () => {
  const job = await rig(total);
  const down = { remedy: "retry", reason: "UNAVAILABLE: refused" };
  await job.send({ n: 1 });
  // The test clock's jitter makes each wait three quarters of its step.
  for (const stepMs of [10, 20, 40, 80, 160, 320, 640, 1000, 1000]) {
    const before = job.calls.length;
    await job.calls.at(-1).answer(down);
    await job.tick(0.5 * stepMs);
    expect(job.calls).toHaveLength(before);
    await job.tick(0.25 * stepMs);
    expect(job.calls).toHaveLength(before + 1);
  }
  expect(job.warnings).toEqual([
    'stage "stage": the service at 127.0.0.1:1 is not answering (UNAVAILABLE: refused); retrying until it does, and nothing is lost',
  ]);
  await job.answerAll();
  await job.send({ n: 1 });
  await job.calls.at(-1).answer(down);
  expect(job.warnings).toHaveLength(2);
  expect(job.out.values).toEqual([["k", 1]]);
});

test("a call that outlasts its deadline is halved, and calls grow again later", async () => {
  const job = await rig(total);
  await job.send(...ones(8));
  await job.tick(9_999);
  expect(job.calls[0].signal.aborted).toBe(false);
  for (const ms of [1, 10, 10_000, 20]) await job.tick(ms);
  await job.send(...ones(64));
  await job.answerAll();
  expect(job.calls.map(({ inputs }) => inputs)).toEqual([8, 4, ...Array(32).fill(2), 4, 4]);
  expect(job.warnings).toEqual([expect.stringContaining("no reply within 10000 ms")]);
  expect(job.out.values).toEqual(ones(72).map((_, n) => ["k", n + 1]));
});

const producing = (output) => ({ results: [{ ...DONE, outputs: [{ output: "", valueJson: "1", ...output }] }] });
const setting = (timer) => ({ results: [{ ...DONE, timers: [{ tag: "t", time: 0, domain: "event", ...timer }] }] });

test.each([
  ["it has 0 keys, and the request had 1", { keys: [] }],
  ["it has key 'other'", replyWith({ key: "other" })],
  ["it has 2 results for 1 inputs", replyWith({ results: [DONE, DONE] })],
  ["the limit is 1048576", replyWith({ state: new Uint8Array(1_048_577) })],
  ["view_json is '{'", replyWith({ viewJson: "{" })],
  ["value_json is 'NaN'", replyWith(producing({ valueJson: "NaN" }))],
  ["timestamp is 1000000000000000000", replyWith(producing({ timestamp: 1e18 }))],
  ["the time of timer 't'", replyWith(setting({ time: 1e18 }))],
  ["tag is longer", replyWith(setting({ tag: "t".repeat(65_537) }))],
])("a malformed reply stops the job, which loses nothing: %s", async (fault, reply) => {
  const job = await rig(total, { deadLetters: true });
  await job.send({ n: 5 });
  await job.calls[0].answer(reply);
  expect(job.failure.message).toContain('stage "stage": the service at 127.0.0.1:1 gave a malformed reply');
  expect(job.failure.message).toContain(fault);
  await job.restart();
  await job.answerAll();
  expect([job.out.values, job.letters.values]).toEqual([[["k", 5]], []]);
});

test("a failed input has no effect, even if the service reports some", async () => {
  const job = await rig(total, { deadLetters: true });
  await job.send({ n: 5 });
  await job.answerAll();
  await job.send({ n: 6 });
  const [result] = producing().results;
  await job.calls[1].answer(replyWith({ results: [{ ...result, error: { message: "no", stack: "line 3" } }] }));
  expect(job.out.values).toEqual([["k", 5]]);
  expect(job.letters.values).toMatchObject([{ value: { n: 6 }, error: "no", stack: "line 3" }]);
  expect(await job.list()).toEqual([{ key: "k", value: 5 }]);
});

test.each([
  ["its view", { state: Buffer.from("1"), viewJson: '{"a":2}' }, [{ a: 2 }]],
  ["JSON state", { state: Buffer.from('{"n":1}') }, [{ n: 1 }]],
  ["other state as bytes", { state: Buffer.from([0xff, 1]) }, [new Uint8Array([0xff, 1])]],
  ["nothing for a null view", { state: Buffer.from("1"), viewJson: "null" }, []],
  ["nothing for a key that has only a timer", setting({ time: 99 }), []],
])("a reader is shown %s", async (_, result, values) => {
  const job = await rig(total);
  await job.send({});
  await job.calls[0].answer(replyWith(result));
  expect((await job.list()).map(({ value }) => value)).toEqual(values);
});

test("serve refuses state that another kind of service wrote", async () => {
  const job = await rig(total);
  await job.send({});
  await job.calls[0].answer(replyWith({ state: Buffer.from("1") }));
  await job.send({});
  await expect(job.calls[1].answer()).rejects.toThrow("a service that does not use serve()");
});

test("a stage with state cannot change between remote and local", async () => {
  const wasRemote = await rig(total);
  await wasRemote.send({ n: 1 });
  await expect(wasRemote.restart(total)).rejects.toThrow("has the state of a remote computation, and is now local");
  const wasLocal = await rig(total);
  await wasLocal.restart(total);
  await wasLocal.send({ n: 1 });
  await expect(wasLocal.restart()).rejects.toThrow("has the state of a local computation, and is now remote");
});
