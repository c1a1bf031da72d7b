import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { onlyFields } from "../../../src/connectors/kit/source-options.js";
import { computation, count, customSource, MillraceError, pipeline, tumbling } from "../../../src/index.js";
import { testJob, testSink } from "../../../src/testing/index.js";
import { tempFolder } from "../../support/temp-folder.js";
import { Queue } from "./queue.js";

const T0 = Date.UTC(2024, 0, 1);
const SHOW = computation({
  processRecord: (ctx, { key, value, timestamp, due }) =>
    ctx.produce({ key, value, at: timestamp - T0, due: due - T0 }),
});
const at = (...seconds) => seconds.map((second) => ({ ts: T0 + 1000 * second }));
const ticks = async (times = 20) => {
  while (times-- > 0) await new Promise(setImmediate);
};

function copying(source) {
  const [app, out, rejects] = [pipeline("p"), testSink(), testSink()];
  const stream = app.read("in", source);
  stream.rejects.write("rejects", rejects);
  (source.keyed ? stream : stream.keyBy(() => "")).process("show", SHOW).write("out", out);
  return { app, out: out.values, rejects: rejects.values };
}

async function readAll(messages, options = {}, traits = {}) {
  const queue = new Queue("a");
  queue.append("a", ...messages.map((value) => (value?.value === undefined ? { value } : value)));
  const job = copying(customSource(queue.connector(traits), { finite: true, ...options }));
  await (await testJob(job.app)).finish();
  return { ...job, values: job.out.map(({ value }) => value), reasons: job.rejects.map(({ reason }) => reason) };
}

/** Counts by ten seconds, on a clock that the test moves. */
async function windowing(connector, options) {
  const [app, out, late] = [pipeline("p"), testSink(), testSink()];
  const counts = app
    .read("in", customSource(connector, { time: "ts", maxDelay: 0, ...options }))
    .window(tumbling("10s"))
    .aggregate("counts", { n: count() });
  counts.map(({ start, n }) => `${(start - T0) / 1000}: ${n}`).write("out", out);
  counts.late.write("late", late);
  const job = await testJob(app);
  const run = async (by = 0) => {
    for (const step of [0, by, 0]) await ticks().then(() => job.advanceClock(step));
    return out.values;
  };
  return { job, run, late: late.values, until: (values) => expect.poll(run, { timeout: 20_000 }).toEqual(values) };
}

/** The reader with the test in the engine's place. */
async function readerOf(source) {
  const share = { index: 0, count: 1, takes: () => true };
  const warnings = [];
  const reader = await source.open({ positions: new Map(), share, wake() {}, warn: (text) => warnings.push(text) });
  onTestFinished(() => reader.close());
  await ticks();
  return Object.assign(reader, { warnings });
}

test("JSON is read the same by the fast path and the plain one, whatever the chunks", async () => {
  const usual = Array.from({ length: 60 }, (_, n) => `{"n":${n},"s":"é${n}"}`);
  const odd = ['{"n":9007199254740993,"s":""}', ' {"n":1,\n"s":"x"} ', "7", "null", '{"n":1,"s":"a"}{"n":2,"s":"b"}'];
  const cut = ['{"n":1,"s":"a', 'b"}', ""];
  for (const chunkSize of [1, 7, 100]) {
    const messages = [...usual, ...odd, ...cut].map((text, index) => (index % 2 ? text : Buffer.from(text)));
    const { values, rejects } = await readAll(messages, {}, { chunkSize });
    expect(values).toEqual([...usual.map(JSON.parse), { n: 9007199254740993n, s: "" }, { n: 1, s: "x" }, 7, null]);
    expect(rejects.map(({ line, text }) => [line, text])).toEqual([odd[4], ...cut].map((text, n) => [65 + n, text]));
  }
});

test("a bad record names its partition and offset, and keeps its bytes", async () => {
  const { rejects } = await readAll([{ value: Buffer.from([0x22, 0xff, 0x22]), offset: 41 }, "1".repeat(9 << 20)]);
  expect(rejects[0]).toEqual({
    file: "the queue, partition a",
    line: 41,
    reason: "the message is not UTF-8",
    text: "Iv8i",
  });
  expect(rejects[1].reason).toMatch(/limit of 8 MiB/);
});

test("formats, and a schema", async () => {
  expect((await readAll([" é\n"], { format: "text" })).values).toEqual([" é\n"]);
  expect((await readAll(["é"], { format: "bytes" })).values).toEqual([new Uint8Array([0xc3, 0xa9])]);
  const format = (bytes, { offset }) => ({ offset, n: BigInt(bytes.toString()) });
  const schema = z.object({ offset: z.number(), n: z.bigint().positive() });
  const read = await readAll([{ value: "5", offset: 3 }, "x", { value: "-1", offset: 5 }], { format, schema });
  expect(read.values).toEqual([{ offset: 3, n: 5n }]);
  expect(read.reasons).toEqual([expect.stringMatching(/cannot be decoded/), expect.stringMatching(/"n" fails/)]);
});

test.each([
  [
    "reject",
    [
      ["k", 1, 5],
      ["", 2, 7],
    ],
    3,
  ],
  [
    "skip",
    [
      ["k", 1, 5],
      ["", 2, 7],
    ],
    2,
  ],
  [
    "keep",
    [
      ["k", 1, 5],
      ["é", null, 6],
      ["", 2, 7],
    ],
    2,
  ],
])("messages have keys and times of their own, with tombstones: %s", async (tombstones, expected, bad) => {
  const messages = [
    { value: "1", key: "k", timestamp: T0 + 5 },
    { value: null, key: Buffer.from("é"), timestamp: T0 + 6 },
    { value: "2", key: null, timestamp: T0 + 7 },
    { value: "3", key: Buffer.from([0xff]), timestamp: T0 },
    { value: "4" },
  ];
  const { out, rejects } = await readAll(messages, { keyed: true, tombstones }, { timestamps: true });
  expect(out.map(({ key, value, at }) => [key, value, at])).toEqual(expected);
  expect(rejects).toHaveLength(bad);
});

test("invariant 9: how a date is read does not depend on the chunks", async () => {
  const dates = ["01/02/2024 00:00", "13/01/2024 00:00", "02/01/2024 00:00"].map((ts) => JSON.stringify({ ts }));
  for (const chunkSize of [1, 3]) {
    const { out, reasons } = await readAll(dates, { time: "ts" }, { chunkSize });
    expect(out.map(({ at }) => at / 86_400_000)).toEqual([12, 1]);
    expect(reasons).toEqual([expect.stringMatching(/the day or the month first/)]);
  }
});

test("the command line gets only its fields, and a record that is behind whole", async () => {
  const fields = onlyFields([
    { path: "a.k", as: "text", required: true },
    { path: "n", as: "number" },
  ]);
  const texts = [`{"ts":${T0 + 9},"a":{"k":1.50},"n":2}`, `{"ts":${T0},\n  "a":{"k":"x y"}}`, `{"ts":${T0}}`];
  const { values, reasons } = await readAll(texts, { time: "ts", maxDelay: 0, ...fields });
  expect(values).toEqual([
    ["1.50", 2],
    ["x y", null, `{"ts":${T0},"a":{"k":"x y"}}`],
  ]);
  expect(reasons).toEqual([expect.stringMatching(/no field "a.k"/)]);
  await expect(readAll(['{"m":1}'], onlyFields([{ path: "n", as: "number" }]))).rejects.toThrow(
    'the queue: no record has the field "n"; the fields are "m"',
  );
});

test.each([false, true])("children follow their parents, from their watermark (restarts: %s)", async (restarts) => {
  const queue = new Queue({ name: "left", share: 0 }, { name: "right", share: 0 });
  queue.add("left", ...at(1, 10));
  queue.add("right", ...at(2, 30, 40, 41, 42, 43, 50));
  const { app, out } = copying(customSource(queue.connector({ listEvery: 3_600_000 }), { time: "ts", maxDelay: 0 }));
  const job = await testJob(app, { shards: 2, restartAfterEveryCommit: restarts });
  const read = () => job.advanceClock(0).then(() => out.length);
  await expect.poll(read).toBe(9);
  queue.create({ name: "merged", share: 0, parents: ["left", "right", "long gone"] });
  queue.add("merged", ...at(5, 20, 60));
  queue.end("left");
  await ticks().then(read).then(ticks);
  expect(await read()).toBe(9);
  queue.add("right", ...at(51));
  queue.end("right");
  await expect.poll(read).toBe(13);
  expect(out.slice(9).map(({ at, due }) => [at / 1000, due / 1000])).toEqual([
    [51, 51],
    [5, 10],
    [20, 20],
    [60, 60],
  ]);
  queue.partitions.delete("left");
  await job.restart();
  queue.add("merged", ...at(61));
  await expect.poll(read).toBe(14);
});

test("parents in a circle are an error, not an empty input", async () => {
  const queue = new Queue({ name: "a", parents: ["b"] }, { name: "b", parents: ["a"] });
  await expect(readerOf(customSource(queue.connector(), { finite: true }))).rejects.toThrow(/their own ancestors/);
});

test("a partition that appears later is read, and one that vanishes unread is an error", async () => {
  const queue = new Queue("a");
  const { job, until } = await windowing(queue.connector({ listEvery: 5 }));
  queue.create("b");
  queue.add("b", ...at(1, 11));
  await expect.poll(() => queue.served).toBe(2);
  queue.add("a", ...at(12));
  await until(["0: 1"]);
  queue.partitions.delete("b");
  await expect(job.restart()).rejects.toThrow(/partition "b" of the queue had not been read to its end/);
});

test("a quiet partition goes idle although its position is stored again and again", async () => {
  const queue = new Queue("busy", "quiet");
  queue.add("busy", ...at(1, 11));
  const { run } = await windowing(queue.connector(), { idle: "1m" });
  expect(await run("40s")).toEqual([]);
  queue.add("busy", ...at(12));
  expect(await run("40s")).toEqual(["0: 1"]);
});

test("no partition goes idle in an outage, not even one that waits behind another", async () => {
  const queue = new Queue("a", "b");
  queue.add("a", ...at(1));
  queue.add("b", ...at(2));
  const { run, until, late } = await windowing(queue.connector(), { idle: "1m" });
  await run();
  queue.setDown(true);
  expect(await run("1h")).toEqual([]);
  queue.add("a", ...at(25));
  queue.add("b", ...at(3, 26));
  queue.setDown(false);
  await until(["0: 3"]);
  expect(late).toEqual([]);
});

test("a first listing that fails holds the watermark, and is waited for", async () => {
  const queue = new Queue("a");
  queue.add("a", 1);
  queue.setDown(true);
  const reader = await readerOf(customSource(queue.connector()));
  expect(reader.partitions().map((name) => reader.poll(name))).toEqual(["loading"]);
  await expect.poll(() => reader.warnings, { timeout: 20_000 }).toEqual(["waiting for the queue: connection refused"]);
  queue.setDown(false);
  await expect.poll(() => reader.poll("a").values, { timeout: 20_000 }).toEqual([1]);
  expect(reader.warnings[1]).toBe("the queue is back");
});

test("invariant 8: it reads ahead only so far, and acknowledges only what is committed", async () => {
  const queue = new Queue("a", "b");
  const big = { value: JSON.stringify("x".repeat(1 << 20)) };
  for (const name of ["a", "b"]) queue.append(name, ...Array(100).fill(big));
  const reader = await readerOf(customSource(queue.connector({ chunkSize: 1 })));
  expect(queue.served).toBeLessThanOrEqual(34);
  const batch = reader.poll("a");
  expect(queue.commits).toEqual([]);
  batch.committed();
  expect(queue.commits).toEqual([["a", 1]]);
});

test("keepOpen goes on in the next run, and a finished job refuses new input", async () => {
  const queue = new Queue("a");
  const state = join(tempFolder(), "state");
  const out = testSink();
  const run = (options) => {
    const app = pipeline("p");
    app
      .read("in", customSource(queue.connector(), { time: "ts", ...options }))
      .window(tumbling("10s"))
      .aggregate("counts", { n: count() })
      .map(({ n }) => n)
      .write("out", out);
    return app.run({ state }).then(() => out.take());
  };
  queue.add("a", ...at(1, 2));
  expect(await run({ keepOpen: true })).toEqual([]);
  queue.add("a", ...at(3, 20));
  expect(await run({ keepOpen: true })).toEqual([3]);
  expect(await run({ finite: true })).toEqual([1]);
  expect(await run({ finite: true })).toEqual([]);
  queue.add("a", ...at(30));
  await expect(run({ finite: true })).rejects.toThrow(/partition a has new input, but the job .* has finished/);
});

test.each([
  [() => null.length, /^cannot read it: Cannot read properties/],
  [() => Promise.reject(new MillraceError("FIX_INPUT", "it has expired")), /^it has expired$/],
  [() => ({ messages: [{ value: {} }], position: 1 }), /belongs in `values`/],
  [() => ({ values: [1] }), /records with no `position`/],
])("what no retry would mend stops the job: %#", async (chunk, message) => {
  const connect = () => ({
    partitions: () => ["a"],
    async *read() {
      yield await chunk();
    },
  });
  await expect(copying(customSource({ name: "it", connect })).app.run()).rejects.toThrow(message);
});

test.each([
  [{ maxdelay: 1 }, /no option "maxdelay"/],
  [{ format: "avro" }, /`format` must be/],
  [{ format: "text", time: "ts" }, /has no fields/],
  [{ tombstones: true }, /`tombstones` must be/],
  [{ finite: true, keepOpen: true }, /cannot be used together/],
])("%j is refused", (options, message) => {
  expect(() => customSource(new Queue().connector(), options)).toThrow(message);
});
