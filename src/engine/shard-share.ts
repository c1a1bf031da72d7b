import type { Share } from "../model/source.js";
import { holdsSlot, type NodeShards, type SlotRange, slotOfPartition } from "./sharding.js";

/** Deals a source's partitions by slot, and remembers the slot of each that this shard takes. */
export class ShardShare implements Share {
  readonly index: number;
  readonly count: number;
  readonly #range: SlotRange;
  readonly #firstCount: number;
  readonly #slots = new Map<string, number>();

  constructor({ shards, firstCount }: NodeShards, shard: string) {
    this.index = shards.findIndex(({ name }) => name === shard);
    this.count = shards.length;
    this.#range = shards[this.index]!;
    this.#firstCount = firstCount;
  }

  takes(partition: string, nth: number): boolean {
    const slot = slotOfPartition(nth, this.#firstCount);
    if (holdsSlot(this.#range, slot)) this.#slots.set(partition, slot);
    return holdsSlot(this.#range, slot);
  }

  /** One that was not dealt, such as a gRPC producer, stays with the shard's first slot. */
  slotOf(partition: string): number {
    return this.#slots.get(partition) ?? this.#range.firstSlot;
  }
}
