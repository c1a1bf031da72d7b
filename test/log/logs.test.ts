import { expect, test } from "vitest";
import { LOG, Machine, NEW_LOG } from "./in-memory.js";

async function machineWith(settings = {}) {
  const machine = new Machine();
  await machine.logs.create({ ...NEW_LOG, ...settings });
  return machine;
}

const records = (...values) => values.map((data) => ({ data: String(data) }));
const valuesIn = (machine) => machine.read(0, "oldest").records.map(({ data }) => data);
const refused = (promise, status, words) =>
  expect(promise).rejects.toMatchObject({ status, message: expect.stringContaining(words) });

test("appends that wait together share one commit and a few rows", async () => {
  const machine = await machineWith({ shards: 2 });
  const before = { commits: machine.counts.commits, rows: machine.rows.rows.size };
  const append = (_, n) => machine.append({ producer: "p", sequence: n + 1, records: [{ key: `k${n}` }] });
  await Promise.all(Array.from({ length: 1000 }, append));
  expect(machine.counts.commits - before.commits).toBe(1);
  // The block, its receipts, its two shards and the producer.
  expect(machine.rows.rows.size - before.rows).toBe(5);
});

test("a retry gets the same answer for 100 appends, and after that is still stored once", async () => {
  const machine = await machineWith();
  const append = (sequence) => machine.append({ producer: "p", sequence, records: records(sequence) });
  for (let sequence = 1; sequence <= 101; sequence++) await append(sequence);
  machine.restart();
  expect(await append(2)).toMatchObject({ shards: [1], sequences: [2], duplicates: 1, nextSequence: 102 });
  expect(await append(1)).toMatchObject({ shards: [0], sequences: [0], duplicates: 1 });
  const overlapping = await machine.append({ producer: "p", sequence: 100, records: records(100, 101, 102) });
  expect(overlapping).toMatchObject({ sequences: [100, 101, 102], duplicates: 2 });
  expect(valuesIn(machine)).toHaveLength(102);
});

test("a gap, and numbers that come again with other records, are refused", async () => {
  const machine = await machineWith();
  const append = (sequence, values, more) =>
    machine.append({ producer: "p", sequence, records: records(...values), ...more });
  await append(1, ["a", "b"]);
  await append(3, ["c"]);
  await refused(append(5, ["e"]), "FAILED_PRECONDITION", "4 comes next");
  await refused(append(1, ["x"]), "FAILED_PRECONDITION", "for other records");
  await refused(append(3, ["x", "d"]), "FAILED_PRECONDITION", "for other records");
  await refused(append(3, ["c"], { firstAttempt: true }), "FAILED_PRECONDITION", "another process");
  expect(valuesIn(machine)).toEqual(["a", "b", "c"]);
});

test("nothing of a chain is taken after its first refusal", async () => {
  const machine = await machineWith();
  const chain = {};
  const appends = [{ records: records("a") }, { watermark: 1 }, { records: records("b") }];
  const outcomes = await Promise.allSettled(appends.map((append) => machine.append(append, chain)));
  expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "rejected"]);
  expect(valuesIn(machine)).toEqual(["a"]);
});

test("only declared producers end a log, and those that have ended append no more", async () => {
  const machine = await machineWith();
  await machine.append({ producer: "p", watermark: 7, end: true });
  expect(machine.read(0, "oldest")).toMatchObject({ watermark: 7, ended: false });
  await refused(machine.append({ producer: "p", records: records(1) }), "FAILED_PRECONDITION", "declared its end");
  await machine.logs.setProducers(LOG, { declare: ["q"], release: [], forget: ["p"] });
  await machine.append({ producer: "p", records: records(1) });
  await machine.append({ producer: "q", end: true });
  expect(machine.read(0, "oldest")).toMatchObject({ watermark: Number.POSITIVE_INFINITY, ended: true });
  await refused(machine.append({ records: records(2) }), "FAILED_PRECONDITION", "has ended");
});

test("retention by size keeps the newest records that fill it", async () => {
  const machine = await machineWith({ retentionBytes: 3000 });
  for (let n = 0; n < 10; n++) await machine.append({ records: records(String(n).repeat(1000)) });
  await machine.advance(1000);
  expect(valuesIn(machine).map(([digit]) => digit)).toEqual(["7", "8", "9"]);
});

test("records are kept for 24 hours by default, and append times outlast a clock that goes back", async () => {
  const machine = await machineWith();
  await machine.append({ records: records("a") });
  machine.clock.advance(-5000);
  await machine.append({ records: records("b") });
  const [a, b] = machine.read(0, "oldest").records;
  expect(b.appendTime).toBe(a.appendTime);
  await machine.advance(5000 + 24 * 3_600_000 - 1);
  expect(valuesIn(machine)).toEqual(["a", "b"]);
  await machine.advance(1000);
  expect(valuesIn(machine)).toEqual([]);
});

test("a log that is deleted and made again in one commit is another log", async () => {
  const machine = await machineWith();
  const { logId } = await machine.append({ producer: "p", sequence: 1, records: records("old") });
  const again = { producer: "p", sequence: 1, records: records("new") };
  await Promise.all([machine.logs.delete(LOG), machine.logs.create(NEW_LOG), machine.append(again)]);
  await refused(machine.append({ logId, records: records("lost") }), "NOT_FOUND", "deleted and made again");
  expect(valuesIn(machine)).toEqual(["new"]);
  machine.restart();
  await machine.advance(1000);
  expect(valuesIn(machine)).toEqual(["new"]);
});

test("at the limit of producers, only a temporary one that has long been silent makes room", async () => {
  const machine = await machineWith({ producers: Array.from({ length: 9999 }, (_, n) => `p${n}`) });
  const append = (producer) => machine.append({ producer, sequence: 1, records: records(producer) });
  await append("~first");
  await refused(append("~second"), "RESOURCE_EXHAUSTED", "at most 10000 producers");
  await machine.advance(600_000);
  await append("named");
  await machine.advance(600_000);
  await refused(append("~second"), "RESOURCE_EXHAUSTED", "at most 10000 producers");
  expect(valuesIn(machine)).toEqual(["~first", "named"]);
});

test("a long lineage forgets the closed shards that retain nothing", async () => {
  const machine = await machineWith({ retentionMs: 1000 });
  const { logs } = machine;
  await machine.append({ records: records("a") });
  const cycle = (_, n) => [logs.split(LOG, 3 * n + 1, undefined, ""), logs.merge(LOG, [3 * n + 2, 3 * n + 3], "")];
  await Promise.all(Array.from({ length: 1365 }, cycle).flat());
  await refused(logs.split(LOG, 4096, undefined, ""), "RESOURCE_EXHAUSTED", "at most 4096 shards");
  await machine.advance(1000);
  expect((await logs.split(LOG, 4096, undefined, "")).settings.shards[0].id).toBe(3);
  expect(() => machine.read(1, "oldest")).toThrow("retention has dropped all of its records");
});
