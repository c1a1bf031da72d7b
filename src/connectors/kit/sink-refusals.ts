import type { RefusedRecord, SinkContext } from "../../model/sink.js";
import type { WholeBatch } from "./sink-cutter.js";
import type { Refusal } from "./sink-destination.js";

/** One cell is enough: the turn that stores a batch's refusals also stores that those before it are written. */
const REFUSED = "refused";

interface StoredRefusals {
  readonly batchId: number;
  readonly indexes: number[];
}

/**
 * The records of one batch that are dead letters. Each is remembered by the commit that gives it to the stream, and
 * that comes before the destination's commit. So it is given once, wherever a crash falls.
 */
export class Refusals {
  readonly indexes: Set<number>;
  /** Resolves once all of `indexes` are committed. Once rejected it stays so, even if the sink's code caught that. */
  settled: Promise<unknown> = Promise.resolve();
  readonly #context: SinkContext;
  readonly #batch: WholeBatch;
  readonly #stored: StoredRefusals;
  #stamps: { readonly keys: string[]; readonly timestamps: number[] } | undefined;

  constructor(context: SinkContext, batch: WholeBatch) {
    const stored = context.state.get(REFUSED) as StoredRefusals | undefined;
    this.#context = context;
    this.#batch = batch;
    this.#stored = { batchId: batch.id, indexes: stored?.batchId === batch.id ? [...stored.indexes] : [] };
    this.indexes = new Set(this.#stored.indexes);
  }

  /** Throws at once when nothing reads the dead letters, so that a caller who does not wait is stopped too. */
  add(refusals: readonly Refusal[]): Promise<void> {
    try {
      this.#await(this.#setAside(refusals));
    } catch (error) {
      this.#await(Promise.reject(error));
      throw error;
    }
    return this.settled as Promise<void>;
  }

  #await(outcome: Promise<void> | undefined): void {
    this.settled = Promise.all([this.settled, outcome]).then(() => {});
    this.settled.catch(() => {});
  }

  #setAside(refusals: readonly Refusal[]): Promise<void> | undefined {
    const { content } = this.#batch;
    const fresh: number[] = [];
    const records: RefusedRecord[] = [];
    for (const { index, value, error } of refusals) {
      content.checkIndex(index);
      if (this.indexes.has(index)) continue;
      this.#stamps ??= content.stamps();
      this.indexes.add(index);
      fresh.push(index);
      records.push({ key: this.#stamps.keys[index]!, timestamp: this.#stamps.timestamps[index]!, value, error });
    }
    if (records.length === 0) return undefined;
    return this.#context.setAside(records, () => {
      for (const index of fresh) this.#stored.indexes.push(index);
      this.#context.state.set(REFUSED, this.#stored);
    });
  }
}
