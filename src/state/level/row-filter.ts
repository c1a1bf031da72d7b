import { addToBlock, blockOf, mayHold } from "../bloom.js";
import type { RowChange } from "../store.js";
import type { Database } from "./database.js";
import { tableBytes } from "./mapping-ballast.js";

/** 16 MiB. It lets one absent row in 200 through when the store has ten million. */
const FILTER_WORDS = 1 << 22;
/** How many vain reads it takes before a survey is considered, and between one look at the store's size and the next. */
export const MISSES_PER_REVIEW = 50_000;
/** Surveying this much of the tables costs less than one vain read. */
const SURVEYED_BYTES_PER_MISS = 128;
const PAGE_KEYS = 8192;
const PAGE_BYTES = 1 << 20;

/**
 * Knows, in memory, most of the rows that a store does not have. Each new key looks for its row in vain, and LevelDB
 * then searches every level, and answers many such searches by compacting. A store gets a filter once that has cost
 * more than a survey of its keys will. Deleted rows stay in the filter, and so in time bring on another survey.
 *
 * Invariant: while `#isComplete`, every row of the store is in the filter.
 */
export class RowFilter {
  readonly #folder: string;
  readonly #database: Database;
  #filter: Int32Array | undefined;
  #isComplete = false;
  #isSurveying = false;
  #misses = 0;
  #nextReview = MISSES_PER_REVIEW;
  /** The hash of the key last given to `#blockOf`. */
  #low = 0;
  #high = 0;

  constructor(folder: string, database: Database) {
    this.#folder = folder;
    this.#database = database;
  }

  rulesOut(key: Uint8Array): boolean {
    return this.#isComplete && !mayHold(this.#filter!, this.#blockOf(key), this.#low, this.#high);
  }

  noteMiss(): void {
    this.#misses++;
  }

  /** Precondition: no commit is in flight, so a row is either there for a survey to see, or is yet to be shown here. */
  beforeCommit(changes: readonly RowChange[]): void {
    if (this.#misses >= this.#nextReview && !this.#isSurveying) {
      this.#nextReview = this.#misses + MISSES_PER_REVIEW;
      if (this.#misses * SURVEYED_BYTES_PER_MISS >= tableBytes(this.#folder)) void this.#survey();
    }
    if (this.#filter) for (const { key, value } of changes) if (value !== undefined) this.#add(key);
  }

  async #survey(): Promise<void> {
    this.#filter = this.#filter?.fill(0) ?? new Int32Array(FILTER_WORDS);
    [this.#isComplete, this.#isSurveying] = [false, true];
    try {
      // One iterator for all of it, since LevelDB tells of a block that it has had to skip only at the end.
      const options = { fillCache: false, highWaterMarkBytes: PAGE_BYTES };
      const keys = this.#database.keys(options);
      try {
        for (let page = await keys.nextv(PAGE_KEYS); page.length > 0; page = await keys.nextv(PAGE_KEYS)) {
          for (const key of page) this.#add(key);
        }
      } finally {
        await keys.close();
      }
      this.#isComplete = this.#database.status === "open";
    } catch {
      // Every read then goes to LevelDB, and the one that meets the damage reports it.
      this.#filter = undefined;
    }
    [this.#isSurveying, this.#misses, this.#nextReview] = [false, 0, MISSES_PER_REVIEW];
  }

  #add(key: Uint8Array): void {
    addToBlock(this.#filter!, this.#blockOf(key), this.#low, this.#high);
  }

  #blockOf(key: Uint8Array): number {
    let one = 0x811c9dc5;
    let other = key.length;
    for (let at = 0; at < key.length; at++) {
      one = Math.imul(one ^ key[at]!, 0x01000193);
      other = Math.imul(other ^ (other >>> 15) ^ key[at]!, 0x5bd1e995);
    }
    this.#low = scrambled(other);
    this.#high = scrambled(one + this.#low);
    return blockOf(scrambled(one), FILTER_WORDS);
  }
}

function scrambled(word: number): number {
  const half = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const whole = Math.imul(half ^ (half >>> 13), 0xc2b2ae35);
  return whole ^ (whole >>> 16);
}
