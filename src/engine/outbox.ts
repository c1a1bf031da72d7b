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
 * Invariant: stored <= acknowledged <= nextToRead <= committed <= next.
 */
export class Outbox {
  readonly name: string;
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
  /** Of the batches from `acknowledged` to `next`. */
  #sizeBytes: number;
  /** The size of each batch in flight, oldest first. */
  #inFlight: number[] = [];
  /** The batches of the last turn that had any, until they are read. */
  readonly #recent = new Map<number, Uint8Array>();

  constructor(store: Store, head: OutboxHead, limitBytes: number) {
    this.name = head.name;
    this.#store = store;
    this.#limitBytes = limitBytes;
    this.#stored = this.acknowledged = head.batches.first;
    this.#next = this.committed = head.batches.next;
    this.#sizeBytes = head.sizeBytes;
  }

  get nextToRead(): number {
    return this.acknowledged + this.#inFlight.length;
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

  add(batch: Uint8Array, turn: Turn): void {
    if (this.#next === this.committed) this.#recent.clear();
    const number = this.#next++;
    this.#recent.set(number, batch);
    this.#sizeBytes += batch.length;
    turn.changes.push({ key: outboxKey(this.name, number), value: batch });
    turn.afterCommit.push(() => {
      this.committed = number + 1;
    });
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
    }
  }

  seal(turn: Turn): OutboxHead {
    for (; this.untidy; this.#stored++)
      turn.changes.push({ key: outboxKey(this.name, this.#stored), value: undefined });
    return { name: this.name, batches: { first: this.#stored, next: this.#next }, sizeBytes: this.#sizeBytes };
  }

  #read(number: number): Uint8Array {
    invariant(number < this.committed, "only committed output is sent and acknowledged");
    const recent = this.#recent.get(number);
    this.#recent.delete(number);
    return recent ?? readRequired(this.#store, outboxKey(this.name, number), `batch ${number} for ${this.name}`);
  }
}
