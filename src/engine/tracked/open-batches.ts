import type { SourceBatch } from "../../model/source.js";
import { copyValue } from "../../state/codec/plain-data.js";
import type { DoneBatch } from "../tracker.js";

/** A batch's place in its partition. It holds no record, so one that is done costs little while it waits. */
export interface OpenBatch extends DoneBatch {
  isDone: boolean;
  next: OpenBatch | undefined;
}

const NONE: readonly DoneBatch[] = [];

/** Batches finish in any order, but a position may move only over those with none unfinished before them. */
export class OpenBatches {
  readonly #lines = new Map<string, { first: OpenBatch; last: OpenBatch }>();
  #done: DoneBatch[] = [];

  get isEmpty(): boolean {
    return this.#lines.size === 0 && this.#done.length === 0;
  }

  /** Those with a batch that is not done. */
  get partitions(): Iterable<string> {
    return this.#lines.keys();
  }

  add(partition: string, { position, committed }: SourceBatch<unknown>): OpenBatch {
    const batch = { partition, position: copyValue(position), committed, isDone: false, next: undefined };
    const line = this.#lines.get(partition);
    if (line) line.last = line.last.next = batch;
    else this.#lines.set(partition, { first: batch, last: batch });
    return batch;
  }

  finish(batch: OpenBatch): void {
    batch.isDone = true;
    const line = this.#lines.get(batch.partition)!;
    let first: OpenBatch | undefined = line.first;
    for (; first?.isDone; first = first.next) this.#done.push(first);
    if (first) line.first = first;
    else this.#lines.delete(batch.partition);
  }

  takeDone(): readonly DoneBatch[] {
    const done = this.#done;
    if (done.length === 0) return NONE;
    this.#done = [];
    return done;
  }

  /** Forgets every batch from each partition's first unfinished one on. */
  abandon(): void {
    this.#lines.clear();
  }
}
