import type { ShardState } from "../../../model/shard-state.js";
import { copyDigest, isSameDigest, partOf, WORDS } from "./digest.js";
import { cellId, type Generation, type GenerationInfo, readCell, type Shape } from "./generation.js";

const GROWTH = 16;

/** Takes the result of reads that must not be optimised away. */
const warmed = new Int32Array(1);

/**
 * The generation that is being added to: a hash table in memory, at most half full, with linear probing. It is stored
 * as chunks of digests in order of arrival. A digest's slot rises with its first word, so a range of digests is a
 * range of slots.
 */
export class Table implements Generation {
  readonly info: GenerationInfo;
  readonly #state: ShardState;
  readonly #chunkIds: number;
  readonly #mostSlots: number;
  #slotCount = 0;
  #slots = new Int32Array(0);
  /** The chunk that is not full yet. */
  readonly #tail: Int32Array;

  constructor(state: ShardState, shape: Shape, info: GenerationInfo) {
    this.info = info;
    this.#state = state;
    this.#chunkIds = shape.cellIds;
    this.#mostSlots = 2 * shape.tableIds;
    this.#makeRoom(info.count);
    this.#tail = new Int32Array(shape.cellIds * WORDS);
    for (let index = 0; index < Table.cellCount(shape, info); index++) {
      const chunk = readCell(state, info.number, index);
      for (let at = 0; at < chunk.length; at += WORDS) copyDigest(this.#slots, this.#find(chunk, at), chunk, at);
      this.#tail.set(chunk);
    }
  }

  static cellCount(shape: Shape, info: GenerationInfo): number {
    return Math.ceil(info.count / shape.cellIds);
  }

  /** Adds the digests that are not `seen`, and marks those that it holds already. Precondition: they fit. */
  addUnseen(digests: Int32Array, seen: Uint8Array): void {
    const { info } = this;
    const countBefore = info.count;
    this.#makeRoom(countBefore + seen.length);
    this.#warm(digests);
    for (let index = 0, at = 0; index < seen.length; index++, at += WORDS) {
      if (seen[index]) continue;
      const slot = this.#find(digests, at);
      if (this.#isTaken(slot)) {
        seen[index] = 1;
        continue;
      }
      copyDigest(this.#slots, slot, digests, at);
      copyDigest(this.#tail, (info.count++ % this.#chunkIds) * WORDS, digests, at);
      if (info.count % this.#chunkIds === 0) this.#storeTail();
    }
    if (info.count > countBefore && info.count % this.#chunkIds !== 0) this.#storeTail();
  }

  markSeen(digests: Int32Array, seen: Uint8Array): void {
    this.#warm(digests);
    for (let index = 0; index < seen.length; index++) {
      if (this.#isTaken(this.#find(digests, index * WORDS))) seen[index] = 1;
    }
  }

  forEachNear(part: number, parts: number, visit: (digests: Int32Array, at: number) => void): void {
    const count = this.#slotCount;
    const first = Math.floor((part * count) / parts);
    const end = Math.ceil(((part + 1) * count) / parts);
    // Probing may have pushed a digest past the end of its range, but never past an empty slot.
    for (let number = first; number < first + count; number++) {
      const slot = (number < count ? number : number - count) * WORDS;
      if (this.#isTaken(slot)) visit(this.#slots, slot);
      else if (number >= end) break;
    }
  }

  /** Grows in a few large steps, so that a quiet source takes little memory and a busy one moves few digests. */
  #makeRoom(ids: number): void {
    let count = this.#mostSlots;
    while (count / GROWTH > 2 * ids && count % GROWTH === 0) count /= GROWTH;
    if (count <= this.#slotCount) return;
    const old = this.#slots;
    this.#slotCount = count;
    this.#slots = new Int32Array(count * WORDS);
    for (let at = 0; at < old.length; at += WORDS) {
      if (old[at + WORDS - 1] !== 0) copyDigest(this.#slots, this.#find(old, at), old, at);
    }
  }

  /** Brings the digests' slots into the CPU's cache. Here the misses overlap, and among the branches of a probe not. */
  #warm(digests: Int32Array): void {
    const [slots, count] = [this.#slots, this.#slotCount];
    let bits = 0;
    for (let at = 0; at < digests.length; at += WORDS) bits |= slots[partOf(digests[at]!, count) * WORDS + WORDS - 1]!;
    warmed[0] = bits;
  }

  /** The slot that holds the digest, or else the empty one where it belongs. */
  #find(digests: Int32Array, at: number): number {
    const slots = this.#slots;
    let slot = partOf(digests[at]!, this.#slotCount) * WORDS;
    while (this.#isTaken(slot) && !isSameDigest(slots, slot, digests, at)) {
      slot += WORDS;
      if (slot === slots.length) slot = 0;
    }
    return slot;
  }

  #isTaken(slot: number): boolean {
    return this.#slots[slot + WORDS - 1] !== 0;
  }

  #storeTail(): void {
    const { number, count } = this.info;
    const index = Math.floor((count - 1) / this.#chunkIds);
    this.#state.set(cellId(number, index), this.#tail.slice(0, (count - index * this.#chunkIds) * WORDS));
  }
}
