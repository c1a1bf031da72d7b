// A tree is all the work that one source message causes. Its id is a safe integer:
//
//   | root: 13 bits | epoch: 8 bits | serial: 32 bits |
//
// So an acker knows whom to tell without being told, and a verdict on an earlier run's tree fits none of this run's.
// Trees with neighbouring serials form a block, which is stored, sent and hashed as one.

export const MAX_ROOTS = 1 << 13;
/** One bit for each tree of a block makes a 32-bit mask. */
export const BLOCK_TREES = 32;

const EPOCHS = 1 << 8;
const BLOCKS_PER_EPOCH = 2 ** 32 / BLOCK_TREES;

/** The `nth` block of a root's run. It wraps round after four billion trees, long after the first have expired. */
export function nthBlock(root: number, epoch: number, nth: number): number {
  return (root * EPOCHS + (epoch % EPOCHS)) * BLOCKS_PER_EPOCH + (nth % BLOCKS_PER_EPOCH);
}

export function blockOf(tree: number): number {
  return Math.floor(tree / BLOCK_TREES);
}

export function rootOf(block: number): number {
  return Math.floor(block / (EPOCHS * BLOCKS_PER_EPOCH));
}

/** Which of `ackerCount` ackers has the block's trees. */
export function ackerOf(block: number, ackerCount: number): number {
  let hash = Math.imul(block ^ Math.imul(block / 2 ** 32, 0x9e3779b1), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 15), 0xc2b2ae35);
  return ((hash ^ (hash >>> 16)) >>> 0) % ackerCount;
}

/** The index of a mask's lowest bit. `mask &= mask - 1` clears it. */
export function lowestBit(mask: number): number {
  return 31 - Math.clz32(mask & -mask);
}
