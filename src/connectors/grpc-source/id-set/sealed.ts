import type { ShardState } from "../../../model/shard-state.js";
import { addToBlock, BLOCK_WORDS, blockOf, halfTest, mayHold } from "../../../state/bloom.js";
import { copyDigest, isSameDigest, partOf, WORDS } from "./digest.js";
import { cellId, type Generation, type GenerationInfo, readCell, type Shape } from "./generation.js";

/**
 * A sealed generation is cut into pages, each an equal range of digests. A page is nine cells:
 *
 *   0     a Bloom filter of the page's digests, at 24 bits each
 *   1-8   buckets: the digests themselves, in eight equal ranges
 *
 * About one new id in 6,000 passes a filter and costs the read of a bucket.
 */
const BUCKETS_PER_PAGE = 8;
export const CELLS_PER_PAGE = 1 + BUCKETS_PER_PAGE;
const FILTER_BITS_PER_ID = 24;

export function idsPerPage(shape: Shape): number {
  return shape.cellIds * BUCKETS_PER_PAGE;
}

export function pageCount(shape: Shape, { count }: GenerationInfo): number {
  return Math.ceil(count / idsPerPage(shape));
}

/** A generation that is complete. It lives on disk, but for as many of its filters as it is allowed to keep. */
export class Sealed implements Generation {
  readonly info: GenerationInfo;
  readonly #state: ShardState;
  readonly #pages: number;
  readonly #filterWords: number;
  /** The filters of the first pages, end to end. Each is read on first use, so a restart reads none. */
  #kept = new Int32Array(0);
  #isRead = new Uint8Array(0);

  constructor(state: ShardState, shape: Shape, info: GenerationInfo) {
    this.info = info;
    this.#state = state;
    this.#pages = pageCount(shape, info);
    this.#filterWords = filterWords(shape);
  }

  /** Returns how much of the budget it takes. */
  keepFilters(budgetBytes: number): number {
    const pages = Math.min(this.#pages, Math.floor(budgetBytes / (4 * this.#filterWords)));
    if (pages !== this.#isRead.length) {
      const [kept, isRead] = [new Int32Array(pages * this.#filterWords), new Uint8Array(pages)];
      kept.set(this.#kept.subarray(0, kept.length));
      isRead.set(this.#isRead.subarray(0, pages));
      [this.#kept, this.#isRead] = [kept, isRead];
    }
    return this.#kept.byteLength;
  }

  markSeen(digests: Int32Array, seen: Uint8Array): void {
    const buckets = this.#pages * BUCKETS_PER_PAGE;
    for (const index of this.#suspects(digests)) {
      if (seen[index]) continue;
      const at = index * WORDS;
      const bucket = partOf(digests[at]!, buckets);
      if (this.#passesFilter(pageOf(bucket), digests, at) && holds(this.#readBucket(bucket), digests, at))
        seen[index] = 1;
    }
  }

  forEachNear(part: number, parts: number, visit: (digests: Int32Array, at: number) => void): void {
    const buckets = this.#pages * BUCKETS_PER_PAGE;
    const end = Math.ceil(((part + 1) * buckets) / parts);
    for (let bucket = Math.floor((part * buckets) / parts); bucket < end; bucket++) {
      const digests = this.#readBucket(bucket);
      for (let at = 0; at < digests.length; at += WORDS) visit(digests, at);
    }
  }

  /** The indexes of the digests that a first look at the filters in memory does not rule out. */
  #suspects(digests: Int32Array): Int32Array {
    const [kept, isRead, words, pages] = [this.#kept, this.#isRead, this.#filterWords, this.#pages];
    const suspects = new Int32Array(digests.length / WORDS);
    let count = 0;
    for (let index = 0, at = 0; index < suspects.length; index++, at += WORDS) {
      const page = partOf(digests[at]!, pages);
      const isAtHand = page < isRead.length && isRead[page] === 1;
      suspects[count] = index;
      count += isAtHand ? halfTest(kept, page * words + blockOf(digests[at + 1]!, words), digests[at + 2]!) : 1;
    }
    return suspects.subarray(0, count);
  }

  #passesFilter(page: number, digests: Int32Array, at: number): boolean {
    const words = this.#filterWords;
    const block = blockOf(digests[at + 1]!, words);
    if (this.#isRead[page]) return mayHold(this.#kept, page * words + block, digests[at + 2]!, highOf(digests, at));
    const filter = readCell(this.#state, this.info.number, page * CELLS_PER_PAGE);
    if (page < this.#isRead.length) {
      this.#kept.set(filter, page * words);
      this.#isRead[page] = 1;
    }
    return mayHold(filter, block, digests[at + 2]!, highOf(digests, at));
  }

  #readBucket(bucket: number): Int32Array {
    return readCell(this.#state, this.info.number, bucket + pageOf(bucket) + 1);
  }
}

/** Stores one page of `output`, which is to hold the digests of all the `inputs`. */
export function writePage(
  state: ShardState,
  shape: Shape,
  inputs: readonly Generation[],
  output: GenerationInfo,
  page: number,
): void {
  const pages = pageCount(shape, output);
  const filter = new Int32Array(filterWords(shape));
  const buckets = Array.from({ length: BUCKETS_PER_PAGE }, () => new Bucket(2 * shape.cellIds));
  const gather = (digests: Int32Array, at: number): void => {
    const bucket = partOf(digests[at]!, pages * BUCKETS_PER_PAGE);
    if (pageOf(bucket) !== page) return;
    buckets[bucket % BUCKETS_PER_PAGE]!.add(digests, at);
    addToBlock(filter, blockOf(digests[at + 1]!, filter.length), digests[at + 2]!, highOf(digests, at));
  };
  for (const input of inputs) input.forEachNear(page, pages, gather);
  [filter, ...buckets.map((bucket) => bucket.finish())].forEach((cell, index) => {
    state.set(cellId(output.number, page * CELLS_PER_PAGE + index), cell);
  });
}

class Bucket {
  #words: Int32Array;
  #length = 0;

  constructor(expectedIds: number) {
    this.#words = new Int32Array(expectedIds * WORDS);
  }

  add(digests: Int32Array, at: number): void {
    if (this.#length === this.#words.length) {
      const larger = new Int32Array(2 * this.#length);
      larger.set(this.#words);
      this.#words = larger;
    }
    copyDigest(this.#words, this.#length, digests, at);
    this.#length += WORDS;
  }

  finish(): Int32Array {
    return this.#words.slice(0, this.#length);
  }
}

function pageOf(bucket: number): number {
  return (bucket / BUCKETS_PER_PAGE) | 0;
}

function holds(bucket: Int32Array, digests: Int32Array, at: number): boolean {
  for (let held = 0; held < bucket.length; held += WORDS) if (isSameDigest(bucket, held, digests, at)) return true;
  return false;
}

/** A whole number of blocks. */
function filterWords(shape: Shape): number {
  return BLOCK_WORDS * Math.ceil((idsPerPage(shape) * FILTER_BITS_PER_ID) / (32 * BLOCK_WORDS));
}

/** A digest's last word, but for the bit that is always set. */
function highOf(digests: Int32Array, at: number): number {
  return digests[at + 3]! >> 1;
}
