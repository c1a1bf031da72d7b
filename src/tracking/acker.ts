import { type Block, BlockPool } from "./block.js";
import { blockOf, lowestBit, rootOf } from "./tree-ids.js";
import { decodeUpdate, mergeBlocks, type Verdicts } from "./update.js";

/**
 * Finds out when a tree is done, in 64 bits a tree. Each tuple's random id is XORed in twice, when it is created and
 * when it is acknowledged, so zero means that none is left (or, once in 2^64 updates, chance). Nothing is stored: the
 * trees of an acker that dies are replayed.
 */
export class Acker {
  /** The blocks that have been updated since the last `expire`, and those that have not. */
  #recent = new Map<number, Block>();
  #stale = new Map<number, Block>();
  readonly #pool = new BlockPool();
  #verdicts = new Map<number, Verdicts>();

  /** Those in use: all that it knows, but for verdicts that are not taken yet. */
  get blockCount(): number {
    return this.#recent.size + this.#stale.size;
  }

  /** Takes one of the updates of `Ledger.take`. */
  apply(bytes: Uint8Array): void {
    const update = decodeUpdate(bytes);
    mergeBlocks(update, this.#refresh, this.#judge);
    // The id that failed is never acknowledged, so its tree cannot reach zero. It is left to expire.
    for (const failure of update.failed) this.#verdictsFor(blockOf(failure[0])).failed.push(failure);
  }

  /** What has been decided since the last call, by root. */
  takeVerdicts(): Map<number, Verdicts> {
    const verdicts = this.#verdicts;
    this.#verdicts = new Map();
    return verdicts;
  }

  /** Forgets what has had no update since the call before. Call it once in each timeout: roots keep their own time. */
  expire(): void {
    this.#stale = this.#recent;
    this.#recent = new Map();
  }

  readonly #refresh = (id: number): Block => {
    let block = this.#recent.get(id);
    if (block) return block;
    block = this.#stale.get(id) ?? this.#pool.take(id);
    this.#stale.delete(id);
    this.#recent.set(id, block);
    return block;
  };

  readonly #judge = (block: Block, touched: number): void => {
    let done = 0;
    for (let rest = touched & block.begun; rest !== 0; rest &= rest - 1) {
      const index = lowestBit(rest);
      if ((block.halves[2 * index]! | block.halves[2 * index + 1]!) === 0) done |= 1 << index;
    }
    if (done === 0) return;
    this.#verdictsFor(block.id).done.push(block.id, done);
    block.known &= ~done;
    block.begun &= ~done;
    if (block.known !== 0) return;
    this.#recent.delete(block.id);
    this.#pool.giveBack(block);
  };

  #verdictsFor(block: number): Verdicts {
    const root = rootOf(block);
    if (!this.#verdicts.has(root)) this.#verdicts.set(root, { done: [], failed: [] });
    return this.#verdicts.get(root)!;
  }
}
