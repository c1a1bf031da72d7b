import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { status } from "@grpc/grpc-js";
import { describe, expect, onTestFinished, test } from "vitest";
import { connectLogs } from "../../src/client/index.js";
import { millrace } from "../../src/generated/log.js";
import { endingOf } from "../../src/rpc/connector-owner.js";
import { LOG_METHODS } from "../../src/rpc/log/protocol.js";
import { openLogFolder } from "../../src/runtime/log/log-folder.js";
import { calling } from "../rpc/servers.js";
import { tempFolder } from "../support/temp-folder.js";
import { folderBytes, PATIENTLY, readAll, servedLogs } from "./servers.js";

const MIB = 1 << 20;
const encode = (request) => millrace.v1.AppendRequest.encode({ log: "a", ...request }).finish();
const valuesOf = (records) => records.map(({ value }) => value);
const refused = (promise, name, words = "") =>
  expect(promise).rejects.toMatchObject({ status: name, message: expect.stringContaining(words) });

async function fill(logs, log, mebibytes) {
  const writer = logs.writer(log);
  for (let n = 0; n < 16 * mebibytes; n++) {
    if (!writer.add({ key: `k${n}`, data: randomBytes(MIB / 16) })) await writer.ready();
  }
  await writer.close();
}

test("appends that are not awaited keep their order, and are read from any kind of place", async () => {
  const { logs } = await servedLogs();
  await logs.create("../a/b");
  const receipts = await Promise.all([1, 2, 3, 4].map((value) => logs.append("../a/b", [{ key: "k", value }])));
  expect(receipts.map(({ sequences }) => sequences)).toEqual([[1], [2], [3], [4]]);
  const from = async (place) => valuesOf(await readAll(logs, "../a/b", { shard: 1, from: place, limit: 1 }));
  const [first, second] = await readAll(logs, "../a/b", { shard: 1 });
  expect(await from(second.cursor)).toEqual([3, 4]);
  expect(await from({ sequence: 2 })).toEqual([2, 3, 4]);
  expect(await from({ time: first.appendTime })).toEqual([1, 2, 3, 4]);
  expect(await from({ time: new Date("2200-01-01") })).toEqual([]);
  expect(await from("newest")).toEqual([]);
});

test("a subscription gets watermarks without records, resumes after a restart, and ends with its shard", async () => {
  const { logs, restart } = await servedLogs();
  await logs.create("a", { shards: 2, producers: ["p", "q"] });
  const pages = logs.subscribe("a", { shard: 2 })[Symbol.asyncIterator]();
  const next = async () => (await pages.next()).value;
  expect(await next()).toMatchObject({ records: [], watermark: Number.NEGATIVE_INFINITY });
  await logs.append("a", [], { producer: "p", watermark: 50 });
  await logs.append("a", [], { producer: "q", watermark: 20 });
  expect(await next()).toMatchObject({ records: [], watermark: 20, ended: false });
  await restart();
  await logs.merge("a", 1, 2);
  expect(await next()).toMatchObject({ watermark: 20, ended: true, children: [3] });
  expect(await next()).toBeUndefined();

  const origin = Buffer.from("o");
  await logs.append("a", [{ key: "k", value: 2n ** 70n, timestamp: -5, origin }], { producer: "p", end: true });
  await logs.writer("a", { producer: "q" }).end();
  const read = [];
  for await (const page of logs.subscribe("a")) read.push(page);
  expect(read).toMatchObject([{ watermark: Number.POSITIVE_INFINITY, ended: true }]);
  expect(read[0].records).toMatchObject([
    { shard: 3, value: 2n ** 70n, timestamp: -5, due: 50, watermark: 20, origin },
  ]);
});

test("a writer or a cursor does not take a new log for the old one of its name", async () => {
  const { logs } = await servedLogs();
  await logs.create("a");
  const writer = logs.writer("a");
  writer.add({ key: "k", value: "old" });
  await writer.flush();
  const { cursor } = await logs.get("a");
  await logs.delete("a");
  await logs.create("a");
  await logs.append("a", [{ key: "k", value: "new" }]);
  writer.add({ key: "k", value: "stray" });
  await refused(writer.flush(), "NOT_FOUND", "deleted and made again");
  await refused(logs.get("a", { from: cursor }), "NOT_FOUND", "deleted and made again");
  expect(valuesOf(await readAll(logs, "a"))).toEqual(["new"]);
});

test("a producer that replays is stored once, and two that share a name do not drop each other's records", async () => {
  const { logs } = await servedLogs();
  await logs.create("a");
  const records = [1, 2, 3].map((value) => ({ key: "k", value }));
  await logs.append("a", records.slice(0, 2), { producer: "p", sequence: 1 });
  const receipt = await logs.append("a", records, { producer: "p", sequence: 1 });
  expect(receipt).toEqual({ shards: [1, 1, 1], sequences: [1, 2, 3], duplicates: 2 });
  const rival = logs.writer("a", { producer: "p" });
  rival.add({ key: "k", value: 4 });
  await rival.close();
  await refused(logs.append("a", [{ key: "k", value: 5 }], { producer: "p" }), "FAILED_PRECONDITION");
  expect(valuesOf(await readAll(logs, "a"))).toEqual([1, 2, 3, 4]);
});

test("each mistake has its status", async () => {
  const { logs, address } = await servedLogs({ token: "sesame" });
  await logs.create("a", { shards: 3 });
  await logs.split("a", 1, { atSlot: 1 });
  await refused(logs.create("a"), "ALREADY_EXISTS");
  await refused(logs.create("b\n"), "INVALID_ARGUMENT", "control characters");
  await refused(logs.create("b", { shards: 257 }), "RESOURCE_EXHAUSTED", "256 open shards");
  await refused(logs.describe("b"), "NOT_FOUND", 'the server has "a"');
  await refused(logs.split("a", 1), "FAILED_PRECONDITION", "its keys went to 4 and 5");
  await refused(logs.split("a", 4), "FAILED_PRECONDITION", "one slot");
  await refused(logs.split("a", 2, { atSlot: 5 }), "INVALID_ARGUMENT", "from 1366 to 2729");
  await refused(logs.merge("a", 3, 4), "FAILED_PRECONDITION", "not neighbours");
  await refused(logs.get("a", { shard: 9 }), "NOT_FOUND", "2, 3, 4, 5");
  await refused(logs.get("a", { from: "latest" }), "INVALID_ARGUMENT");
  await refused(logs.get("a", { shard: 2, from: { sequence: 2 } }), "OUT_OF_RANGE");
  await refused(logs.append("a", [{ key: "k", data: Buffer.alloc(MIB + 1) }]), "RESOURCE_EXHAUSTED", "record 0");
  await refused(logs.append("a", Array(4).fill({ key: "k", data: Buffer.alloc(MIB) })), "RESOURCE_EXHAUSTED", "4 MiB");
  await refused(logs.append("a", [{ key: "\ud800", value: 1 }]), "INVALID_ARGUMENT", "surrogate");
  const stranger = connectLogs(address);
  onTestFinished(() => stranger.close());
  await refused(stranger.list(), "UNAUTHENTICATED");
  expect(await logs.list()).toMatchObject([{ name: "a", records: 0, openShards: 4 }]);
});

test("a caller with no client of ours writes and reads text and values, and a refusal ends its stream", async () => {
  const { logs, address } = await servedLogs();
  await logs.create("a");
  const connections = calling();
  const { path, requestSerialize, responseDeserialize } = LOG_METHODS.appendStream;
  const call = connections.client(address).makeBidiStreamRequest(path, requestSerialize, responseDeserialize);
  call.write(encode({ records: [{ text: "é" }, { value: { numberValue: 5 } }, { data: Buffer.of(0xff) }] }));
  call.write(encode({ records: [{ text: "1" }, { text: "2", timestampMs: 9e15 }] }));
  call.write(encode({ records: [{ text: "3" }] }));
  const ending = await endingOf(call.resume());
  expect([ending.code, ending.metadata.get("millrace-record")]).toEqual([status.INVALID_ARGUMENT, ["1"]]);

  const read = async (request) =>
    (await connections.call(address, LOG_METHODS.read, { log: "a", ...request }, 30_000)).batches[0].records;
  expect(await read({})).toMatchObject([{ text: "é" }, { text: "5" }, { data: Buffer.of(0xff) }]);
  expect(await read({ asValues: true })).toMatchObject([{ text: "é" }, { value: { numberValue: 5 } }, {}]);
  expect((await logs.describe("a")).records).toBe(3);
});

describe("disk space comes back", () => {
  test("by size, and a subscriber that stalled is told just what it missed", async () => {
    const { logs, state } = await servedLogs();
    await logs.create("a", { shards: 3, retentionBytes: 2 * MIB });
    const pages = logs.subscribe("a")[Symbol.asyncIterator]();
    await pages.next();
    await fill(logs, "a", 48);
    await expect.poll(() => folderBytes(state), PATIENTLY).toBeLessThan(5 * MIB);
    let read = 0;
    const readOn = async () => {
      for (;;) read += (await pages.next()).value.records.length;
    };
    const error = await readOn().catch((failure) => failure);
    const { records } = await logs.describe("a");
    expect(error).toMatchObject({ status: "OUT_OF_RANGE" });
    expect(error.message).toContain(`(${read + 1} to ${16 * 48 - records})`);
    expect(await readAll(logs, "a")).toHaveLength(records);
  });

  test("by age and on deletion, also from LevelDB's first table", async () => {
    const { logs, state, restart } = await servedLogs();
    await logs.create("aging", { retention: "1ms" });
    await fill(logs, "aging", 3);
    await expect.poll(() => folderBytes(state), PATIENTLY).toBeLessThan(MIB / 8);
    await logs.create("deleted", { shards: 2 });
    await fill(logs, "deleted", 10);
    expect(folderBytes(state)).toBeGreaterThan(10 * MIB);
    await logs.delete("deleted");
    await restart();
    await expect.poll(() => folderBytes(state), PATIENTLY).toBeLessThan(MIB / 8);
  });
});

test("a folder that is locked, damaged, newer or foreign is refused", async () => {
  const { logs, state, stop } = await servedLogs();
  await logs.create("a");
  for (const value of [1, 2, 3]) await logs.append("a", [{ key: "k", value }]);
  const refusal = (folder) => openLogFolder(folder).catch(({ code }) => code);
  expect(await refusal(state)).toBe("STOP_OTHER_RUN");
  await stop();

  const writeAhead = join(
    state,
    "logs",
    readdirSync(join(state, "logs")).find((name) => name.endsWith(".log")),
  );
  const bytes = readFileSync(writeAhead);
  bytes[bytes.length >> 1] ^= 1;
  writeFileSync(writeAhead, bytes);
  expect(await refusal(state)).toBe("RESTORE_STATE");
  writeFileSync(join(state, "logs.json"), '{"millraceLogs":2}');
  expect(await refusal(state)).toBe("UPGRADE_MILLRACE");
  rmSync(join(state, "logs.json"));
  expect(await refusal(state)).toBe("RESTORE_STATE");

  const foreign = tempFolder({ "logs/app.log": "mine", "logs.json": "[]" });
  expect(await refusal(foreign)).toBe("USE_OTHER_STATE");
  expect(readdirSync(foreign).sort()).toEqual(["logs", "logs.json"]);
});
