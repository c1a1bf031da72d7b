import { randomBytes } from "node:crypto";
import type { ShardState } from "../../model/shard-state.js";
import type { Cursor } from "../../rpc/subscribe/cursor.js";
import { lostRow } from "../../state/store.js";

const HEAD = "results";
/** What a page takes on disk beside its lines. */
const PAGE_OVERHEAD_BYTES = 64;

/** Some consecutive results, as JSON lines. */
export interface Page {
  /** How many results come before these. */
  readonly first: number;
  readonly count: number;
  readonly committedMs: number;
  readonly lines: Uint8Array;
}

/** The pages `firstPage <= number < endPage` are stored. They hold the results `first <= count < end`. */
interface Head {
  readonly log: string;
  /** See `Retained`. */
  readonly ancestors?: readonly Cursor[];
  firstPage: number;
  endPage: number;
  first: number;
  end: number;
  sizeBytes: number;
}

/** A sink's newest results, as numbered pages in its shard's state. */
export class ResultLog {
  readonly head: Head;
  /** True when no commit holds the log's name yet. */
  readonly isNew: boolean;
  readonly #state: ShardState;
  #oldest: Page | undefined;

  /** A restored log goes on with other results than it did before, so it takes a new name. */
  constructor(state: ShardState, isJustRestored: boolean) {
    const stored = state.get(HEAD) as Head | undefined;
    const empty = { log: randomBytes(6).toString("hex"), firstPage: 0, endPage: 0, first: 0, end: 0, sizeBytes: 0 };
    this.#state = state;
    this.isNew = stored === undefined || isJustRestored;
    this.head = { ...(stored ?? empty) };
    if (stored && isJustRestored) {
      const ancestors = [...(stored.ancestors ?? []), { log: stored.log, count: stored.end }];
      this.head = { ...stored, log: empty.log, ancestors };
    }
    if (this.isNew) state.set(HEAD, this.head);
  }

  append(lines: Uint8Array, count: number, nowMs: number): void {
    const { head } = this;
    this.#state.set(pageId(head.endPage++), { first: head.end, count, committedMs: nowMs, lines } satisfies Page);
    head.end += count;
    head.sizeBytes += lines.length + PAGE_OVERHEAD_BYTES;
    this.#state.set(HEAD, head);
  }

  /** Undefined when the log is empty. */
  get oldest(): Page | undefined {
    if (this.head.firstPage < this.head.endPage) this.#oldest ??= this.page(this.head.firstPage);
    return this.#oldest;
  }

  /** Returns the room that it made. Precondition: the log is not empty. */
  dropOldest(): number {
    const { head } = this;
    const { count, lines } = this.oldest!;
    const sizeBytes = lines.length + PAGE_OVERHEAD_BYTES;
    this.#oldest = undefined;
    this.#state.set(pageId(head.firstPage++), undefined);
    head.first += count;
    head.sizeBytes -= sizeBytes;
    this.#state.set(HEAD, head);
    return sizeBytes;
  }

  page(number: number): Page {
    const page = this.#state.get(pageId(number));
    if (page === undefined) throw lostRow(`page ${number} of a gRPC sink's results`);
    return page as Page;
  }

  /** The number of the page that holds a result. Precondition: one does. */
  pageHolding(count: number): number {
    let [low, high] = [this.head.firstPage, this.head.endPage - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.page(middle).first <= count) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}

function pageId(number: number): string {
  return `results/${number}`;
}
