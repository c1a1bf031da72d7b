import { expect, test } from "vitest";
import { LOG, Machine, NEW_LOG } from "../log/in-memory.js";

const LEASE_MS = 10_000;

async function groupRig(settings = {}) {
  const machine = new Machine();
  await machine.logs.create({ ...NEW_LOG, ...settings });
  const renew = async (name, { released = [], leaving = false, start = "oldest", group = "g" } = {}) => {
    const renewal = {
      group,
      member: { name, leaseMs: LEASE_MS, leaving },
      released: released.map(({ lease }) => lease),
    };
    return (await machine.logs.renewLeases(LOG, renewal, start)).leases;
  };
  const checkpoint = ({ lease }, sequence) => machine.logs.checkpoint(LOG, "g", lease, sequence);
  const append = (count) => machine.append({ records: Array.from({ length: count }, () => ({ key: "k" })) });
  return { machine, renew, checkpoint, append };
}

const ids = (leases) => leases.map(({ id }) => id);

test("shards are handed over until shares are even, and never have two holders", async () => {
  const { renew } = await groupRig({ shards: 7 });
  const held = new Map();
  const settle = async (members, leaver) => {
    for (let round = 0; round < 3; round++) {
      for (const name of members) {
        const released = held.get(name)?.filter(({ handOver }) => handOver);
        held.set(name, await renew(name, { released, leaving: name === leaver }));
        const all = ids([...held.values()].flat());
        expect(new Set(all).size).toBe(all.length);
      }
    }
    return members.map((name) => held.get(name).length);
  };
  expect(await settle(["a"])).toEqual([7]);
  expect(await settle(["a", "b"])).toEqual([4, 3]);
  expect(await settle(["c", "a", "b"])).toEqual([2, 3, 2]);
  const before = ids(held.get("b"));
  expect((await settle(["a", "b", "c"], "a")).sort()).toEqual([0, 3, 4]);
  expect(ids(held.get("b"))).toEqual(expect.arrayContaining(before));
});

test("a member that is silent past its lease cannot checkpoint, whether or not another has its shard", async () => {
  const { machine, renew, checkpoint, append } = await groupRig();
  await append(5);
  const [old] = await renew("a");
  await machine.advance(LEASE_MS - 1);
  await checkpoint(old, 2);
  await machine.advance(1);
  await expect(checkpoint(old, 3)).rejects.toMatchObject({ status: "ABORTED" });
  const [taken] = await renew("b");
  expect(taken.checkpoint).toBe(2);
  expect(taken.lease).toBeGreaterThan(old.lease);
  expect(await renew("a")).toEqual([]);
  await expect(checkpoint(old, 3)).rejects.toMatchObject({ status: "ABORTED" });
  await expect(checkpoint(taken, 6)).rejects.toMatchObject({ status: "OUT_OF_RANGE" });
});

test("leases and checkpoints outlive the server, and a renewal costs no commit", async () => {
  const { machine, renew, checkpoint, append } = await groupRig();
  await append(5);
  const [lease] = await renew("a");
  await checkpoint(lease, 3);
  await checkpoint(lease, 1);
  machine.restart();
  expect(await renew("b")).toEqual([]);
  const { commits } = machine.counts;
  expect(await renew("a")).toEqual([{ ...lease, checkpoint: 3 }]);
  expect(machine.counts.commits).toBe(commits);
});

test("a child waits until all of its ancestors are checkpointed at their ends and released", async () => {
  const { machine, renew, checkpoint, append } = await groupRig();
  await append(2);
  await machine.logs.split(LOG, 1, undefined, "");
  // Shard 2 or 3 has a record, and the other none.
  const [full] = (await append(1)).shards;
  await machine.logs.merge(LOG, [2, 3], "");
  const [first] = await renew("a");
  await checkpoint(first, 1);
  const again = await renew("a", { released: [first] });
  expect(again).toMatchObject([{ id: 1, checkpoint: 1 }]);
  await checkpoint(again[0], 2);
  expect(ids(await renew("a"))).toEqual([1]);
  const middle = await renew("a", { released: again });
  expect(ids(middle)).toEqual([full]);
  await checkpoint(middle[0], 1);
  expect(ids(await renew("a", { released: middle }))).toEqual([4]);
});

test("a group keeps its start, and is deleted only once it has no members", async () => {
  const { machine, renew, append } = await groupRig();
  await append(4);
  const [first] = await renew("a", { start: "newest" });
  await append(2);
  expect(await renew("a", { start: "newest", released: [first] })).toMatchObject([{ checkpoint: 4 }]);
  await expect(machine.logs.deleteGroup(LOG, "g")).rejects.toThrow(/has live members/);
  await machine.advance(LEASE_MS);
  expect((await machine.logs.describe(LOG)).groups).toMatchObject([{ name: "g", members: [], shards: [{ lag: 2 }] }]);
  await machine.logs.deleteGroup(LOG, "g");
  machine.restart();
  expect(await renew("a")).toMatchObject([{ checkpoint: 0, lease: 3 }]);
});

test("groups are limited in number, and go with their log", async () => {
  const { machine, renew } = await groupRig();
  for (let n = 0; n < 100; n++) await renew("a", { group: `g${n}` });
  await expect(renew("a")).rejects.toMatchObject({ status: "RESOURCE_EXHAUSTED" });
  await machine.logs.delete(LOG);
  await machine.advance(1000);
  expect(await machine.rows.keys(Buffer.of(0), Buffer.of(0xfd), 1000)).toEqual([]);
});
