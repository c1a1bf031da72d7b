import { SLOT_COUNT } from "../state/slots.js";

/** The slots from `firstSlot` up to, but not including, `endSlot`. */
export interface SlotRange {
  readonly firstSlot: number;
  readonly endSlot: number;
}

/** A shard keeps its range for life, and its name is never given to another. */
export interface ShardRange extends SlotRange {
  readonly name: string;
}

export interface NodeShards {
  readonly name: string;
  /** How many shards the node began with. It decides the slots of its sources' partitions: see `slotOfPartition`. */
  readonly firstCount: number;
  /** In the order of their slots, which they cover exactly. */
  readonly shards: readonly ShardRange[];
}

/** How each node's slots are divided among shards. It is plain JSON, to be stored as it is. */
export interface Sharding {
  /** How many moves the job has been through. */
  readonly version: number;
  readonly nodes: readonly NodeShards[];
}

export const ALL_SLOTS: SlotRange = { firstSlot: 0, endSlot: SLOT_COUNT };

/** A shard's name is also its folder's, so anything that a file system might mind is escaped. */
export function shardName(node: string, index: number): string {
  return `${node.replace(/[^a-z0-9_-]/g, (unit) => `%${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)}.${index}`;
}

/** Undoes `shardName`. */
export function nodeNameOf(shard: string): string {
  const escaped = shard.slice(0, shard.lastIndexOf("."));
  return escaped.replace(/%(\w{4})/g, (_, unit: string) => String.fromCharCode(Number.parseInt(unit, 16)));
}

export function equalRange(index: number, count: number): SlotRange {
  const boundary = (n: number): number => Math.ceil((n * SLOT_COUNT) / count);
  return { firstSlot: boundary(index), endSlot: boundary(index + 1) };
}

/** A node as it begins. */
export function equalShards(node: string, count: number): NodeShards {
  const shards = Array.from({ length: count }, (_, n) => ({ name: shardName(node, n), ...equalRange(n, count) }));
  return { name: node, firstCount: count, shards };
}

export function holdsSlot({ firstSlot, endSlot }: SlotRange, slot: number): boolean {
  return slot >= firstSlot && slot < endSlot;
}

export function overlaps(one: SlotRange, other: SlotRange): boolean {
  return one.firstSlot < other.endSlot && other.firstSlot < one.endSlot;
}

/** Undefined when there is no such shard. */
export function nodeOfShard({ nodes }: Sharding, shard: string): NodeShards | undefined {
  return nodes.find(({ shards }) => shards.some(({ name }) => name === shard));
}

/**
 * The slot that a source's `nth` partition moves with. Partitions are dealt in turn to the node's first shards, and
 * within each range to its start, its middle, its quarters and so on, so that a split gives each child every other one.
 */
export function slotOfPartition(nth: number, firstCount: number): number {
  const { firstSlot, endSlot } = equalRange(nth % firstCount, firstCount);
  let fraction = 0;
  for (let round = Math.floor(nth / firstCount), step = 1 / 2; round > 0; round >>= 1, step /= 2) {
    if (round & 1) fraction += step;
  }
  return firstSlot + Math.floor(fraction * (endSlot - firstSlot));
}

export function shardsIn({ nodes }: Sharding): string[] {
  return nodes.flatMap(({ shards }) => shards.map(({ name }) => name));
}
