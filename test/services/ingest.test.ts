import { status } from "@grpc/grpc-js";
import { expect, test } from "vitest";
import { z } from "zod";
import { grpcSink } from "../../src/connectors/grpc-sink/index.js";
import { grpcSource } from "../../src/connectors/grpc-source/index.js";
import { count, pipeline, tumbling } from "../../src/index.js";
import { endingOf } from "../../src/rpc/connector-owner.js";
import { toProtoValue } from "../../src/rpc/json-value.js";
import { encoded, numbers, relay, serve } from "./served.js";

const plain = (...values) => values.map((value) => ({ json: JSON.stringify(value) }));
const withIds = (...ids) => ids.map((id) => ({ id, json: JSON.stringify(id) }));
const timed = (...times) => times.map((timestampMs) => ({ json: "{}", timestampMs }));
const perSecond = (stream) =>
  stream
    .window(tumbling("1s"))
    .aggregate("seconds", { count: count() })
    .map((row) => [row.start.getTime(), row.count]);

test("an id counts once: within a request, between producers and after a restart", async () => {
  const job = await serve(relay());
  expect(await job.send({ records: withIds("a", "b", "a") })).toEqual({ accepted: 2, duplicates: 1, nextSequence: 0 });
  expect(await job.send({ producer: "p", records: withIds("b", "c") })).toMatchObject({ accepted: 1, duplicates: 1 });
  await job.restart();
  expect(await job.send({ records: withIds("a", "c") })).toMatchObject({ accepted: 0, duplicates: 2 });
  expect(await job.send({ records: plain("d", "d") })).toMatchObject({ accepted: 2, duplicates: 0 });
  expect(await job.values(5)).toEqual(["a", "b", "c", "d", "d"]);
});

test("a sequence number counts once, and neither a gap nor a fresh start drops a record silently", async () => {
  const job = await serve(relay());
  const send = (sequence, ...values) => job.send({ producer: "p", sequence, records: plain(...values) });
  expect(await send(2, 2)).toMatch(/^FAILED_PRECONDITION: .*sent sequence 2, but its next is 1/);
  expect(await send(1, 1, 2)).toEqual({ accepted: 2, duplicates: 0, nextSequence: 3 });
  await job.restart();
  expect(await job.send({ producer: "p" })).toMatchObject({ nextSequence: 3 });
  expect(await send(4, 4)).toMatch(/its next is 3/);
  expect(await send(2, 2, 3)).toEqual({ accepted: 1, duplicates: 1, nextSequence: 4 });
  expect(await send(1, 1)).toEqual({ accepted: 0, duplicates: 1, nextSequence: 4 });
  expect(await send(1, "other")).toMatch(/^FAILED_PRECONDITION: .*with a different record; go on from 4/);
  expect(await job.send({ sequence: 1, records: plain(9) })).toMatch(/^INVALID_ARGUMENT: .*name its producer/);
  await send(4, 4);
  expect(await job.values(4)).toEqual([1, 2, 3, 4]);
});

test("values arrive exactly, as text or as messages", async () => {
  const job = await serve(relay());
  const value = { name: "Zoë\n😀", tags: [1.5, null, true] };
  await job.send({ records: [{ json: ' {"n":\n12345678901234567890} ' }, { value: toProtoValue(value) }] });
  expect(await job.values(2)).toEqual([{ n: 12345678901234567890n }, value]);
});

test("a bad request is refused whole, names its record, and harms no other", async () => {
  const schema = z.any().refine((value) => value.user !== "nobody", { path: ["user"], error: "unknown" });
  const job = await serve(relay({ time: "ts", schema }));
  const good = { id: "good", json: '{"ts":"2026-01-01T00:00:00Z"}' };
  const refusals = [
    [{ json: "{" }, /^INVALID_ARGUMENT: record 1: not valid JSON/],
    [{ id: "x" }, /^INVALID_ARGUMENT: record 1: it has no value/],
    [{ json: '{"at":1}' }, /^INVALID_ARGUMENT: record 1: .*no field "ts"; it has "at"/],
    [{ json: '{"ts":"2026-02-30"}' }, /^INVALID_ARGUMENT: record 1: "2026-02-30" is not a date/],
    [{ json: '{"ts":"03/04/2026 10:00"}' }, /^INVALID_ARGUMENT: record 1: its date reads two ways/],
    [{ json: '{"ts":"2999-01-01"}' }, /^INVALID_ARGUMENT: record 1: the time 2999.* maxAhead/],
    [{ json: "{}", timestampMs: -9e15 }, /^INVALID_ARGUMENT: record 1: the time .* out of range/],
    [{ json: '{"ts":0,"user":"nobody"}' }, /^INVALID_ARGUMENT: record 1: the field "user" fails the schema: unknown/],
    [{ json: "[".repeat(100) + "]".repeat(100) }, /^INVALID_ARGUMENT: record 1: .*nested deeper/],
    [{ json: `"${"é".repeat(1 << 19)}"` }, /^RESOURCE_EXHAUSTED: record 1: .*1 MiB/],
    [{ ...good, id: "i".repeat(257) }, /^RESOURCE_EXHAUSTED: record 1: .*256 characters/],
  ];
  for (const [bad, refusal] of refusals) expect(await job.send({ records: [good, bad] })).toMatch(refusal);
  expect(await job.send({ records: Array(10_001).fill(good) })).toMatch(/^RESOURCE_EXHAUSTED: .*10000 records/);
  expect(await job.send({ records: [good], watermarkMs: 4e13 })).toMatch(/^INVALID_ARGUMENT: the watermark 3237/);
  expect(await job.send({ source: "nope", records: [good] })).toMatch(/^NOT_FOUND: .*"nope"; the job has in$/);
  expect(await job.send(Buffer.from([0x12, 0x7f]))).toMatch(/^INVALID_ARGUMENT: the request is not a SendRequest/);
  expect(await job.send({ records: [good] })).toMatchObject({ accepted: 1, duplicates: 0 });
  await job.send({ records: [{ json: '"last"', timestampMs: 0 }] });
  expect(await job.values(2)).toEqual([JSON.parse(good.json), "last"]);
});

test("a time is neither ignored nor made up", async () => {
  const arrival = await serve(relay());
  expect(await arrival.send({ records: timed(1) })).toMatch(/^INVALID_ARGUMENT: record 0: it has a timestamp, but/);
  expect(await arrival.send({ watermarkMs: 1 })).toMatch(/^INVALID_ARGUMENT: the request has a watermark, but/);
  const stamped = await serve(relay({ timestamps: true }));
  expect(await stamped.send({ records: plain(1) })).toBe("INVALID_ARGUMENT: record 0: it has no timestamp");
});

test("a stream commits what comes before a refused request, and nothing after it", async () => {
  const job = await serve(relay());
  const call = job.stream();
  call.resume();
  call.write(encoded({ producer: "p", records: plain(1, 2) }));
  call.write(encoded({ producer: "q", records: plain(3) }));
  call.write(encoded({ records: [...plain(4), { json: "}" }] }));
  call.write(encoded({ records: plain(5) }));
  const { code, metadata } = await endingOf(call);
  expect(status[code]).toBe("INVALID_ARGUMENT");
  expect(metadata.getMap()).toMatchObject({ "millrace-record": "1", "millrace-answered": "2 3 0" });
  await job.send({ records: plain(6) });
  expect((await job.values(4)).sort()).toEqual([1, 2, 3, 6]);
});

test("a stream that its caller ends is answered first", async () => {
  const call = (await serve(relay())).stream();
  const answers = [];
  call.on("data", ({ accepted }) => answers.push(accepted));
  for (const size of numbers(100, 1)) call.write(encoded({ records: plain(...numbers(size)) }));
  call.end();
  expect([(await endingOf(call)).code, answers]).toEqual([status.OK, numbers(100, 1)]);
});

test("a declared producer holds the watermark before it connects, and after a restart", async () => {
  const job = await serve(relay({ timestamps: true, watermarks: true, producers: ["eu", "us"] }, {}, perSecond));
  await job.send({ producer: "eu", records: timed(100, 1100, 200), watermarkMs: 9000 });
  await job.restart();
  expect(await job.send({ producer: "asia" })).toMatch(/^INVALID_ARGUMENT: .*"asia".* are "eu", "us"$/);
  await job.send({ producer: "us", records: timed(60_000, 300), watermarkMs: 1000 });
  await job.send({ producer: "us", records: timed(1200), watermarkMs: 2000 });
  expect(await job.values(2)).toEqual([
    [0, 3],
    [1000, 2],
  ]);
});

test("by default the watermark trails by 5s, and a producer that only asks for its sequence holds nothing", async () => {
  const job = await serve(relay({ timestamps: true }, {}, perSecond));
  expect(await job.send({ producer: "asking" })).toEqual({ accepted: 0, duplicates: 0, nextSequence: 1 });
  await job.send({ records: timed(100, 5999, 200, 6000, 300, 7000, 11_000) });
  expect(await job.values(2)).toEqual([
    [0, 2],
    [5000, 1],
  ]);
});

test("an idle producer stops holding the watermark", async () => {
  const job = await serve(relay({ timestamps: true, producers: ["here", "away"], idle: "50ms" }, {}, perSecond));
  await job.send({ producer: "here", records: timed(100, 9000) });
  expect(await job.values(1)).toEqual([[0, 1]]);
});

test("the number of producers is limited", async () => {
  const job = await serve(relay());
  await Promise.all(numbers(256).map((name) => job.send({ producer: `p${name}`, records: plain(1) })));
  expect(await job.send({ producer: "one more", records: plain(1) })).toMatch(/^RESOURCE_EXHAUSTED: .*256 producers/);
  expect(await job.send({ producer: "p7", records: plain(1) })).toMatchObject({ accepted: 1 });
  expect(await job.send({ records: plain(1) })).toMatchObject({ accepted: 1 });
});

test("a record on which a stateless step throws is refused, and the job goes on", async () => {
  let calls = 0;
  const nameOf = (value) => {
    calls++;
    return value.user.name;
  };
  const job = await serve(relay({}, {}, (stream) => stream.map(nameOf).flatMap((name) => [name, name.length])));
  const records = [{ id: "a", json: '{"user":{"name":"ada"}}' }, ...plain({})];
  expect(await job.send({ records })).toMatch(/^INVALID_ARGUMENT: record 1: a map after .* failed on record {}/);
  expect(await job.send({ records: records.slice(0, 1) })).toMatchObject({ accepted: 1 });
  expect(await job.values(2)).toEqual(["ada", 3]);
  expect(calls).toBe(3);
});

test("a record on which a handler throws is refused for good, so its sender does not stop the job again", async () => {
  const names = { processRecord: (ctx, { value }) => ctx.produce(value.user.name) };
  const job = await serve(relay({}, {}, (stream) => stream.process("names", names)));
  const records = [{ id: "a", json: '{"user":{"name":"ada"}}' }, ...plain({})];
  expect(await job.send({ records })).toMatch(/^FAILED_PRECONDITION: record 1: the pipeline threw/);
  await expect(job.ended).rejects.toThrow(/^a request:2: /);
  await job.restart();
  expect(await job.send({ records: records.slice(0, 1) })).toMatchObject({ accepted: 1 });
});

test("with several sources, a request names its own", async () => {
  const app = pipeline("two");
  app.read("left", grpcSource()).union(app.read("right", grpcSource())).write("out", grpcSink());
  const job = await serve(app);
  expect(await job.send({ records: plain(1) })).toBe("NOT_FOUND: name a source; the job has left, right");
  for (const source of ["left", "right"]) {
    expect(await job.send({ source, records: withIds("a") })).toMatchObject({ accepted: 1 });
  }
});

test.each([
  [{ maxdelay: "1s" }, /no option "maxdelay"/],
  [{ maxDelay: "1s" }, /`maxDelay` is about event time/],
  [{ timeFormat: "ms" }, /need `time`/],
  [{ producers: ["a", "a"] }, /different names/],
  [{ idHorizon: "10ms" }, /at least 1s/],
])("the options %j are refused", (options, message) => {
  expect(() => grpcSource(options)).toThrow(message);
});
