import { invariant } from "../model/errors.js";
import { outboxKey } from "../state/row-keys.js";
import { readRequired, type Store } from "../state/store.js";
import type { OutboxHead } from "./head.js";
import type { Turn } from "./turn.js";

/**
 * Numbered batches for one reader, each kept in the store until it is acknowledged. They are read back from there
 * to be sent, so a backlog costs no memory, and nothing can be sent that is not committed.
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

  add(batch: Uint8Array, turn: Turn, onCommitted: () => void): void {
    const number = this.#next++;
    this.#sizeBytes += batch.length;
    turn.changes.push({ key: outboxKey(this.name, number), value: batch });
    turn.afterCommit.push(() => {
      this.committed = number + 1;
      onCommitted();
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
    return readRequired(this.#store, outboxKey(this.name, number), `batch ${number} for ${this.name}`);
  }
}
