import { invariant } from "../model/errors.js";
import { outboxKey } from "../state/row-keys.js";
import { readRequired, type Store } from "../state/store.js";
import type { OutboxHead } from "./head.js";
import type { Turn } from "./turn.js";

/** A batch is one row and one message, so a turn's output is cut into pieces of about this size. */
export const BATCH_BYTES = 1 << 20;

/**
 * Numbered batches for one reader, each kept in the store until it is acknowledged. A reader that keeps up is given
 * them from memory. A backlog is read back from the store, and so costs none.
 *
 * Under the weaker guarantees only the numbers are stored. The batches stay in memory, and end with the process.
 *
 * Invariant: stored <= acknowledged <= nextToRead <= committed <= next.
 */
export class Outbox {
  readonly name: string;
  readonly isStored: boolean;
  /** Batches before this one have been acknowledged. */
  acknowledged: number;
  /** Batches before this one are synced. */
  committed: number;
  /** Of the batches from `acknowledged` to `nextToRead`: those that are on their way to the reader. */
  inFlightBytes = 0;
  readonly #store: Store;
  readonly #limitBytes: number;
  /** The first batch whose row has not been deleted. */
  #stored: number;
  #next: number;
  /** Of the batches from `acknowledged` to `next`, and of those that are finished. */
  #sizeBytes: number;
  /** The open turn's batches. */
  #finished: Uint8Array[] = [];
  /** The size of each batch in flight, oldest first. */
  #inFlight: number[] = [];
  /** The batches of the last turn that had any, until they are read. Where none is stored, all until acknowledged. */
  readonly #inMemory = new Map<number, Uint8Array>();

  constructor(store: Store, head: OutboxHead, limitBytes: number, isStored = true) {
    const isEmpty = head.batches.first === head.batches.next;
    this.name = head.name;
    this.isStored = isStored || !isEmpty;
    this.#store = store;
    this.#limitBytes = limitBytes;
    this.#stored = this.acknowledged = head.batches.first;
    this.#next = this.committed = head.batches.next;
    this.#sizeBytes = isEmpty ? 0 : head.sizeBytes;
  }

  /** The number that the next batch will get. */
  get nextToAdd(): number {
    return this.#next + this.#finished.length;
  }

  get nextToRead(): number {
    return this.acknowledged + this.#inFlight.length;
  }

  /** Of all that has not been acknowledged. */
  get sizeBytes(): number {
    return this.#sizeBytes;
  }

  get hasUnread(): boolean {
    return this.nextToRead < this.committed;
  }

  get drained(): boolean {
    return this.acknowledged === this.#next;
  }

  /** True when there are acknowledged rows for the next commit to delete. */
  get untidy(): boolean {
    return this.#stored < this.acknowledged;
  }

  /** The stages upstream should wait. `openBytes` is output that has not been added yet. */
  isFull(openBytes: number): boolean {
    return this.#sizeBytes + openBytes >= this.#limitBytes;
  }

  add(batch: Uint8Array): void {
    this.#finished.push(batch);
    this.#sizeBytes += batch.length;
  }

  /** Gives the turn the batches that were added in it. Returns false if there were none. */
  endTurn(turn: Turn): boolean {
    if (this.#finished.length === 0) return false;
    if (this.isStored && this.#next === this.committed) this.#inMemory.clear();
    for (const batch of this.#finished) {
      if (this.isStored) turn.changes.push({ key: outboxKey(this.name, this.#next), value: batch });
      this.#inMemory.set(this.#next++, batch);
    }
    this.#finished = [];
    const next = this.#next;
    turn.afterCommit.push(() => {
      this.committed = next;
    });
    return true;
  }

  /** Precondition: `hasUnread`. */
  readNext(): Uint8Array {
    const batch = this.#read(this.nextToRead);
    this.#inFlight.push(batch.length);
    this.inFlightBytes += batch.length;
    return batch;
  }

  /** What was in flight may have been lost, so reading starts again after the last acknowledgement. */
  rewind(): void {
    this.#inFlight = [];
    this.inFlightBytes = 0;
  }

  /** Every batch before `next` has taken effect at the reader, perhaps before a rewind or a restart. */
  acknowledge(next: number): void {
    for (; this.acknowledged < next; this.acknowledged++) {
      const inFlightBytes = this.#inFlight.shift();
      this.inFlightBytes -= inFlightBytes ?? 0;
      this.#sizeBytes -= inFlightBytes ?? this.#read(this.acknowledged).length;
      this.#inMemory.delete(this.acknowledged);
    }
  }

  seal(turn: Turn): OutboxHead {
    for (; this.untidy; this.#stored++) {
      if (this.isStored) turn.changes.push({ key: outboxKey(this.name, this.#stored), value: undefined });
    }
    const first = this.isStored ? this.#stored : this.#next;
    return { name: this.name, batches: { first, next: this.#next }, sizeBytes: this.#sizeBytes };
  }

  #read(number: number): Uint8Array {
    invariant(number < this.committed, "only committed output is sent and acknowledged");
    const batch = this.#inMemory.get(number);
    if (this.isStored) this.#inMemory.delete(number);
    return batch ?? readRequired(this.#store, outboxKey(this.name, number), `batch ${number} for ${this.name}`);
  }
}
