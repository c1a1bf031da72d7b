import { SLOT_COUNT } from "../state/slots.js";
import { MAX_LISTED_SHARDS, MAX_OPEN_SHARDS } from "./limits.js";
import { LogRefusal, quoted } from "./refusal.js";
import { type Block, type Head, type Settings, type Shard, whole } from "./rows.js";

// A log's shards are listed by id, so parents come before their children, and the last is open. The open ones cover
// each slot once. Shards change only between two blocks.

type SlotRange = readonly [start: number, end: number];

/** Which shards to close, and the slots of those that take their place. */
export interface Resharding {
  readonly parents: readonly Shard[];
  readonly children: readonly SlotRange[];
}

export function isOpen(shard: Shard): boolean {
  return shard.children.length === 0;
}

/** How many records the shard, or with none the whole log, had at the end of the block. */
export function totalAt(block: Block, shard: Shard | undefined): number {
  if (shard === undefined) return block.records;
  if (!isOpen(shard) && block.number >= shard.lastBlock) return shard.records;
  return block.totals[block.shards.indexOf(shard.id)] ?? 0;
}

export function firstShards(count: number): Shard[] {
  if (count > MAX_OPEN_SHARDS) throw tooManyShards();
  const bound = (index: number): number => Math.floor((index * SLOT_COUNT) / count);
  return Array.from({ length: count }, (_, index) => openShard(index + 1, [bound(index), bound(index + 1)], []));
}

export function shardOf({ name, shards }: Settings, id: number): Shard {
  const shard = shards.find((listed) => listed.id === id);
  if (shard) return shard;
  if (id >= 1 && id < shards.at(-1)!.id) {
    const problem = `shard ${id} of the log ${quoted(name)} was closed, and retention has dropped all of its records`;
    throw new LogRefusal("OUT_OF_RANGE", `${problem}. To go on, read the shards that are listed from "oldest"`);
  }
  const open = shards.filter(isOpen).map((listed) => listed.id);
  throw new LogRefusal("NOT_FOUND", `the log ${quoted(name)} has no shard ${id}; the open ones are ${open.join(", ")}`);
}

export function planSplit(settings: Settings, id: number, atSlot: number | undefined): Resharding {
  const parent = requireOpen(settings, id);
  const { firstSlot, endSlot } = parent;
  if (endSlot - firstSlot === 1) {
    throw new LogRefusal("FAILED_PRECONDITION", `shard ${id} has one slot, and cannot be split any further`);
  }
  const at = atSlot ?? (firstSlot + endSlot) >>> 1;
  if (at <= firstSlot || at >= endSlot) {
    const choices = `choose one from ${firstSlot + 1} to ${endSlot - 1}`;
    throw new LogRefusal("INVALID_ARGUMENT", `shard ${id} cannot be split at slot ${at}; ${choices}`);
  }
  if (settings.shards.filter(isOpen).length === MAX_OPEN_SHARDS) throw tooManyShards();
  const halves: SlotRange[] = [
    [firstSlot, at],
    [at, endSlot],
  ];
  return { parents: [parent], children: halves };
}

export function planMerge(settings: Settings, ids: readonly number[]): Resharding {
  if (ids.length !== 2 || ids[0] === ids[1]) throw new LogRefusal("INVALID_ARGUMENT", "a merge takes two shards");
  const parents = ids.map((id) => requireOpen(settings, id)).sort((one, other) => one.firstSlot - other.firstSlot);
  const [low, high] = parents as [Shard, Shard];
  if (low.endSlot !== high.firstSlot) {
    const next = settings.shards.find((shard) => isOpen(shard) && shard.firstSlot === low.endSlot)!;
    const problem = `shards ${low.id} and ${high.id} are not neighbours: shard ${next.id} follows shard ${low.id}`;
    throw new LogRefusal("FAILED_PRECONDITION", problem);
  }
  return { parents, children: [[low.firstSlot, high.endSlot]] };
}

/** The list of shards after a resharding that follows the head's last block. */
export function reshard(shards: readonly Shard[], plan: Resharding, head: Head, requestId: string): Shard[] {
  const parents = plan.parents.map(({ id }) => id);
  const born = plan.children.map((slots, index) => openShard(shards.at(-1)!.id + 1 + index, slots, parents));
  const excess = Math.max(0, shards.length + born.length - MAX_LISTED_SHARDS);
  const expired = shards.filter((shard) => !isOpen(shard) && shard.lastBlock <= head.base.number).slice(0, excess);
  if (expired.length < excess) {
    const problem = `a log lists at most ${MAX_LISTED_SHARDS} shards, closed ones included`;
    throw new LogRefusal("RESOURCE_EXHAUSTED", `${problem}; wait until retention has passed the oldest`);
  }
  const closed = (shard: Shard): Shard => ({
    ...whole(shard),
    children: born.map(({ id }) => id),
    lastBlock: head.tip.number,
    records: totalAt(head.tip, shard),
    watermark: head.watermark,
    requestId,
  });
  const kept = shards.filter((shard) => !expired.includes(shard));
  return [...kept.map((shard) => (parents.includes(shard.id) ? closed(shard) : shard)), ...born];
}

/** The open shards, and which of them has each slot. */
export class Routing {
  readonly open: readonly Shard[];
  /** By slot, an index into `open`. */
  readonly indexes = new Uint8Array(SLOT_COUNT);

  constructor(shards: readonly Shard[]) {
    this.open = shards.filter(isOpen);
    for (const [index, { firstSlot, endSlot }] of this.open.entries()) this.indexes.fill(index, firstSlot, endSlot);
  }
}

function openShard(id: number, [firstSlot, endSlot]: SlotRange, parents: number[]): Shard {
  return { id, firstSlot, endSlot, parents, children: [], lastBlock: 0, records: 0, watermark: 0, requestId: "" };
}

function requireOpen(settings: Settings, id: number): Shard {
  const shard = shardOf(settings, id);
  if (isOpen(shard)) return shard;
  throw new LogRefusal(
    "FAILED_PRECONDITION",
    `shard ${id} is closed; its keys went to ${shard.children.join(" and ")}`,
  );
}

function tooManyShards(): LogRefusal {
  return new LogRefusal("RESOURCE_EXHAUSTED", `a log has at most ${MAX_OPEN_SHARDS} open shards`);
}
