import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { faultOfCut } from "../../src/backup/consistency.js";
import { decodeFrames, encodeFrames, MAGIC } from "../../src/backup/frames.js";
import { LocalParticipant } from "../../src/backup/participant.js";
import { openBackup, verifyBackup } from "../../src/backup/read-backup.js";
import { restoreRows } from "../../src/backup/restore-rows.js";
import { backupBytes, takeCut } from "../../src/backup/write-backup.js";
import { channelName } from "../../src/engine/edges.js";
import { headRow, inboxHead, readHead } from "../../src/engine/head.js";
import { generationOfChannel, readRestoration } from "../../src/state/restoration.js";
import { MemoryStore } from "../../src/testing/memory-store.js";
import { inChunks, joined, snapshotOf } from "./memory.js";

const MANIFEST = { jobId: "job", pipeline: "p", shards: ["a.0", "b.0"], stages: [] };
const CHANNEL = channelName("a", "a.0", "b", "b.0");
const EMPTY = readHead(new MemoryStore());

/** The heads of a sender that holds bundles 3 and 4, and of its receiver. */
function heads(inbox = {}) {
  const taken = { ...inboxHead(EMPTY, CHANNEL), nextSequence: 4, senderJob: "job", senderEpoch: 2, ...inbox };
  return [
    { ...EMPTY, commit: 9, epoch: 2, outboxes: [{ name: CHANNEL, batches: { first: 3, next: 5 }, sizeBytes: 0 }] },
    { ...EMPTY, commit: 7, epoch: 1, inboxes: [taken] },
  ];
}

function storesWith(inbox) {
  const rows = (n) => [0, 1, 300].map((size) => ({ key: Buffer.from([n, size]), value: Buffer.alloc(size, n) }));
  return new Map(
    heads(inbox).map((head, n) => {
      const store = new MemoryStore();
      void store.commit([headRow(head), ...rows(n)]);
      return [MANIFEST.shards[n], store];
    }),
  );
}

async function backupOf(stores, id = "one") {
  const participant = new LocalParticipant({
    stores: new Map(Array.from(stores, ([name, store]) => [name, { snapshot: () => snapshotOf(store, 2) }])),
    hold: () => [],
    manifestText: async () => JSON.stringify(MANIFEST),
  });
  return joined(backupBytes({ id, takenMs: 5, folders: await takeCut([participant]) }, [participant]));
}

async function restored(bytes, chunkBytes) {
  const stores = new Map(MANIFEST.shards.map((name) => [name, new MemoryStore()]));
  await restoreRows(await openBackup("b", inChunks(bytes, chunkBytes)), stores, "keep");
  return stores;
}

const refusalOf = (bytes) =>
  verifyBackup("b", inChunks(bytes)).then(
    () => "accepted",
    ({ message }) => message,
  );

test.each([1, 7, 4096])("rows come back as they were from chunks of %i bytes, in the next generation", async (size) => {
  const original = storesWith();
  const once = await restored(await backupOf(original), size);
  const twice = await restored(await backupOf(once, "two"), size);
  expect(readRestoration(once.get("a.0"))).toEqual({
    count: 1,
    backupId: "one",
    takenMs: 5,
    outputs: "keep",
    epoch: 2,
    channels: [CHANNEL],
  });
  expect(readRestoration(twice.get("b.0"))).toMatchObject({ count: 2, backupId: "two", epoch: 1 });
  for (const [name, { rows }] of twice) {
    rows.delete("\xf4");
    expect(rows).toEqual(original.get(name).rows);
  }
});

test("a channel that is added after a restore has no generation, as at a node that joins with it", async () => {
  const store = (await restored(await backupOf(storesWith()))).get("a.0");
  expect(generationOfChannel(store, CHANNEL)).toBe("restore 1, from backup one of 1970-01-01T00:00:00.005Z");
  expect(generationOfChannel(store, "a > c")).toBe(generationOfChannel(new MemoryStore(), "a > c"));
});

describe("a damaged backup is never read as a shorter one", () => {
  test("cut short at any byte", async () => {
    const bytes = await backupOf(storesWith());
    for (let size = 0; size < bytes.length; size++) {
      expect(await refusalOf(bytes.subarray(0, size))).toMatch(/^the backup b is damaged: it is cut short/);
    }
  });

  test("with a bit flipped in any byte", async () => {
    const bytes = await backupOf(storesWith());
    for (let index = 0; index < bytes.length; index++) {
      const flipped = Buffer.from(bytes);
      flipped[index] ^= 1 << (index % 8);
      const expected = index < MAGIC.length + 4 ? /not a Millrace|newer Millrace|checksum/ : /fail their checksum/;
      expect(await refusalOf(flipped)).toMatch(expected);
    }
  });

  test("with whole frames left out, moved or added", async () => {
    const bytes = await backupOf(storesWith());
    const frames = [];
    for await (const frame of decodeFrames("b", inChunks(bytes))) frames.push(frame);
    const [header, first, second, ...rest] = await encoded(frames);
    expect(await refusalOf(Buffer.concat([header, first, second, ...rest]))).toBe("accepted");
    expect(await refusalOf(Buffer.concat([header, second, ...rest]))).toContain("checksum");
    expect(await refusalOf(Buffer.concat([header, second, first, ...rest]))).toContain("checksum");
    expect(await refusalOf(Buffer.concat([bytes, bytes]))).toContain("checksum");
    // Frames that a faulty writer left out have the right checksums.
    expect(await refusalOf(Buffer.concat(await encoded(frames.toSpliced(1, 1))))).toContain("rows of shard a.0");
    expect(await refusalOf(Buffer.concat(await encoded([...frames, frames[1]])))).toContain("after its end");
    expect(await refusalOf(Buffer.concat(await encoded(frames.slice(1))))).toContain("header");
  });

  async function encoded(frames) {
    const pieces = [];
    for await (const piece of encodeFrames(frames)) pieces.push(piece);
    return pieces;
  }
});

test("another kind of file, and a later version, are named as such", async () => {
  const bytes = await backupOf(storesWith());
  expect(await refusalOf(Buffer.from('{"a":1}\n'))).toContain("b is not a Millrace backup");
  expect(await refusalOf(gzipSync(bytes))).toContain("It is compressed");
  bytes.writeUInt32LE(2, MAGIC.length);
  await expect(verifyBackup("b", inChunks(bytes))).rejects.toMatchObject({ code: "UPGRADE_MILLRACE" });
});

describe("a cut is verified from its heads", () => {
  const cut = (inbox, change = (shards) => shards) => {
    const shards = heads(inbox).map((head, n) => ({ name: MANIFEST.shards[n], head, generationOf() {} }));
    return [{ manifest: MANIFEST, shards: change(shards) }];
  };

  test.each([3, 4, 5])("a receiver at %i is within what the sender holds", (nextSequence) => {
    expect(faultOfCut(cut({ nextSequence }))).toBeUndefined();
  });

  test.each([
    [{ nextSequence: 2 }, `the sender has forgotten 3 bundles of ${CHANNEL}, and the receiver has 2`],
    [{ nextSequence: 6 }, `the receiver has 6 bundles of ${CHANNEL}, and the sender 5`],
    [{ channel: "other" }, `the sender has forgotten 3 bundles of ${CHANNEL}, and the receiver has 0`],
    [{ senderEpoch: 3 }, "has heard a later run of its sender"],
    [{ senderJob: "other" }, "has records from another job's state"],
  ])("a receiver with %j is refused, also at restore", async (inbox, fault) => {
    expect(faultOfCut(cut(inbox))).toContain(fault);
    expect(await refusalOf(await backupOf(storesWith(inbox)))).toContain(fault);
  });

  test.each([
    ["shard b.0 is missing", ([a]) => [a]],
    ["shard a.0 is there twice", ([a, b]) => [a, b, { ...a }]],
    ["shard b.0 has not committed anything yet", ([a, b]) => [a, { ...b, head: EMPTY }]],
    ["a restore has parted a.0 from b.0", ([a, b]) => [a, { ...b, generationOf: () => "restore 1" }]],
  ])("%s", (fault, change) => {
    expect(faultOfCut(cut({}, change))).toBe(fault);
  });
});
