import type { OutboxHead } from "../engine/head.js";
import { outboxKey } from "../state/row-keys.js";
import type { RowChange } from "../state/store.js";

/** The outboxes of a shard that is not running: their heads, and the rows that go with changes to them. */
export class Outboxes {
  readonly #heads: Map<string, OutboxHead>;
  readonly #change: (change: RowChange) => void;

  constructor(heads: readonly OutboxHead[], change: (change: RowChange) => void) {
    this.#heads = new Map(heads.map((head) => [head.name, head]));
    this.#change = change;
  }

  get heads(): OutboxHead[] {
    return [...this.#heads.values()];
  }

  append(name: string, batch: Uint8Array): void {
    const { batches, sizeBytes } = this.#heads.get(name) ?? { batches: { first: 0, next: 0 }, sizeBytes: 0 };
    this.#change({ key: outboxKey(name, batches.next), value: batch });
    this.#heads.set(name, {
      name,
      batches: { ...batches, next: batches.next + 1 },
      sizeBytes: sizeBytes + batch.length,
    });
  }

  delete({ name, batches }: OutboxHead): void {
    for (let number = batches.first; number < batches.next; number++) {
      this.#change({ key: outboxKey(name, number), value: undefined });
    }
    this.#heads.delete(name);
  }
}
