import { appendFileSync, cpSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Level } from "level";
import { describe, expect, it } from "vitest";
import { inspectStore } from "../../../src/state/level/inspection.js";
import { openLevelStore } from "../../../src/state/level/level-store.js";
import { readLog } from "../../../src/state/level/log-file.js";
import { isTableIntact } from "../../../src/state/level/table-file.js";
import { Witness, witnessPath } from "../../../src/state/level/witness.js";
import { tempFolder } from "../../support/temp-folder.js";
import {
  bytes,
  contentsOf,
  fileOf,
  flipBit,
  newStore,
  noise,
  open,
  put,
  ROW_BYTES,
  storeInLog,
  storeInTable,
} from "./stores.js";

const LOG = /\.log$/;
const TABLE = /\.ldb$/;
const MANIFEST = /^MANIFEST/;
const middle = (path: string) => statSync(path).size >> 1;
const flipMiddle = (path: string) => flipBit(path, middle(path));
const halve = (path: string) => truncateSync(path, middle(path));
const empty = (path: string) => truncateSync(path, 0);

/** As a crash leaves it: the witness has not heard of the later commits. */
function lagWitness(folder: string, commit: number) {
  const witness = new Witness(folder);
  witness.record({ ...Witness.read(folder), commit });
  witness.close();
}

async function expectRefused(folder: string, finding: RegExp) {
  const before = contentsOf(dirname(folder));
  const damaged = { code: "RESTORE_STATE", message: expect.stringMatching(finding) };
  await expect(openLevelStore(folder)).rejects.toMatchObject(damaged);
  expect(contentsOf(dirname(folder))).toEqual(before);
}

describe("damage is refused, and the store is left untouched", () => {
  it.each([
    ["a log cut in half", storeInLog, LOG, halve, /ends at commit \d+, but 40 were made/],
    ["a flipped bit in mid-log", storeInLog, LOG, flipMiddle, /\.log fails its checksum/],
    ["a flipped bit in the last commit", storeInLog, LOG, (log) => flipBit(log, -9), /commit 39, but 40/],
    ["a deleted log", storeInLog, LOG, rmSync, /\.log is missing/],
    ["a flipped bit in a table", storeInTable, TABLE, flipMiddle, /\.ldb fails its checksums/],
    ["a table cut in half", storeInTable, TABLE, halve, /\.ldb has \d+ bytes/],
    ["a deleted table", storeInTable, TABLE, rmSync, /\.ldb is missing/],
    ["a flipped bit in the MANIFEST", storeInTable, MANIFEST, (file) => flipBit(file, 20), /MANIFEST/],
    ["a MANIFEST without its last edit", storeInTable, MANIFEST, (file) => flipBit(file, -2), /is missing/],
    ["an emptied MANIFEST", storeInTable, MANIFEST, empty, /MANIFEST/],
    ["a deleted CURRENT", storeInTable, /CURRENT/, rmSync, /CURRENT is missing/],
    ["a garbled CURRENT", storeInTable, /CURRENT/, halve, /CURRENT is garbled/],
    ["an emptied log", storeInLog, LOG, empty, /ends at commit 0, but 40 were made/],
  ])("%s", async (_, make, file, harm, finding) => {
    const folder = await make(40);
    harm(fileOf(folder, file));
    await expectRefused(folder, finding);
  });

  it.each([rmSync, flipMiddle])("a lost or garbled witness", async (harm) => {
    const folder = await storeInLog(1);
    harm(witnessPath(folder));
    await expectRefused(folder, /store\.witness, beside it, is missing or garbled/);
  });

  it("a flipped bit in the only commit of a log", async () => {
    const folder = await withOneMoreCommit(await storeInLog(5));
    flipMiddle(fileOf(folder, LOG));
    await expectRefused(folder, /ends at commit 5, but 6 were made/);
  });

  it.each([
    ["an older copy", async (folder) => [copyOf(folder), await withOneMoreCommit(folder)][0], /commit 5, but 6/],
    ["another store that has come further", () => storeInTable(9), /another shard's or another job's/],
  ])("%s in the store's place", async (_, makeOther, finding) => {
    const folder = await storeInLog(5);
    const other = await makeOther(folder);
    rmSync(folder, { recursive: true });
    cpSync(other, folder, { recursive: true });
    await expectRefused(folder, finding);
  });

  it("a row that was deleted with a LevelDB tool", async () => {
    const folder = await storeInLog(5);
    const tool = new Level(folder);
    await tool.del("row 2").finally(() => tool.close());
    await expectRefused(folder, /holds a write by another program/);
  });

  it("a hole in the log, with no help from the witness", async () => {
    const folder = await storeInLog(40);
    lagWitness(folder, 0);
    flipMiddle(fileOf(folder, LOG));
    await expectRefused(folder, /fails its checksum/);
  });

  it.each([
    ["cut", halve],
    ["emptied", empty],
  ])("the older of two logs %s", async (_, harm) => {
    const folder = await storeWithTwoLogs();
    harm(fileOf(folder, /^0.*\.log$/));
    await expectRefused(folder, /commit 11 in 100000\.log comes after commit [05]\b/);
  });
});

function copyOf(folder: string) {
  const parent = tempFolder();
  cpSync(dirname(folder), parent, { recursive: true });
  return join(parent, basename(folder));
}

async function withOneMoreCommit(folder: string) {
  const store = await open(folder);
  await store.commit([put("later", "1")]);
  await store.close();
  return folder;
}

/** As a crash leaves it just after LevelDB has moved on to a new log. */
async function storeWithTwoLogs() {
  const folder = await storeInLog(10);
  const later = await withOneMoreCommit(copyOf(folder));
  cpSync(fileOf(later, LOG), join(folder, "100000.log"));
  return folder;
}

describe("damage that shows only in the open database", () => {
  it("a table beyond the budget fails the commits, once the scrub has come to it", async () => {
    const folder = await storeInTable(50);
    flipMiddle(fileOf(folder, TABLE));
    const store = await openLevelStore(folder, 0);
    const outcomeOfCommit = () => store.commit([]).catch(({ message }) => message);
    await expect.poll(outcomeOfCommit, { timeout: 30_000 }).toMatch(/\.ldb fails its checksums/);
    await store.close();
  });

  it("a table that rots after the inspection fails a backup before its first row", async () => {
    const folder = await storeInTable(50);
    const store = await open(folder);
    flipBit(fileOf(folder, TABLE), -60);
    await expect(store.snapshot().pages().next()).rejects.toThrow(/\.ldb fails its checksums/);
  });

  it("a row that rots after the inspection fails its read and every later commit", async () => {
    const folder = await storeInTable(50);
    const store = await open(folder);
    const table = fileOf(folder, TABLE);
    const content = readFileSync(table);
    content[content.indexOf(noise(7, ROW_BYTES).subarray(50, 70))] ^= 1;
    writeFileSync(table, content, { flag: "r+" });
    expect(() => store.get(bytes("row 7"))).toThrow(/damaged: a row fails its checksum/);
    await expect(store.commit([])).rejects.toMatchObject({ code: "RESTORE_STATE" });
  });
});

describe("what a crash leaves is not damage", () => {
  it("a last commit that is torn anywhere, or has lost a page", async () => {
    const folder = await storeInLog(3, 70_000);
    lagWitness(folder, 2);
    const log = readFileSync(fileOf(folder, LOG));
    const cuts = [141_000, 163_839, 163_840, 163_843, 163_847, 196_608, log.length - 1].map((end) =>
      log.subarray(0, end),
    );
    for (const torn of [...cuts, Buffer.from(log).fill(0, 143_360, 147_456)]) {
      const copy = copyOf(folder);
      writeFileSync(fileOf(copy, LOG), torn);
      const store = await open(copy);
      expect([store.get(bytes("row 1"))?.length, store.get(bytes("row 2"))]).toEqual([70_000, undefined]);
    }
  });

  it("a half-written table, zeros after the log, and a witness that lags", async () => {
    const folder = await storeInTable(50);
    writeFileSync(join(folder, "000099.ldb"), readFileSync(fileOf(folder, TABLE)).subarray(0, 5000));
    appendFileSync(fileOf(folder, LOG), Buffer.alloc(40_000));
    lagWitness(folder, 3);
    expect((await open(folder)).get(bytes("row 49"))).toEqual(noise(49, ROW_BYTES));
  });

  it("an empty log before one that has commits, as a compaction leaves it", async () => {
    const folder = await storeInTable(3);
    cpSync(fileOf(await withOneMoreCommit(copyOf(folder)), LOG), join(folder, "100000.log"));
    expect((await open(folder)).get(bytes("later"))).toEqual(bytes("1"));
  });

  it("two logs", async () => {
    const store = await open(await storeWithTwoLogs());
    expect([store.get(bytes("row 9")), store.get(bytes("later"))]).toEqual([noise(9, ROW_BYTES), bytes("1")]);
  });
});

describe("the checks", () => {
  it("notice any flipped bit before a log's last entry", async () => {
    const log = readFileSync(fileOf(await storeInLog(4, 10), LOG));
    const unnoticed = [];
    for (let bit = 0; bit < (log.length * 8 * 3) / 4; bit++) {
      log[bit >> 3] ^= 1 << (bit & 7);
      if (readLog(log).damagedAt === undefined) unnoticed.push(bit);
      log[bit >> 3] ^= 1 << (bit & 7);
    }
    expect(unnoticed).toEqual([]);
  });

  it("read entries that end at every distance from a block's end", async () => {
    for (let rowBytes = 32_710; rowBytes < 32_724; rowBytes++) {
      const { entries, damagedAt } = readLog(readFileSync(fileOf(await storeInLog(2, rowBytes), LOG)));
      expect([entries.length, damagedAt]).toEqual([2, undefined]);
    }
  });

  it("notice a flipped bit in any byte of a table but its footer's padding", async () => {
    const { folder, store } = await newStore();
    await store.commit(Array.from({ length: 200 }, (_, n) => put(`a long shared prefix ${n}`, "x".repeat(500))));
    await store.close();
    await (await open(folder)).close();
    const table = readFileSync(fileOf(folder, TABLE));
    expect(isTableIntact(table)).toBe(true);
    const isPadding = (offset: number) =>
      offset >= table.length - 48 && offset < table.length - 8 && table[offset] === 0;
    const unnoticed = [...table.keys()].filter((offset) => {
      const flipped = Buffer.from(table);
      flipped[offset] ^= 1 << (offset & 7);
      return !isPadding(offset) && isTableIntact(flipped);
    });
    expect(unnoticed).toEqual([]);
  });

  it("read the newest tables first, and no more than the budget", async () => {
    const folder = await storeInTable(20);
    const older = fileOf(folder, TABLE);
    const store = await open(folder);
    await store.commit([put("z", noise(0, 1000))]);
    await store.close();
    await (await open(folder)).close();
    flipMiddle(older);
    expect(inspectStore(folder, 1).mark.commit).toBe(21);
    expect(() => inspectStore(folder)).toThrow(basename(older));
    flipMiddle(fileOf(folder, TABLE));
    expect(() => inspectStore(folder, 1)).toThrow(basename(fileOf(folder, TABLE)));
  });
});
