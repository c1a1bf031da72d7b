import { join } from "node:path";
import { fileSource } from "millrace";
import { testSink } from "millrace/testing";
import { inputs, topology } from "millrace/topology";
import { expect, test } from "vitest";
import { checkGuarantee } from "../../src/pipeline/check-guarantee.js";
import { tempFolder } from "../support/temp-folder.js";
import { listSpout, sorted, upTo } from "./rig.js";

const QUIET = { onWarning() {} };
const passOn = (task) => ({ execute: (tuple) => task.emit(tuple, tuple.value) });

test("a spout hears of each failure, and is acknowledged only once its message has been written", async () => {
  const [heard, out, dead] = [[], testSink(), testSink()];
  const app = topology("test", { retries: 1, retryDelay: 1 });
  const written = [];
  const spout = app.spout("spout", (task) => ({
    ...listSpout(["fine", "once", "never"], heard)(task),
    async ack(id) {
      written.push(...out.take());
      const isWritten = written.includes(["fine", "once"][id]);
      await new Promise(setImmediate);
      heard.push(["ack", id, isWritten]);
    },
  }));
  let failed = false;
  const flaky = (task) => ({
    execute(tuple) {
      const fails = tuple.value === "never" || (tuple.value === "once" && !failed);
      failed ||= tuple.value === "once";
      return fails ? task.fail(tuple, "no") : task.emit(tuple, tuple.value);
    },
  });
  spout.shuffle().bolt("flaky", flaky).write("out", out);
  spout.deadLetters.write("dead", dead);
  await app.run(QUIET);
  const failure = (willReplay) => ({ reason: 'bolt "flaky": no', willReplay });
  expect(heard.toSorted((a, b) => a[1] - b[1])).toEqual([
    ["ack", 0, true],
    ["fail", 1, failure(true)],
    ["ack", 1, true],
    ["fail", 2, failure(true)],
    ["fail", 2, failure(false)],
  ]);
  expect(dead.take()).toMatchObject([{ value: "never", tries: 2 }]);
});

test.each(["at-least-once", "at-most-once"])(
  "under %s each task's messages are acknowledged once",
  async (guarantee) => {
    const [heard, out] = [[], testSink()];
    const app = topology("test", { guarantee });
    const later = (task) => ({
      execute: (tuple) => void setImmediate(() => [task.emit(tuple, tuple.value), task.ack(tuple)]),
    });
    const spout = app.spout("spout", listSpout(upTo(500), heard), { tasks: 3 });
    spout.shuffle().bolt("later", later, { tasks: 2, ack: "manual" }).write("out", out);
    await app.run();
    expect(sorted(out.take())).toEqual(upTo(500));
    expect(sorted(heard.map(([what, id]) => what === "ack" && id))).toEqual(upTo(500));
  },
);

test("endless tasks take turns, are told to stop, and resume after what was done", async () => {
  const state = join(tempFolder(), "state");
  const [acked, resumed, signals] = [[0, 0, 0], [], []];
  for (const goal of [300, 600]) {
    const stop = new AbortController();
    const before = [...acked];
    const endless = (task) => {
      let last = task.resumeAfter ?? 0;
      resumed[task.index] = last;
      signals.push(task.signal);
      return {
        next: task.index < 2 ? () => task.emit(++last, last) : async () => task.emit(++last, last),
        ack(id) {
          acked[task.index] = id;
          if (acked.every((id, index) => id >= before[index] + goal)) stop.abort();
        },
      };
    };
    const app = topology("test");
    app.spout("spout", endless, { tasks: 3 }).shuffle().bolt("pass", passOn);
    await app.run({ state, signal: stop.signal });
    for (const [index, id] of resumed.entries()) {
      expect(id).toBeLessThanOrEqual(before[index]);
      expect(id).toBeGreaterThanOrEqual(before[index] / 4);
    }
  }
  expect(signals.map(({ aborted }) => aborted)).toEqual(Array(6).fill(true));
});

test("a promise that never settles is given up, and its task goes on", async () => {
  const out = testSink();
  const app = topology("test", { timeout: 50, retryDelay: 1, retries: Number.POSITIVE_INFINITY });
  let calls = 0;
  const hangs = (task) => ({ execute: (tuple) => (calls++ ? task.emit(tuple, tuple.value) : new Promise(() => {})) });
  app
    .spout("spout", listSpout(upTo(3)))
    .shuffle()
    .bolt("hangs", hangs)
    .write("out", out);
  await app.run();
  expect(new Set(out.take())).toEqual(new Set(upTo(3)));
});

const boom = () => {
  throw new Error("boom");
};
const idle = { execute() {} };

test.each([
  [(task) => ({ ...listSpout([1])(task), next: async () => boom() }), idle, 'task 0 of spout "s" failed in next: boom'],
  [(task) => ({ ...listSpout([1])(task), ack: async () => boom() }), idle, 'task 0 of spout "s" failed in ack: boom'],
  [(task) => ({ next: () => task.emit(1) }), idle, "a message needs an id"],
  [(task) => ({ next: () => [task.end(), task.emit(1, 1)] }), idle, "after the task had ended"],
  [async () => ({ next() {} }), idle, "could not start: its function must return { next"],
  [listSpout([1]), {}, 'task 0 of bolt "b" could not start: its function must return { execute'],
  [listSpout([1]), { ...idle, tick: boom }, 'task 0 of bolt "b" failed in tick: boom'],
  [listSpout([1]), { execute: boom }, 'failed on its last try: bolt "b": boom'],
])("a fault in user code stops the run (%#)", async (spout, bolt, message) => {
  const app = topology("test", { retries: 0 });
  app
    .spout("s", spout)
    .shuffle()
    .bolt("b", () => bolt);
  await expect(app.run(QUIET)).rejects.toMatchObject({
    code: "FIX_HANDLER",
    message: expect.stringContaining(message),
  });
});

const spoutOf = (app) => app.spout("s", listSpout([]));

test.each([
  [() => topology("t", { guarantee: "exactly-once" }), 'cannot be "exactly-once"'],
  [() => topology("t", { timeOut: "1s" }), 'there is no option "timeOut"'],
  [() => topology("t", { timeout: 0 }), "timeout must be from 1ms"],
  [() => topology("t", { minPending: 9, maxPending: 8 }), "minPending must be a whole number from 1 to 8"],
  [() => topology("t", { retries: -1 }), "retries must be"],
  [(app) => app.spout("s", { next() {} }), "needs a source or a function"],
  [(app) => app.spout("s", fileSource("a.csv"), { tasks: 2 }), "a source's tasks are its partitions"],
  [(app) => spoutOf(app).fields("id"), "fields takes a function"],
  [(app) => spoutOf(app).all().bolt("b", idle), "needs a function that starts a task"],
  [(app) => spoutOf(app).all().bolt("s", passOn), "used twice"],
  [(app) => spoutOf(app).all().bolt("b", passOn, { tasks: 1025 }), "tasks must be a whole number from 1 to 1024"],
  [(app) => spoutOf(app).all().bolt("b", passOn, { ack: true }), 'ack is "auto" or "manual"'],
  [(app) => inputs({ a: spoutOf(app) }), '"a" has no grouping'],
  [(app) => inputs({ a: spoutOf(app).all(), b: spoutOf(topology("u")).all() }), '"b" belongs to another topology'],
  [
    (app) => spoutOf(app).all().bolt("b", passOn) && checkGuarantee({ ...app.topology(), guarantee: "exactly-once" }),
    '"b" cannot run exactly-once',
  ],
])("a mistake is refused as the topology is built (%#)", (build, message) => {
  expect(() => build(topology("t"))).toThrow(message);
});
