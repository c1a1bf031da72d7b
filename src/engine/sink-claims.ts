import type { Outbox } from "./outbox.js";
import type { Claims, ShardTracker } from "./tracker.js";

/** Keeps the trees of a sink's records pending until those are durable: written, or in an outbox that is stored. */
export class SinkClaims {
  readonly #tracker: ShardTracker;
  readonly #outbox: Outbox;
  readonly #own: Claims;
  #adopted: Uint8Array[] = [];
  /** Each turn's claims, oldest first, with the number that follows its last batch. */
  readonly #unwritten: { readonly next: number; readonly claims: readonly Uint8Array[] }[] = [];

  constructor(tracker: ShardTracker, outbox: Outbox) {
    this.#tracker = tracker;
    this.#outbox = outbox;
    this.#own = tracker.newClaims();
  }

  /** For the record that is being handed on. */
  cover(): void {
    if (!this.#outbox.isStored) this.#own.cover(0);
  }

  /** For records that another shard has encoded. */
  adopt(claims: Uint8Array): void {
    // A copy, so that it does not keep its whole bundle in memory.
    this.#adopted.push(new Uint8Array(claims));
  }

  /** Precondition: the turn's batches are in the outbox. */
  endTurn(): void {
    const claims = [this.#own.take(), ...this.#adopted].filter(({ length }) => length > 0);
    this.#adopted = [];
    if (claims.length > 0) this.#unwritten.push({ next: this.#outbox.isStored ? 0 : this.#outbox.nextToAdd, claims });
    this.releaseWritten();
  }

  releaseWritten(): void {
    while (this.#unwritten.length > 0 && this.#unwritten[0]!.next <= this.#outbox.acknowledged) {
      for (const claims of this.#unwritten.shift()!.claims) this.#tracker.releaseAll(claims);
    }
  }
}
