import type { StateCache } from "../state/cache.js";
import { Decoder } from "../state/codec/decoder.js";
import { Encoder } from "../state/codec/encoder.js";
import { lostRow } from "../state/store.js";
import type { Table } from "../state/table.js";
import { Heap } from "./heap.js";

/** A tuple of plain data that starts with its time. */
export type QueueEntry = readonly [time: number, ...rest: unknown[]];

export interface QueueOrder<E extends QueueEntry> {
  /** Orders by time first, and reads only the first `width` elements. */
  readonly compare: (a: E, b: E) => number;
  readonly width: number;
}

/** Sorted entries, taken from the front. */
interface Run<E> {
  /** -1 until the run is stored. */
  readonly id: number;
  /** Undefined while the run is only on disk. */
  entries: E[] | undefined;
  taken: number;
  /** The next entry, or at least its sorting elements. */
  head: E;
}

/** What is read at start-up. A run's entries are read only when its head is next. */
type RunHeader<E> = [taken: number, head: E];

const RUN_BYTES = 32 << 10;
/** With more stored runs than this in memory, they are merged into full ones and let go. */
const MAX_OPEN_RUNS = 64;
/** The header that says how many ids there have been. */
export const ID_COUNT = "ids";

/**
 * A priority queue that is larger than memory, kept as an external merge sort: each commit stores the new entries
 * as sorted runs, and `pop` merges the runs. An entry costs a share of a row, and nothing if it is popped in the
 * turn that pushed it. Memory holds the open runs, and one header for each 32 KiB of the others.
 *
 * Run ids are reused, so headers are found by counting, not by a seek across deleted rows.
 */
export class DurableQueue<E extends QueueEntry> {
  readonly #order: QueueOrder<E>;
  readonly #headers: Table<RunHeader<E> | number>;
  readonly #bodies: Table<Uint8Array>;
  readonly #runs: Heap<Run<E>>;
  readonly #freeIds: number[] = [];
  #idCount: number;
  readonly #open = new Set<Run<E>>();
  readonly #unstored = new Set<Run<E>>();
  readonly #advanced = new Set<Run<E>>();
  /** Pushed entries, sorted only once one of them is needed. */
  #unsorted: E[] = [];
  #unsortedTime = Number.POSITIVE_INFINITY;

  constructor(cache: StateCache, name: string, order: QueueOrder<E>) {
    this.#order = order;
    this.#headers = cache.table(`${name}-heads`);
    this.#bodies = cache.table(`${name}-runs`);
    this.#runs = new Heap((a, b) => order.compare(a.head, b.head));
    this.#idCount = (this.#headers.get(ID_COUNT) as number | undefined) ?? 0;
    for (let id = 0; id < this.#idCount; id++) {
      const header = this.#headers.get(String(id)) as RunHeader<E> | undefined;
      if (header) this.#runs.push({ id, entries: undefined, taken: header[0], head: header[1] });
      else this.#freeIds.push(id);
    }
  }

  /** The earliest entry's time, or infinity. Costs O(1). */
  get nextTime(): number {
    const run = this.#runs.peek();
    return run === undefined || this.#unsortedTime < run.head[0] ? this.#unsortedTime : run.head[0];
  }

  /** The entry belongs to the queue until it is popped. */
  push(entry: E): void {
    this.#unsorted.push(entry);
    if (entry[0] < this.#unsortedTime) this.#unsortedTime = entry[0];
  }

  /** Precondition: the queue is not empty. */
  pop(): E {
    if (this.#unsortedTime === this.nextTime) this.#addRun(-1, this.#takeUnsorted().sort(this.#order.compare));
    if (this.#open.size > MAX_OPEN_RUNS) this.#rewrite([...this.#open]);
    const run = this.#runs.peek()!;
    const entries = run.entries ?? this.#load(run);
    const entry = entries[run.taken++]!;
    if (run.taken === entries.length) {
      this.#runs.pop();
      this.#forget(run);
    } else {
      run.head = entries[run.taken]!;
      this.#runs.sinkTop();
      if (run.id >= 0) this.#advanced.add(run);
    }
    return entry;
  }

  /** Puts what has changed into the cache. Call it before each commit. */
  flush(): void {
    if (this.#unsorted.length > 0 || this.#unstored.size > 0) {
      const tooManyOpen = this.#open.size > MAX_OPEN_RUNS;
      this.#rewrite([...this.#unstored, ...(tooManyOpen ? this.#open : [])], this.#takeUnsorted());
    }
    for (const run of this.#advanced) this.#writeHeader(run);
    this.#advanced.clear();
  }

  #takeUnsorted(): E[] {
    const entries = this.#unsorted;
    this.#unsorted = [];
    this.#unsortedTime = Number.POSITIVE_INFINITY;
    return entries;
  }

  /** Replaces runs that are in memory with stored runs of what is left of them, and of `entries`. */
  #rewrite(runs: readonly Run<E>[], entries: E[] = []): void {
    for (const run of runs) {
      for (let i = run.taken; i < run.entries!.length; i++) entries.push(run.entries![i]!);
      this.#forget(run);
    }
    if (runs.length > 0) this.#runs.removeAll(new Set(runs));
    entries.sort(this.#order.compare);

    const encoder = new Encoder();
    let start = 0;
    for (let end = 1; end <= entries.length; end++) {
      encoder.write(entries[end - 1]);
      const full = encoder.sizeBytes >= RUN_BYTES;
      if (!full && end < entries.length) continue;
      const run = this.#addRun(this.#newId(), entries.slice(start, end));
      this.#bodies.set(String(run.id), new Uint8Array(encoder.take()));
      this.#writeHeader(run);
      // A short run stays open, and so is merged with others in time.
      if (full) this.#close(run);
      start = end;
    }
  }

  #addRun(id: number, entries: E[]): Run<E> {
    const run: Run<E> = { id, entries, taken: 0, head: entries[0]! };
    (id < 0 ? this.#unstored : this.#open).add(run);
    this.#runs.push(run);
    return run;
  }

  #close(run: Run<E>): void {
    run.head = this.#sortingPart(run.head);
    run.entries = undefined;
    this.#open.delete(run);
  }

  #load(run: Run<E>): E[] {
    const body = this.#bodies.get(String(run.id));
    if (body === undefined) throw lostRow(`run ${run.id} of ${this.#bodies.name}`);
    run.entries = [];
    for (const decoder = new Decoder(body); !decoder.done; ) run.entries.push(decoder.read() as E);
    this.#open.add(run);
    return run.entries;
  }

  #forget(run: Run<E>): void {
    if (this.#unstored.delete(run)) return;
    this.#open.delete(run);
    this.#advanced.delete(run);
    this.#headers.set(String(run.id), undefined);
    this.#bodies.set(String(run.id), undefined);
    this.#freeIds.push(run.id);
  }

  #newId(): number {
    if (this.#freeIds.length > 0) return this.#freeIds.pop()!;
    this.#headers.set(ID_COUNT, ++this.#idCount);
    return this.#idCount - 1;
  }

  #writeHeader(run: Run<E>): void {
    this.#headers.set(String(run.id), [run.taken, this.#sortingPart(run.head)]);
  }

  #sortingPart(entry: E): E {
    return entry.slice(0, this.#order.width) as unknown as E;
  }
}

export function compareText(a: string, b: string): number {
  return a === b ? 0 : a < b ? -1 : 1;
}
