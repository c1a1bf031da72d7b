import type { ShardState } from "../../../model/shard-state.js";
import { copyDigest, isSameDigest, partOf, WORDS } from "./digest.js";
import { cellId, type Generation, type GenerationInfo, readCell, type Shape } from "./generation.js";

/**
 * A sealed generation is cut into pages, each an equal range of digests. A page is nine cells:
 *
 *   0     a Bloom filter of the page's digests, at 16 bits each: blocks of four words, two bits set in each word
 *   1-8   buckets: the digests themselves, in eight equal ranges
 *
 * About one new id in 400 passes a filter and costs the read of a bucket.
 */
const BUCKETS_PER_PAGE = 8;
export const CELLS_PER_PAGE = 1 + BUCKETS_PER_PAGE;
const BLOCK_WORDS = 4;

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
  readonly #filterBytes: number;
  /** One place for each page whose filter may be kept. They are read on first use, so a restart reads none. */
  #filters: (Int32Array | undefined)[] = [];

  constructor(state: ShardState, shape: Shape, info: GenerationInfo) {
    this.info = info;
    this.#state = state;
    this.#pages = pageCount(shape, info);
    this.#filterBytes = 2 * idsPerPage(shape);
  }

  /** Returns how much of the budget it takes. */
  keepFilters(budgetBytes: number): number {
    const length = Math.min(this.#pages, Math.floor(budgetBytes / this.#filterBytes));
    this.#filters = Array.from({ length }, (_, page) => this.#filters[page]);
    return length * this.#filterBytes;
  }

  markSeen(digests: Int32Array, seen: Uint8Array): void {
    const filters = this.#filters;
    const buckets = this.#pages * BUCKETS_PER_PAGE;
    for (let index = 0, at = 0; index < seen.length; index++, at += WORDS) {
      const bucket = partOf(digests[at]!, buckets);
      const page = pageOf(bucket);
      const filter = (page < filters.length && filters[page]) || this.#readFilter(page);
      if (mayHold(filter, digests, at) && !seen[index] && holds(this.#readBucket(bucket), digests, at)) seen[index] = 1;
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

  #readFilter(page: number): Int32Array {
    const filter = readCell(this.#state, this.info.number, page * CELLS_PER_PAGE);
    if (page < this.#filters.length) this.#filters[page] = filter;
    return filter;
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
  const filter = new Int32Array(idsPerPage(shape) / 2);
  const buckets = Array.from({ length: BUCKETS_PER_PAGE }, () => new Bucket(2 * shape.cellIds));
  const gather = (digests: Int32Array, at: number): void => {
    const bucket = partOf(digests[at]!, pages * BUCKETS_PER_PAGE);
    if (pageOf(bucket) !== page) return;
    buckets[bucket % BUCKETS_PER_PAGE]!.add(digests, at);
    const block = blockOf(filter, digests, at);
    for (let word = 0; word < BLOCK_WORDS; word++) filter[block + word]! |= bitsOf(digests, at, word);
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

/** It takes no branch on what it reads, so that the cache misses of successive ids overlap. */
function mayHold(filter: Int32Array, digests: Int32Array, at: number): boolean {
  const block = blockOf(filter, digests, at);
  let missing = 0;
  for (let word = 0; word < BLOCK_WORDS; word++) missing |= bitsOf(digests, at, word) & ~filter[block + word]!;
  return missing === 0;
}

/** A filter's length is a power of two. */
function blockOf(filter: Int32Array, digests: Int32Array, at: number): number {
  return digests[at + 1]! & (filter.length - BLOCK_WORDS);
}

/** A shift uses the low five bits of its count. */
function bitsOf(digests: Int32Array, at: number, word: number): number {
  return (1 << (digests[at + 2]! >>> (8 * word))) | (1 << (digests[at + 3]! >>> (8 * word + 1)));
}
