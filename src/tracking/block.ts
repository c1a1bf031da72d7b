import { BLOCK_TREES } from "./tree-ids.js";

const ZEROS: readonly number[] = Array.from({ length: 2 * BLOCK_TREES }, () => 0);

/** What is known of 32 neighbouring trees. Bit `n` of each mask, and halves `2n` and `2n + 1`, are the nth tree's. */
export class Block {
  readonly id: number;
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
