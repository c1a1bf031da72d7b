import type { Combiner } from "../../model/combiner.js";
import type { SourceBatch } from "../../model/source.js";
import { ENDED, NOT_STARTED } from "../../watermark/progress.js";
import { KeyNumbers } from "./key-numbers.js";
import { layoutOf, type PartialLayout, PartialTable } from "./partial-table.js";

export interface Group {
  readonly id: number;
  /** The earliest of the records folded. */
  due: number;
  /** Every time from `due` to here is known to belong to the group. */
  until: number;
  recordCount: number;
  readonly partials: PartialTable;
}

interface Failure {
  readonly index: number;
  readonly error: unknown;
}

/** The groups that records have been folded into, and that have not been passed on. */
export class OpenGroups implements Iterable<Group> {
  numbers = new KeyNumbers();
  readonly #combiner: Combiner<unknown, unknown, never>;
  readonly #layout: PartialLayout;
  readonly #byId = new Map<number, Group>();
  /** Holds no time. */
  readonly #none: Group;
  /** Input that is out of order mostly goes back and forth between two groups. */
  #recent: Group;
  #previous: Group;
  #partialCount = 0;

  constructor(combiner: Combiner<unknown, unknown, never>) {
    this.#combiner = combiner;
    this.#layout = layoutOf(combiner);
    this.#recent = this.#previous = this.#none = this.#newGroup(Number.NaN);
  }

  /** The number of partials, or of keys if that is more. */
  get load(): number {
    return Math.max(this.#partialCount, this.numbers.keys.length);
  }

  [Symbol.iterator](): Iterator<Group> {
    return this.#byId.values();
  }

  /** `key` is one of `numbers`. */
  fold(key: number, value: unknown, timestamp: number): void {
    const group = this.#groupHolding(timestamp);
    if (group.partials.fold(key, value, timestamp)) this.#partialCount++;
    group.recordCount++;
  }

  /** Folds the records `[from, to)`, whose key numbers are in `keys`. If an aggregate throws, says for which. */
  foldRun(keys: Int32Array, batch: SourceBatch<unknown>, from: number, to: number): Failure | undefined {
    const { values, packed, timestamps } = batch;
    let index = from;
    try {
      // The body of `fold`, since a call that is not inlined would box each timestamp.
      for (; index < to; index++) {
        const timestamp = timestamps![index]!;
        const group = this.#groupHolding(timestamp);
        if (group.partials.fold(keys[index]!, packed ? packed.peek(index) : values[index], timestamp))
          this.#partialCount++;
        group.recordCount++;
      }
      return undefined;
    } catch (error) {
      return { index, error };
    }
  }

  remove(group: Group): void {
    this.#byId.delete(group.id);
    this.#partialCount -= group.partials.size;
    this.#recent = this.#previous = this.#none;
  }

  /** Precondition: no group is open. */
  forgetKeys(): void {
    this.numbers = new KeyNumbers();
  }

  #groupHolding(timestamp: number): Group {
    if (holds(this.#recent, timestamp)) return this.#recent;
    return holds(this.#previous, timestamp) ? this.#previous : this.#groupOf(timestamp);
  }

  #groupOf(timestamp: number): Group {
    const id = this.#combiner.groupOf(timestamp);
    if (this.#recent.id !== id) {
      const group = this.#previous.id === id ? this.#previous : (this.#byId.get(id) ?? this.#open(id));
      this.#previous = this.#recent;
      this.#recent = group;
    }
    const group = this.#recent;
    if (timestamp < group.due) group.due = timestamp;
    // Only then is a group sure to be a span of time.
    if (timestamp > group.until && this.#combiner.flat) group.until = timestamp;
    return group;
  }

  #open(id: number): Group {
    const group = this.#newGroup(id);
    this.#byId.set(id, group);
    return group;
  }

  #newGroup(id: number): Group {
    const partials = new PartialTable(this.#layout, this.numbers, this.#combiner.closing !== undefined);
    return { id, due: ENDED, until: NOT_STARTED, recordCount: 0, partials };
  }
}

function holds({ due, until }: Group, timestamp: number): boolean {
  return timestamp >= due && timestamp <= until;
}
