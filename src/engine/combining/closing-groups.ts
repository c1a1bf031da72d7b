import type { Closing } from "../../model/combiner.js";
import { compareText } from "../../timers/durable-queue.js";
import { Heap } from "../../timers/heap.js";
import { ENDED } from "../../watermark/progress.js";
import { handlerError, show } from "../handler-error.js";
import type { Partials } from "../partials.js";
import { forEachPartial } from "../partials.js";

/** What a partial is taken to cost in memory, and the same for each byte of an encoded one. */
const PARTIAL_BYTES = 256;
const DECODED_BYTES_PER_BYTE = 8;

export interface ClosingGroup {
  readonly id: number;
  readonly tag: string;
  readonly time: number;
  readonly pieces: Partials[];
  sizeBytes: number;
}

/**
 * Partials that are kept from their keys' state for the rest of a turn, in the hope that their group's time comes
 * first: see `Closing`. Nothing here is durable, so it is emptied before every commit.
 */
export class ClosingGroups {
  readonly #stage: string;
  readonly #closing: Closing<unknown, never> | undefined;
  readonly #maxBytes: number;
  readonly #groups = new Map<number, ClosingGroup>();
  readonly #byTime = new Heap<ClosingGroup>((a, b) => a.time - b.time);
  #sizeBytes = 0;

  constructor(stage: string, closing: Closing<unknown, never> | undefined, maxBytes: number) {
    this.#stage = stage;
    this.#closing = closing;
    this.#maxBytes = maxBytes;
  }

  /** The earliest time of a group, or infinity. */
  get nextTime(): number {
    return this.#byTime.peek()?.time ?? ENDED;
  }

  /** False when the partials are not kept: the shortcut does not apply, or there is no room. */
  add(partials: Partials): boolean {
    const { group: id, byKey } = partials;
    const timer = this.#sizeBytes < this.#maxBytes ? this.#closing?.timerOf(id) : undefined;
    if (timer === undefined) return false;
    let group = this.#groups.get(id);
    if (group === undefined) {
      group = { id, tag: timer.tag, time: timer.time, pieces: [], sizeBytes: 0 };
      this.#groups.set(id, group);
      this.#byTime.push(group);
    }
    const sizeBytes = byKey instanceof Uint8Array ? byKey.length * DECODED_BYTES_PER_BYTE : byKey.size * PARTIAL_BYTES;
    group.pieces.push(partials);
    group.sizeBytes += sizeBytes;
    this.#sizeBytes += sizeBytes;
    return true;
  }

  /** Precondition: `nextTime` is finite. */
  takeNext(): ClosingGroup {
    const next = this.#byTime.peek()!;
    this.#byTime.pop();
    this.#groups.delete(next.id);
    this.#sizeBytes -= next.sizeBytes;
    return next;
  }

  /** Visits one partial for each key of a group that has been taken, in the keys' order. */
  forEachMerged({ pieces }: ClosingGroup, visit: (partial: unknown, key: string) => void): void {
    const { byKey } = pieces[0]!;
    if (pieces.length === 1 && !(byKey instanceof Uint8Array) && byKey.isInKeyOrder) byKey.forEach(visit);
    else this.#mergeInKeyOrder(pieces, visit);
  }

  /** Each piece is in order already, and the sort finds that out, so it only has to merge them. */
  #mergeInKeyOrder(pieces: readonly Partials[], visit: (partial: unknown, key: string) => void): void {
    const entries: { readonly key: string; readonly partial: unknown }[] = [];
    for (const piece of pieces) forEachPartial(piece, (partial, key) => entries.push({ key, partial }));
    entries.sort((one, other) => compareText(one.key, other.key));
    for (let index = 0; index < entries.length; ) {
      let { key, partial } = entries[index++]!;
      while (index < entries.length && entries[index]!.key === key)
        partial = this.#merge(key, partial, entries[index++]!.partial);
      visit(partial, key);
    }
  }

  #merge(key: string, partial: unknown, other: unknown): unknown {
    try {
      return this.#closing!.merge(partial, other);
    } catch (error) {
      throw handlerError(`stage ${JSON.stringify(this.#stage)}`, key, `partial ${show(other)}`, error);
    }
  }
}
