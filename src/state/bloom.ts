/**
 * A split-block Bloom filter. An entry sets one bit in each word of one block, so a lookup costs one miss of the CPU's
 * cache. Its bits come from two words of its hash, `low` and `high`. This is part of the stored format.
 */
export const BLOCK_WORDS = 8;

/** The index of the first word of the block that a third word of the hash chooses. */
export function blockOf(hash: number, filterWords: number): number {
  return (((hash >>> 1) * filterWords) / 2 ** 31) & -BLOCK_WORDS;
}

/** Each word's bit is chosen by five bits of the hash, since a shift uses only those of its count. */
export function addToBlock(filter: Int32Array, block: number, low: number, high: number): void {
  for (let word = 0; word < 4; word++) {
    filter[block + word]! |= 1 << (low >> (8 * word));
    filter[block + word + 4]! |= 1 << (high >> (8 * word));
  }
}

export function mayHold(filter: Int32Array, block: number, low: number, high: number): boolean {
  return (halfTest(filter, block, low) & halfTest(filter, block + 4, high)) === 1;
}

/** 1 or 0. With `low`, it rules out nearly all that `mayHold` does. It has no branch, so its misses can overlap. */
export function halfTest(filter: Int32Array, block: number, hash: number): number {
  return (
    (filter[block]! >> hash) &
    (filter[block + 1]! >> (hash >> 8)) &
    (filter[block + 2]! >> (hash >> 16)) &
    (filter[block + 3]! >> (hash >> 24)) &
    1
  );
}
