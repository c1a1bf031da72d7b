import { createReadStream } from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { LineSplitter } from "../../../src/connectors/iterable/line-splitter.js";
import { iterableSource, pipeline } from "../../../src/index.js";
import { PipeWatch } from "../../../src/runtime/host/pipe-watch.js";
import { sourceChecks, testJob, testSink } from "../../../src/testing/index.js";
import { tempFolder } from "../../support/temp-folder.js";
import { Queue } from "./queue.js";

function copying(source) {
  const [app, out, rejects] = [pipeline("p"), testSink(), testSink()];
  const stream = app.read("in", source);
  stream.write("out", out);
  stream.rejects.write("rejects", rejects);
  return { app, out: out.values, rejects: rejects.values };
}

async function readAll(source, options) {
  const job = copying(source);
  await (await testJob(job.app, options)).finish();
  return job;
}

function fixture() {
  const queue = new Queue("a");
  async function* recordsAfter({ position = -1, signal }) {
    for await (const { messages } of queue
      .connector()
      .connect({})
      .read("a", position + 1, signal)) {
      for (const { value } of messages) yield JSON.parse(value);
    }
  }
  return {
    source: (options) => iterableSource(recordsAfter, { ...options, position: (record) => record.id }),
    append: (records) => queue.add("a", ...records),
    down: () => queue.setDown(true),
    up: () => queue.setDown(false),
  };
}

test.each(sourceChecks(fixture))("with a position, it $name", async ({ name, run }) => {
  expect(await run()).toBe(/bad record|present end/.test(name) ? "skipped" : "passed");
});

test("streams of objects, of bytes and of messages", async () => {
  const bytes = Buffer.from('{"s":"é"}\n{"s":2}');
  const pieces = [bytes.subarray(0, 7), bytes.subarray(7)];
  const expected = [{ s: "é" }, { s: 2 }];
  const sources = [
    iterableSource(Readable.from(expected)),
    iterableSource(Readable.from(pieces, { objectMode: false }).setEncoding("utf8")),
    iterableSource(Readable.toWeb(Readable.from(pieces))),
    iterableSource(async () => expected.map((value) => JSON.stringify(value, null, 2)), { format: "json" }),
  ];
  for (const source of sources) expect((await readAll(source, { shards: 2 })).out).toEqual(expected);
});

test("lines resume at their byte, and a bad one is named", async () => {
  const lines = Array.from({ length: 40 }, (_, n) => (n === 30 ? "{oops" : `{"é":${n}}`));
  const path = join(tempFolder({ in: `\ufeff${lines.join("\r\n\n")}` }), "in");
  const starts = new Set();
  async function* open({ position = 0 }) {
    starts.add(position);
    const stream = createReadStream(path, { start: position, end: position + 149 });
    yield* stream;
    if (stream.bytesRead === 150) throw new Error("the connection was cut");
  }
  const { out, rejects } = await readAll(iterableSource(open, { position: "count" }));
  expect(out).toEqual(lines.toSpliced(30, 1).map((line) => JSON.parse(line)));
  expect(rejects).toMatchObject([{ line: 61, text: "{oops" }]);
  expect(starts.size).toBeGreaterThan(2);
});

test("lines do not depend on the cuts", () => {
  const property = fc.property(fc.array(fc.string({ unit: fc.constantFrom("a", "é", "\n", "\r\n") })), (pieces) => {
    const splitter = new LineSplitter(0, 0);
    const messages = [...pieces.flatMap((piece) => splitter.split([piece])), ...splitter.end()];
    const lines = pieces.join("").split(/\r?\n/);
    expect(messages.map(({ value, offset }) => [String(value), offset])).toEqual(
      lines.map((line, index) => [line, index + 1]).filter(([line]) => line !== ""),
    );
    expect(splitter.sizeBytes).toBe(Buffer.byteLength(pieces.join("")));
  });
  fc.assert(property, { seed: 1, numRuns: 50, endOnFailure: true });
});

test("with no position it says that it cannot resume, and lets go of its stream", async () => {
  const state = join(tempFolder(), "state");
  const warnings = [];
  for (const value of [1, 2]) {
    const [stream, stopping] = [new PassThrough({ objectMode: true }), new AbortController()];
    const { app, out } = copying(iterableSource(stream));
    const done = app.run({ state, signal: stopping.signal, onWarning: (text) => warnings.push(text) });
    stream.write(value);
    await expect.poll(() => out.length + warnings.length, { timeout: 20_000 }).toBeGreaterThan(0);
    stopping.abort();
    await done;
    expect([stream.destroyed, warnings.length]).toEqual([true, value - 1]);
  }
  expect(warnings[0]).toMatch(/cannot be resumed/);
});

test("an endless iterable is taken from only as fast as the job reads", async () => {
  let taken = 0;
  const source = iterableSource(function* () {
    for (;;) yield taken++;
  });
  const reader = await source.open({ positions: new Map(), share: { takes: () => true }, wake() {} });
  for (let turn = 0; turn < 100; turn++) await new Promise(setImmediate);
  await reader.close();
  expect(taken).toBeGreaterThan(0);
  expect(taken).toBeLessThan(40_000);
});

test("a worker that has read an iterable with no position is not to be restarted or moved", async () => {
  for (const [position, pipe] of [
    [undefined, "an iterable with no `position`"],
    ["count", undefined],
  ]) {
    const watch = new PipeWatch(copying(iterableSource(() => [], { position })).app.topology());
    const context = { positions: new Map(), share: { takes: () => true }, wake() {} };
    await (await watch.topology.stages[0].source.open(context)).close();
    expect(watch.pipe).toBe(pipe);
  }
});

test("mistakes", async () => {
  expect(() => iterableSource([1])).toThrow(/a function that returns one or an array/);
  expect(() => iterableSource(Readable.from([]), { position: "count" })).toThrow(/needs a function/);
  await expect(readAll(iterableSource(({ position }) => [position]))).rejects.toThrow(/`position` must say/);
  await expect(readAll(iterableSource(() => [{}], { position: ({ id }) => id }))).rejects.toThrow(/gave undefined/);
  await expect(readAll(iterableSource(() => [{}], { format: "json" }))).rejects.toThrow(/text or bytes/);
  const broken = new PassThrough().on("error", () => {}).destroy(new Error("it broke"));
  await expect(readAll(iterableSource(broken))).rejects.toThrow("cannot read the iterable: it broke");
});
