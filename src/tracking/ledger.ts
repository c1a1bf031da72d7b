import { Block, BlockPool } from "./block.js";
import { ackerOf, BLOCK_TREES, blockOf } from "./tree-ids.js";
import { encodeUpdate, type Failure } from "./update.js";

const MAX_REASON_LENGTH = 1000;
const NO_BLOCK = new Block(-1);

/**
 * Merges what one place has to tell the ackers, so that a tree costs 8 bytes an update however many tuples it had.
 *
 * Updates may arrive in any order, or be lost, and no tree is called done too soon, as long as this holds: an update
 * that creates an id of a tree also begins that tree, or acknowledges an id of it that an earlier update created.
 * So a worker that emits now and acknowledges later swaps the id that it holds for a new one as it emits.
 */
export class Ledger {
  readonly #pool = new BlockPool();
  #blocks = new Map<number, Block>();
  #failed = new Map<number, string>();
  /** Tuples mostly come in the order of their trees. */
  #latest = NO_BLOCK;

  get isEmpty(): boolean {
    return this.#blocks.size === 0 && this.#failed.size === 0;
  }

  /** The root's word that the tree exists. Its first ids go into the same update. */
  begin(tree: number): void {
    const block = this.#blockOf(tree);
    const bit = 1 << (tree - block.id * BLOCK_TREES);
    block.known |= bit;
    block.begun |= bit;
  }

  /** Called twice for each id: when it is created, and when it is acknowledged. */
  xor(tree: number, high: number, low: number): void {
    const block = this.#blockOf(tree);
    const index = (tree - block.id * BLOCK_TREES) | 0;
    block.known |= 1 << index;
    block.halves[2 * index]! ^= high;
    block.halves[2 * index + 1]! ^= low;
  }

  /** Has the tree replayed without waiting for its timeout. The id that failed must never be acknowledged. */
  fail(tree: number, reason: string): void {
    if (!this.#failed.has(tree)) this.#failed.set(tree, reason.slice(0, MAX_REASON_LENGTH));
  }

  /** Empties the ledger into one update for each acker that it concerns, by the acker's index. */
  take(ackerCount: number): Map<number, Uint8Array> {
    const shares = new Map<number, { blocks: Block[]; failed: Failure[] }>();
    const shareOf = (block: number): { blocks: Block[]; failed: Failure[] } => {
      const acker = ackerOf(block, ackerCount);
      if (!shares.has(acker)) shares.set(acker, { blocks: [], failed: [] });
      return shares.get(acker)!;
    };
    for (const block of this.#blocks.values()) shareOf(block.id).blocks.push(block);
    for (const failure of this.#failed) shareOf(blockOf(failure[0])).failed.push(failure);
    const updates = Array.from(shares, ([acker, share]) => [acker, encodeUpdate(share.blocks, share.failed)] as const);
    for (const block of this.#blocks.values()) this.#pool.giveBack(block);
    this.#blocks = new Map();
    this.#failed = new Map();
    this.#latest = NO_BLOCK;
    return new Map(updates);
  }

  #blockOf(tree: number): Block {
    const id = blockOf(tree);
    if (id === this.#latest.id) return this.#latest;
    let block = this.#blocks.get(id);
    if (!block) {
      block = this.#pool.take(id);
      this.#blocks.set(id, block);
    }
    this.#latest = block;
    return block;
  }
}
