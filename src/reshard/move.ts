import {
  equalRange,
  type NodeShards,
  nodeOfShard,
  type Sharding,
  type ShardRange,
  type SlotRange,
  shardName,
  shardsIn,
} from "../engine/sharding.js";
import { MillraceError } from "../model/errors.js";

/**
 * One step from a sharding to the next. Its parents are the shards that only `before` has, its children those that
 * only `after` has, and its bystanders the rest. It is plain JSON, to be stored as it is.
 */
export interface Move {
  readonly before: Sharding;
  readonly after: Sharding;
}

export interface Roles {
  readonly parents: readonly string[];
  readonly children: readonly string[];
  readonly bystanders: readonly string[];
}

export function rolesIn({ before, after }: Move): Roles {
  const [old, now] = [shardsIn(before), shardsIn(after)];
  return {
    parents: old.filter((name) => !now.includes(name)),
    children: now.filter((name) => !old.includes(name)),
    bystanders: old.filter((name) => now.includes(name)),
  };
}

/** Halves a shard, or cuts it just before `atSlot`. */
export function planSplit(before: Sharding, shard: string, atSlot?: number): Move {
  const { node, index } = locate(before, shard);
  const { firstSlot, endSlot } = node.shards[index]!;
  if (endSlot - firstSlot < 2) throw refusal(`shard ${shard} has one slot, and cannot be split`);
  const middle = atSlot ?? firstSlot + Math.floor((endSlot - firstSlot) / 2);
  if (!Number.isInteger(middle) || middle <= firstSlot || middle >= endSlot) {
    throw refusal(`shard ${shard} cannot be split at slot ${middle}; choose from ${firstSlot + 1} to ${endSlot - 1}`);
  }
  const halves = [
    { firstSlot, endSlot: middle },
    { firstSlot: middle, endSlot },
  ];
  return moveTo(before, new Map([[node, (node.shards as readonly SlotRange[]).toSpliced(index, 1, ...halves)]]));
}

/** Joins two neighbours, given in either order. */
export function planMerge(before: Sharding, one: string, other: string): Move {
  const [first, second] = [locate(before, one), locate(before, other)];
  const { node } = first;
  if (node !== second.node || Math.abs(first.index - second.index) !== 1) {
    const neighbours = [-1, 1].flatMap((side) => node.shards[first.index + side]?.name ?? []);
    const wayOut = neighbours.length > 0 ? `can be merged with ${neighbours.join(" or ")}` : "is its node's only shard";
    throw refusal(`shards ${one} and ${other} are not neighbours; ${one} ${wayOut}`);
  }
  const index = Math.min(first.index, second.index);
  const both = { firstSlot: node.shards[index]!.firstSlot, endSlot: node.shards[index + 1]!.endSlot };
  return moveTo(before, new Map([[node, (node.shards as readonly SlotRange[]).toSpliced(index, 2, both)]]));
}

/** Gives each of the nodes `count` equal shards, unless it has that many. Undefined when all of them have. */
export function planScale(before: Sharding, nodes: readonly string[], count: number): Move | undefined {
  const changing = before.nodes.filter(({ name, shards }) => nodes.includes(name) && shards.length !== count);
  const ranges = Array.from({ length: count }, (_, index) => equalRange(index, count));
  return changing.length > 0 ? moveTo(before, new Map(changing.map((node) => [node, ranges]))) : undefined;
}

/** A shard whose range stays is kept. The newest shard is only ever replaced by a newer, so no number comes twice. */
function moveTo(before: Sharding, changes: ReadonlyMap<NodeShards, readonly SlotRange[]>): Move {
  const nodes = before.nodes.map((node) => {
    let newest = Math.max(...node.shards.map(({ name }) => Number(name.slice(name.lastIndexOf(".") + 1))));
    const shardFor = ({ firstSlot, endSlot }: SlotRange): ShardRange =>
      node.shards.find((shard) => shard.firstSlot === firstSlot && shard.endSlot === endSlot) ?? {
        name: shardName(node.name, ++newest),
        firstSlot,
        endSlot,
      };
    return { ...node, shards: changes.get(node)?.map(shardFor) ?? node.shards };
  });
  return { before, after: { version: before.version + 1, nodes } };
}

function locate(sharding: Sharding, shard: string): { node: NodeShards; index: number } {
  const node = nodeOfShard(sharding, shard);
  if (!node) throw refusal(`there is no shard ${JSON.stringify(shard)}; the job has ${shardsIn(sharding).join(", ")}`);
  return { node, index: node.shards.findIndex(({ name }) => name === shard) };
}

function refusal(message: string): MillraceError {
  return new MillraceError("FIX_USAGE", message);
}
