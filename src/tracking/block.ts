import { BLOCK_TREES, lowestBit } from "./tree-ids.js";

const ZEROS: readonly number[] = Array.from({ length: 2 * BLOCK_TREES }, () => 0);

/** What is known of 32 neighbouring trees. Bit `n` of each mask, and halves `2n` and `2n + 1`, are the nth tree's. */
export class Block {
  id: number;
  /** The trees of which anything is known. */
  known = 0;
  /** The trees whose root has been heard from. Until then a XOR of zero means nothing. */
  begun = 0;
  /** The XOR of the ids created and the ids acknowledged. */
  readonly halves: number[] = ZEROS.slice();

  constructor(id: number) {
    this.id = id;
  }
}

const MAX_SPARE_BLOCKS = 32_768;

/** Blocks live just long enough to be moved to the old heap, so it pays to use them again. */
export class BlockPool {
  readonly #spare: Block[] = [];

  take(id: number): Block {
    const block = this.#spare.pop() ?? new Block(id);
    block.id = id;
    return block;
  }

  giveBack(block: Block): void {
    if (this.#spare.length === MAX_SPARE_BLOCKS) return;
    for (let rest = block.known; rest !== 0; rest &= rest - 1) {
      const half = 2 * lowestBit(rest);
      block.halves[half] = block.halves[half + 1] = 0;
    }
    block.known = block.begun = 0;
    this.#spare.push(block);
  }
}
