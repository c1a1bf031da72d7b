import fc from "fast-check";
import { expect, test } from "vitest";
import { channelName, endsOfChannel } from "../../src/engine/edges.js";
import { equalShards, holdsSlot, slotOfPartition } from "../../src/engine/sharding.js";
import { planMerge, planScale, planSplit, rolesIn } from "../../src/reshard/move.js";
import { SLOT_COUNT, slotOf } from "../../src/state/slots.js";
import { ownerIndex } from "../support/owner-index.js";

const SEEDED = { seed: 1, endOnFailure: true };
const fresh = (count) => ({ version: 0, nodes: [equalShards("main", count), equalShards("out", 1)] });
const rangesOf = ({ nodes }) =>
  nodes[0].shards.map(({ name, firstSlot, endSlot }) => `${name} ${firstSlot}-${endSlot}`);

test("a split, a merge and a change of scale replace only the shards whose ranges change", () => {
  const split = planSplit(fresh(2), "main.0");
  expect(rangesOf(split.after)).toEqual(["main.2 0-1024", "main.3 1024-2048", "main.1 2048-4096"]);
  expect(rolesIn(split)).toEqual({
    parents: ["main.0"],
    children: ["main.2", "main.3"],
    bystanders: ["main.1", "out.0"],
  });
  expect(rangesOf(planMerge(split.after, "main.1", "main.3").after)).toEqual(["main.2 0-1024", "main.4 1024-4096"]);
  expect(rangesOf(planScale(split.after, ["main"], 2).after)).toEqual(["main.4 0-2048", "main.1 2048-4096"]);
  expect(planScale(split.after, ["main"], 3)).toBeUndefined();
});

test.each([
  [() => planSplit(fresh(2), "main.7"), 'there is no shard "main.7"; the job has main.0, main.1, out.0'],
  [() => planSplit(fresh(2), "main.1", 2048), "cannot be split at slot 2048; choose from 2049 to 4095"],
  [() => planSplit(planSplit(fresh(1), "main.0", 1).after, "main.1"), "main.1 has one slot"],
  [() => planMerge(fresh(3), "main.0", "main.2"), "not neighbours; main.0 can be merged with main.1"],
  [() => planMerge(fresh(3), "main.1", "main.1"), "main.1 can be merged with main.0 or main.2"],
  [() => planMerge(fresh(2), "out.0", "main.1"), "out.0 is its node's only shard"],
])("a move that cannot be made is refused: %#", (plan, message) => {
  expect(plan).toThrow(message);
});

test("after any moves the shards cover the slots exactly, and no name has had two lives", () => {
  const property = fc.property(fc.array(fc.tuple(fc.nat(2), fc.nat(20)), { maxLength: 30 }), (steps) => {
    let sharding = fresh(3);
    const names = ["main.0", "main.1", "main.2"];
    for (const [kind, n] of steps) {
      const { shards } = sharding.nodes[0];
      const [shard, next] = shards.slice(n % shards.length);
      let move = planScale(sharding, ["main"], 1 + n);
      if (kind === 0 && shard.endSlot - shard.firstSlot > 1) move = planSplit(sharding, shard.name);
      if (kind === 1 && next) move = planMerge(sharding, shard.name, next.name);
      if (!move) continue;
      sharding = move.after;
      names.push(...rolesIn(move).children);
      const now = sharding.nodes[0].shards;
      expect([...now.map(({ firstSlot }) => firstSlot), SLOT_COUNT]).toEqual([0, ...now.map(({ endSlot }) => endSlot)]);
    }
    expect(new Set(names).size).toBe(names.length);
  });
  fc.assert(property, SEEDED);
});

test("a node's first shards have equal ranges of the keys", () => {
  const property = fc.property(fc.string(), fc.integer({ min: 1, max: 64 }), (key, count) => {
    expect(holdsSlot(equalShards("main", count).shards[ownerIndex(key, count)], slotOf(key))).toBe(true);
  });
  fc.assert(property, SEEDED);
});

test("partitions are dealt in turn, and a split gives each child every other one of its parent's", () => {
  const ownersIn = ({ nodes: [{ shards }] }) =>
    Array.from({ length: 12 }, (_, nth) => shards.findIndex((shard) => holdsSlot(shard, slotOfPartition(nth, 3))));
  expect(ownersIn(fresh(3))).toEqual([0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 1, 2]);
  expect(ownersIn(planSplit(fresh(3), "main.2").after)).toEqual([0, 1, 2, 0, 1, 3, 0, 1, 2, 0, 1, 3]);
});

test("a channel's name gives its ends back, whatever its stages and table are called", () => {
  const name = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom('a"@x.0 > "b', "a\\", 'x table "t"', "\n"));
  const property = fc.property(name, name, fc.option(name, { nil: undefined }), (from, to, table) => {
    const ends = { from, fromShard: "a%0020b.0", to, toShard: "main.12", table };
    expect(endsOfChannel(channelName(from, ends.fromShard, to, ends.toShard, table))).toEqual(ends);
  });
  fc.assert(property, SEEDED);
  expect(endsOfChannel("out")).toBeUndefined();
});
