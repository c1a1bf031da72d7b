import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import type { Blobs, CommitLog, Lease, StoredSnapshot } from "../../../src/cluster/commits/commit-log.js";
import type { Heartbeat, Registry, ShardEntry } from "../../../src/cluster/members/registry.js";
import type { NewJob } from "../../../src/cluster/postgres/jobs.js";

/** Leases that no test outlasts, and that have run out already. So no test waits for a clock. */
const LIVE = 3_600_000;
export const EXPIRED = -1000;

export interface Database {
  readonly registry: Registry;
  readonly log: CommitLog;
  readonly blobs: Blobs;
}

export const bytes = (text: string): Uint8Array => Buffer.from(text);

/** A new job with two shards, and short ways to say what its workers do. */
export async function rigOver(open: (job: NewJob) => Promise<Database>) {
  const [shard, other] = [randomUUID(), randomUUID()];
  const shards = [
    { id: other, name: "main.1", node: "main", pinnedTo: "somewhere" },
    { id: shard, name: "main.0", node: "main", pinnedTo: undefined },
  ];
  const job = { id: randomUUID(), name: randomUUID(), code: "code", definition: { any: "thing" }, shards };
  const { registry, log, blobs } = await open(job);
  const [a, b] = [randomUUID(), randomUUID()].sort() as [string, string];
  const heartbeatOf = (id: string): Heartbeat => {
    return { id, name: "n", host: "h", disk: id, address: "a", code: "code", isLeaving: false, copies: new Map() };
  };
  const beat = (id: string, leaseMs = LIVE): Promise<void> => registry.beat(heartbeatOf(id), leaseMs, false);
  const view = async () => (await registry.view())!;
  const entry = async (): Promise<ShardEntry> => (await view()).shards[0]!;
  const want = async (wanted: string): Promise<void> => {
    await registry.lead(wanted);
    await registry.place((await view()).job.leader!, [{ id: shard, wanted, standby: undefined }]);
  };
  const own = async (worker: string): Promise<Lease> => {
    await want(worker);
    return (await registry.take(worker, await entry()))!;
  };
  const texts = async (after = 0): Promise<string[]> =>
    (await log.read(shard, after))!.entries.map((stored) => Buffer.from(stored).toString());
  await beat(b);
  await beat(a);
  return { job, registry, log, blobs, shard, other, a, b, heartbeatOf, beat, view, entry, want, own, texts };
}

function snapshotAt(sequence: number): StoredSnapshot {
  const position = { sequence, checksum: 0xffffffff, weight: 2 ** 40 };
  return { name: `${String(sequence).padStart(16, "0")}-1`, position, parts: 1, sizeBytes: 9, checksum: 7 };
}

/** What a cluster's workers rely on. The simulator's database and the real one must both pass. */
export function testDatabaseContract(open: (job: NewJob) => Promise<Database>): void {
  test("a view has the job, its workers by id with what they last said, and its shards by name", async () => {
    const { job, registry, view, heartbeatOf, shard, other, a, b } = await rigOver(open);
    const said = { ...heartbeatOf(a), isLeaving: true, copies: new Map([[shard, { sequence: 3, isWarm: true }]]) };
    await registry.beat(said, EXPIRED, false);
    await registry.pause();
    const empty = { node: "main", epoch: 0, sequence: 0, trimmedTo: 0, isDraft: false, hasHandover: false };
    expect(await view()).toEqual({
      job: { id: job.id, code: "code", definition: job.definition, revision: 1, hasStandbys: false, isPaused: true },
      workers: [
        { ...said, isLive: false, isDrained: false },
        { ...heartbeatOf(b), isLive: true, isDrained: false },
      ],
      shards: [
        { ...empty, id: shard, name: "main.0" },
        { ...empty, id: other, name: "main.1", pinnedTo: "somewhere" },
      ],
    });
  });

  test("a worker is gone when it leaves, or when a new one first beats on its disk", async () => {
    const { registry, view, heartbeatOf, a, b } = await rigOver(open);
    const ids = async (): Promise<string[]> => (await view()).workers.map(({ id }) => id);
    const heir = { ...heartbeatOf(randomUUID()), disk: a };
    await registry.beat(heir, LIVE, false);
    expect(await ids()).toContain(a);
    await registry.beat(heir, LIVE, true);
    await registry.beat(heir, LIVE, true);
    await registry.leave(b);
    expect(await ids()).toEqual([heir.id]);
  });

  test("the lead passes only from a worker that is not live, and only the leader places and ends", async () => {
    const { registry, view, entry, beat, shard, a, b } = await rigOver(open);
    const outcomes = async (): Promise<unknown[]> => (await view()).workers.map(({ outcome }) => outcome);
    await registry.lead(a);
    await registry.lead(b);
    expect((await view()).job.leader).toBe(a);
    await beat(a, EXPIRED);
    await registry.lead(b);
    await beat(a);
    await registry.place(b, [{ id: shard, wanted: b, standby: a }]);
    await registry.place(a, [{ id: shard, wanted: a, standby: undefined }]);
    await registry.end(a, ["too soon"]);
    expect(await entry()).toMatchObject({ wanted: b, standby: a });
    expect(await outcomes()).toEqual([undefined, undefined]);
    await registry.end(b, ["done"]);
    await beat(a);
    expect(await outcomes()).toEqual([["done"], ["done"]]);
  });

  test("placing forgets workers that are long dead, and no others", async () => {
    const { view, beat, want, a, b } = await rigOver(open);
    await beat(randomUUID(), -LIVE);
    await beat(b, EXPIRED);
    await want(a);
    expect((await view()).workers.map(({ id }) => id)).toEqual([a, b]);
  });

  test("a shard is taken only where it is wanted, at its epoch, and from no other live owner", async () => {
    const { registry, entry, beat, want, shard: id, a, b } = await rigOver(open);
    expect(await registry.take(a, { id, epoch: 0 })).toBeUndefined();
    await want(a);
    expect(await registry.take(b, { id, epoch: 0 })).toBeUndefined();
    expect(await registry.take(a, { id, epoch: 0 })).toEqual({ shard: id, epoch: 1 });
    expect(await registry.take(a, { id, epoch: 0 })).toBeUndefined();
    expect(await registry.take(a, { id, epoch: 1 })).toEqual({ shard: id, epoch: 2 });
    await want(b);
    expect(await registry.take(b, { id, epoch: 2 })).toBeUndefined();
    await beat(a, EXPIRED);
    expect(await registry.take(b, { id, epoch: 2 })).toEqual({ shard: id, epoch: 3 });
    expect(await entry()).toMatchObject({ owner: b, epoch: 3 });
  });

  test("a release can be repeated, and one that comes late frees nothing", async () => {
    const { registry, entry, own, a, b } = await rigOver(open);
    const lease = await own(a);
    expect([await registry.release(lease), await registry.release(lease)]).toEqual([true, true]);
    expect((await entry()).owner).toBeUndefined();
    await own(b);
    expect(await registry.release(lease)).toBe(false);
    expect((await entry()).owner).toBe(b);
  });

  test("the log takes only the next entry, and a repeat of the last one once", async () => {
    const { log, own, texts, a } = await rigOver(open);
    const lease = await own(a);
    const results = [];
    for (const sequence of [2, 1, 1, 2, 1, 4]) results.push(await log.append(lease, sequence, bytes(`${sequence}`)));
    expect(results).toEqual([false, true, true, true, false, false]);
    expect(await texts()).toEqual(["1", "2"]);
  });

  test("invariant 7: only a new epoch ends the right to write, and it ends it at once", async () => {
    const { registry, log, own, beat, texts, a, b } = await rigOver(open);
    const stale = await own(a);
    await beat(a, EXPIRED);
    await registry.release(stale);
    expect(await log.append(stale, 1, bytes("late"))).toBe(true);
    const lease = await own(b);
    expect(await log.append(stale, 1, bytes("late"))).toBe(false);
    expect(await log.append(stale, 2, bytes("stale"))).toBe(false);
    expect(await log.adopt(stale, snapshotAt(1), 1)).toBe(false);
    expect(await log.append(lease, 2, bytes("new"))).toBe(true);
    expect(await texts()).toEqual(["late", "new"]);
  });

  test("a read gives what follows, nothing if that is trimmed, and the latest snapshot, which never goes back", async () => {
    const { log, own, entry, texts, shard, other, a } = await rigOver(open);
    const lease = await own(a);
    for (const sequence of [1, 2, 3, 4]) await log.append(lease, sequence, bytes(`${sequence}`));
    const adopted = [];
    for (const [at, trimmedTo] of [
      [3, 2],
      [3, 2],
      [2, 0],
      [4, 1],
    ] as const) {
      adopted.push(await log.adopt(lease, snapshotAt(at), trimmedTo));
    }
    expect(adopted).toEqual([true, true, false, true]);
    expect(await entry()).toMatchObject({ sequence: 4, trimmedTo: 2 });
    expect(await log.read(shard, 1)).toEqual({ entries: [], last: 4, snapshot: snapshotAt(4) });
    expect([await texts(2), await texts(3), await texts(4), await texts(9)]).toEqual([["3", "4"], ["4"], [], []]);
    expect(await log.read(other, 0)).toEqual({ entries: [], last: 0 });
    expect(await log.read(randomUUID(), 0)).toBeUndefined();
  });

  test("blobs are removed by shard, or only below a name", async () => {
    const { blobs, shard, other } = await rigOver(open);
    const names = [`${shard}/01-1/0`, `${shard}/02-1/0`, `${shard}/02-1/1`, `${other}/01-1/0`];
    const left = async (): Promise<boolean[]> =>
      (await Promise.all(names.map((name) => blobs.get(name)))).map((blob, nth) => `${blob}` === names[nth]);
    for (const name of [...names, ...names]) await blobs.put(name, bytes(name));
    await blobs.remove(shard, "02-1");
    expect(await left()).toEqual([false, true, true, true]);
    await blobs.remove(shard);
    expect(await left()).toEqual([false, false, false, true]);
  });
}
