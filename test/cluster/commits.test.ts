import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Copy, LostCommits } from "../../src/cluster/commits/copy.js";
import { checksumOf, decodeEntry, encodeEntry } from "../../src/cluster/commits/entry.js";
import { LeaseLost, LoggedStore } from "../../src/cluster/commits/logged-store.js";
import { catchUpOrPause } from "../../src/cluster/members/premises.js";
import { MemoryStore } from "../../src/testing/memory-store.js";
import { rowsOf } from "../simulation/hosts/host-disk.js";
import { MemoryDatabase } from "../simulation/hosts/memory-database.js";

const row = (key: string, value?: string) => ({
  key: Buffer.from(key),
  value: value === undefined ? undefined : Buffer.from(value),
});

describe("an entry", () => {
  const entry = encodeEntry([row("a", "bc"), row("d"), row("e", "")], 7);

  test("has the stored format, in which an empty row is not a deleted one", () => {
    const rows = "01000000 02000000 61 6263  01000000 ffffffff 64  01000000 00000000 65";
    expect(Buffer.from(entry).toString("hex")).toBe(`d9539aeb 07000000 ${rows}`.replaceAll(" ", ""));
  });

  test("gives back its changes, wherever it lies in memory", () => {
    const buffers = fc.uint8Array().map((array) => Buffer.from(array));
    const changes = fc.array(fc.tuple(buffers, fc.option(buffers, { nil: undefined })));
    const property = fc.property(changes, fc.integer({ min: 0, max: 2 ** 32 - 1 }), (pairs, previous) => {
      const given = pairs.map(([key, value]) => ({ key, value }));
      const shifted = Uint8Array.from([0, ...encodeEntry(given, previous)]).subarray(1);
      expect(decodeEntry(shifted, previous)).toEqual(given);
    });
    fc.assert(property, { seed: 1, numRuns: 50, endOnFailure: true });
  });

  test("is refused with any bit flipped, cut at any length, or after another entry than its own", () => {
    for (let bit = 0; bit < 8 * entry.length; bit++) {
      const flipped = Uint8Array.from(entry, (byte, at) => (at === bit >> 3 ? byte ^ (1 << (bit & 7)) : byte));
      expect(decodeEntry(flipped, 7)).toBeUndefined();
    }
    for (let size = 0; size < entry.length; size++) expect(decodeEntry(entry.subarray(0, size), 7)).toBeUndefined();
    expect(decodeEntry(entry, 8)).toBeUndefined();
    expect(checksumOf(encodeEntry([], 7))).not.toBe(checksumOf(encodeEntry([], 8)));
  });
});

class PagedStore extends MemoryStore {
  snapshot() {
    const pages = rowsOf(this).map((one) => [one]);
    return { pages: () => pages, close: async () => {} };
  }
}

function newDisk() {
  let store = new PagedStore();
  return {
    open: async () => store,
    async discard() {
      store = new PagedStore();
    },
  };
}

/** A shard whose owner takes a snapshot after each commit that `commit` is asked to. */
async function newShard() {
  const database = new MemoryDatabase({ shards: [{ id: "s", name: "s" }] }, () => 0);
  const original = { log: database, blobs: database, persist: (request) => request() };
  const owner = await Copy.open("s", newDisk());
  const commit = async (changes, snapshotEveryBytes = Number.POSITIVE_INFINITY) => {
    const store = new LoggedStore(owner, { shard: "s", epoch: 0 }, { ...original, snapshotEveryBytes });
    await store.commit(changes);
    await store.close();
  };
  return { database, original, owner, commit };
}

const LARGE = "x".repeat(4 << 20);
const keysOf = ({ store }) => [...store.rows.keys()].sort();

describe("a snapshot", () => {
  async function inTwoParts() {
    const shard = await newShard();
    await shard.commit([row("a", LARGE), row("b", "1")], 1);
    await shard.commit([row("b"), row("c", "2")]);
    const names = [...shard.database.blobs.keys()];
    expect(names).toHaveLength(2);
    return { ...shard, last: names[1] };
  }

  test.each([
    ["is missing", () => undefined, /a part is missing/],
    ["is cut short", (part) => part.subarray(0, -1), /part 1 fails its checksum/],
    ["is another's", (part) => encodeEntry([row("z", "")], part.readUInt32LE(4)), /its parts are those of another/],
  ])("with a part that %s is refused, and leaves nothing behind once that is put back", async (_, damage, finding) => {
    const { database, original, owner, last } = await inTwoParts();
    const [disk, part] = [newDisk(), database.blobs.get(last)];
    database.blobs.set(last, damage(part));
    const failure = await (await Copy.open("s", disk)).catchUp(original).catch((error) => error);
    expect(failure).toMatchObject({ code: "RESTORE_STATE", message: expect.stringMatching(finding) });
    expect(failure.message).toMatch(/^the snapshot s\/0+1-0 is damaged: .*put its files back/);

    database.blobs.set(last, part);
    const copy = await Copy.open("s", disk);
    expect(copy.position.sequence).toBe(0);
    await copy.catchUp(original);
    expect([copy.position, keysOf(copy)]).toEqual([owner.position, keysOf(owner)]);
  });

  test("that is replaced while it is read gives way to the latest", async () => {
    const { database, original, owner, commit, last } = await inTwoParts();
    const get = async (name) => {
      if (name === last) {
        await commit([row("a"), row("d", LARGE), row("e", LARGE)], 1);
        await commit([row("d", LARGE), row("e", LARGE), row("f", LARGE)], 1);
        expect(database.blobs.has(last)).toBe(false);
      }
      return database.get(name);
    };
    const copy = await Copy.open("s", newDisk());
    await copy.catchUp({ ...original, blobs: { get } });
    expect([copy.position, keysOf(copy)]).toEqual([owner.position, keysOf(owner)]);
  });
});

test("invariant 7: an owner that has been replaced changes neither the log nor its own copy", async () => {
  const { database, owner, commit } = await newShard();
  database.shards.get("s").epoch++;
  await expect(commit([row("a", "1")])).rejects.toThrow(LeaseLost);
  expect([database.logs.get("s"), keysOf(owner)]).toEqual([[], []]);
});

test.each([
  ["is shorter than a host's copy", [], /has commit 2 of shard s, and its log ends at 1/],
  ["went another way than a host's copy", ["x", "y"], /commit 3 of shard s is damaged, or does not follow/],
  ["came as far by another way", ["x"], /commit 2 of shard s/],
])("a log that %s pauses the job", async (_, later, finding) => {
  const [before, after] = [await newShard(), await newShard()];
  for (const key of ["a", "b"]) await before.commit([row(key, "")]);
  for (const key of ["a", ...later]) await after.commit([row(key, "")]);
  const failure = await catchUpOrPause(before.owner, after.original, after.database).catch((error) => error);
  expect(failure).toBeInstanceOf(LostCommits);
  expect(failure.message).toMatch(finding);
  expect(failure.message).toMatch(/The job is paused/);
  expect(after.database.job.isPaused).toBe(true);
});
