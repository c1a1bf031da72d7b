import { inputs } from "millrace/topology";
import { describe, expect, test } from "vitest";
import { scripted, sorted, upTo } from "./rig.js";

const tellTask = (task) => ({ execute: (tuple) => task.emit(tuple, { task: task.index, value: tuple.value }) });
const valuesByTask = (rows, count) =>
  upTo(count).map((index) => rows.filter(({ task }) => task === index).map(({ value }) => value));

describe.each([1, 3])("groupings on %i shards", (shards) => {
  const grouped = async (group, values) => {
    const { send, take } = await scripted((spout) => ({ out: group(spout).bolt("b", tellTask, { tasks: 4 }) }), {
      shards,
    });
    await send(...values);
    return valuesByTask(take("out"), 4);
  };

  test("shuffle gives each task an equal share", async () => {
    const shares = await grouped((spout) => spout.shuffle(), upTo(100));
    expect(shares.map(({ length }) => length)).toEqual([25, 25, 25, 25]);
    expect(sorted(shares.flat())).toEqual(upTo(100));
  });

  test("fields gives equal fields to one task, in order", async () => {
    const shares = await grouped((spout) => spout.fields((n) => [n % 10, n % 4 === 0]), upTo(100));
    const tasksOf = (rest) => shares.filter((share) => share.some((n) => n % 20 === rest));
    expect(upTo(20).map((rest) => tasksOf(rest).length)).toEqual(Array(20).fill(1));
    expect(shares.every((share) => share.length > 0)).toBe(true);
    expect(shares).toEqual(shares.map(sorted));
  });

  test("all gives every task its own copy", async () => {
    const change = (task) => ({ execute: (tuple) => task.emit(tuple, [task.index, ++tuple.value.n]) });
    const { send, take } = await scripted((spout) => ({ out: spout.all().bolt("b", change, { tasks: 3 }) }), {
      shards,
    });
    await send({ n: 1 });
    expect(take("out").sort()).toEqual(upTo(3).map((task) => [task, 2]));
  });

  test("global gives everything to task 0", async () => {
    expect(await grouped((spout) => spout.global(), upTo(5))).toEqual([upTo(5), [], [], []]);
  });

  test("direct gives a tuple to the task that the emit, or else a function, names", async () => {
    const direct = (task) => ({ execute: (tuple) => task.emit(tuple, tuple.value, { task: 3 - (tuple.value % 4) }) });
    const named = await grouped((spout) => spout.shuffle().bolt("a", direct).direct(), upTo(5));
    expect(named).toEqual([[3], [2], [1], [0, 4]]);
    expect(await grouped((spout) => spout.direct((n, count) => n % count), upTo(5))).toEqual([[0, 4], [1], [2], [3]]);
  });
});

test("named streams are apart, and one may be read by a bolt and a sink", async () => {
  const part = (task) => ({
    execute: (tuple) => (tuple.value > 9 ? task.emitTo("big", tuple, tuple.value) : task.emit(tuple, tuple.value)),
  });
  const { send, take } = await scripted((spout) => {
    const small = spout.shuffle().bolt("part", part);
    return { small, big: small.stream("big"), told: small.stream("big").global().bolt("tell", tellTask) };
  });
  await send(1, 10, 2);
  expect([take("small"), take("big"), take("told")]).toEqual([[1, 2], [10], [{ task: 0, value: 10 }]]);
});

test("a failure replays the message as it was, after a backoff, until it is a dead letter", async () => {
  const seen = [];
  const flaky = (task) => ({
    execute(tuple) {
      seen.push(tuple.value.name);
      const { name } = tuple.value;
      tuple.value.name = "changed";
      if (name === "never" || seen.length === 1) throw new Error(`no ${name}`);
      task.emit(tuple, name);
    },
  });
  const { job, send, take } = await scripted(
    (spout) => ({ out: spout.shuffle().bolt("b", flaky), dead: spout.deadLetters }),
    {
      retries: 2,
      retryDelay: "1s",
    },
  );
  await send({ name: "once" }, { name: "never" }, { name: "fine" });
  await job.advanceClock(499);
  expect(take("out")).toEqual(["fine"]);
  await job.advanceClock(501);
  expect([take("out"), take("dead")]).toEqual([["once"], []]);
  await job.advanceClock("2s");
  expect(take("dead")).toMatchObject([{ value: { name: "never" }, tries: 3, error: 'bolt "b": no never' }]);
  expect(seen.toSorted()).toEqual(["fine", "never", "never", "never", "once", "once"]);
});

test("a tuple that is not acknowledged is replayed at its timeout, and its neighbours are not", async () => {
  const seen = [];
  const forget = (task) => ({ execute: (tuple) => seen.push(tuple.value) === 2 || task.ack(tuple) });
  const { job, send } = await scripted((spout) => void spout.shuffle().bolt("b", forget, { ack: "manual" }) ?? {});
  await send("a", "b", "c");
  await job.advanceClock(29_999);
  expect(seen).toEqual(["a", "b", "c"]);
  for (const step of [1, "1s", "1m", "1m"]) await job.advanceClock(step);
  expect(seen).toEqual(["a", "b", "c", "b"]);
});

describe.each([1, 2])("with several anchors, on %i shards", (shards) => {
  /** Joins each two tuples, and fails the first result further on. */
  async function joined(sides, values) {
    const join = (task) => {
      const held = [];
      return {
        execute(tuple) {
          if (held.push(tuple) < 2) return;
          task.emit(held, held.map(({ input, value }) => input + value).sort());
          for (const each of held.splice(0)) task.ack(each);
        },
      };
    };
    let failures = 1;
    const picky = (task) => ({
      execute: (tuple) => (failures-- > 0 ? task.fail(tuple) : task.emit(tuple, tuple.value)),
    });
    const { job, send, take } = await scripted(
      (spout) => ({
        out: inputs(sides(spout))
          .bolt("join", join, { ack: "manual" })
          .direct(() => 1)
          .bolt("picky", picky, { tasks: 2 }),
      }),
      { shards },
    );
    await send(...values);
    expect(take("out")).toEqual([]);
    for (const step of ["1s", "1m", "1m"]) await job.advanceClock(step);
    return take("out");
  }

  test("a failure replays every message that the tuple came from", async () => {
    expect(await joined((spout) => ({ x: spout.global() }), [1, 2])).toEqual([["x1", "x2"]]);
  });

  test("two anchors in one tree do not cancel out", async () => {
    expect(await joined((spout) => ({ x: spout.global(), y: spout.all() }), [1])).toEqual([["x1", "y1"]]);
  });
});

test("a crash replays what a bolt holds, and keeps its state", async () => {
  let holds = true;
  const count = (task) => ({
    execute(tuple) {
      task.state.set("n", { n: (task.state.get("n")?.n ?? 0) + 1 });
      if (holds) return;
      task.emit(tuple, [tuple.value, task.state.get("n").n]);
      task.state.delete("n");
      task.emit(tuple, task.state.get("n") ?? "gone");
      task.ack(tuple);
    },
  });
  const { job, send, take } = await scripted((spout) => ({ out: spout.global().bolt("b", count, { ack: "manual" }) }));
  await send("a");
  holds = false;
  await job.restart();
  expect(take("out")).toEqual([["a", 2], "gone"]);
});

test("a task runs as many promises at once as its concurrency, in order of arrival", async () => {
  const begun = [];
  let [running, most] = [0, 0];
  const slow = (task) => ({
    async execute(tuple) {
      begun.push(tuple.value);
      most = Math.max(most, ++running);
      await new Promise(setImmediate);
      running--;
      task.emit(tuple, tuple.value);
    },
  });
  const { send, take } = await scripted((spout) => ({ out: spout.shuffle().bolt("b", slow, { concurrency: 3 }) }));
  await send(...upTo(50));
  expect([begun, sorted(take("out")), most]).toEqual([upTo(50), upTo(50), 3]);
});

test("a tick may settle tuples, and there is a last one when the input ends", async () => {
  const batch = (task) => {
    const held = [];
    return {
      execute: (tuple) => held.push(tuple),
      async tick() {
        await null;
        task.emit(held, held.length);
        for (const tuple of held.splice(0)) task.ack(tuple);
      },
    };
  };
  const { job, send, take } = await scripted((spout) => ({
    out: spout.global().bolt("b", batch, { ack: "manual", tick: "1s" }),
  }));
  await send("a", "b");
  await job.advanceClock(999);
  expect(take("out")).toEqual([]);
  await job.advanceClock(1);
  expect(take("out")).toEqual([2]);
  await job.finish();
  expect(take("out")).toEqual([0]);
});

test("at-most-once replays nothing, and ends although a bolt keeps its tuples", async () => {
  const seen = [];
  let stoppedAfter = [];
  const keep = (task) => {
    task.signal.addEventListener("abort", () => {
      stoppedAfter = [...seen];
    });
    return { execute: (tuple) => seen.push(tuple.value), tick: () => seen.push("last tick") };
  };
  const build = (spout) => ({ out: spout.global().bolt("b", keep, { ack: "manual" }) });
  const { job, send } = await scripted(build, { guarantee: "at-most-once", timeout: "3s" });
  await send("a");
  await job.advanceClock("1m");
  await send("b");
  expect((await job.finish()).status).toBe("finished");
  expect(stoppedAfter).toEqual(["a", "b", "last tick"]);
});

describe("a failure that nothing can replay", () => {
  const refuse = () => ({ execute: () => Promise.reject(new Error("no")) });
  const loose = (task) => ({ execute: (tuple) => task.emit([], tuple.value) });

  test.each([
    ["at-most-once", (spout) => spout],
    ["at-least-once", (spout) => spout.shuffle().bolt("loose", loose)],
  ])("under %s is the bolt's dead letter, or stops the run", async (guarantee, from) => {
    const read = await scripted((spout) => ({ dead: from(spout).shuffle().bolt("b", refuse).deadLetters }), {
      guarantee,
    });
    await read.send(7);
    expect(read.take("dead")).toMatchObject([{ stage: "b", value: 7, error: "no" }]);
    const unread = await scripted((spout) => ({ out: from(spout).shuffle().bolt("b", refuse) }), { guarantee });
    await expect(unread.send(7)).rejects.toThrow(/bolt "b" failed on tuple 7 .*\.deadLetters.*: no/);
  });
});

test.each([
  ["an emit with no anchor", (task, tuple) => task.emit(tuple.value), /is not a tuple.*task\.emit\(tuple, value\)/],
  ["an emit after ack", (task, tuple) => [task.ack(tuple), task.emit(tuple, 1)], /has already been acked; emit first/],
  ["a value that cannot be sent", (task, tuple) => task.emit(tuple, () => {}, { task: 0 }), /a function cannot be/],
  ["a direct emit with no task", (task, tuple) => task.emit(tuple, 1), /emit with \{ task \}/],
  ["a direct emit out of range", (task, tuple) => task.emit(tuple, 1, { task: 2 }), /index from 0 to 1/],
])("%s is explained", async (_, misuse, message) => {
  const start = (task) => ({ execute: (tuple) => void misuse(task, tuple) });
  const build = (spout) => ({ out: spout.shuffle().bolt("a", start).direct().bolt("b", tellTask, { tasks: 2 }) });
  const { send } = await scripted(build, { retries: 0 });
  await expect(send(7)).rejects.toThrow(message);
});
