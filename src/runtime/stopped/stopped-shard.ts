import { type Head, headRow, readHead } from "../../engine/head.js";
import { DEFAULT_LIMITS } from "../../engine/host.js";
import { StateCache } from "../../state/cache.js";
import type { RowChange, Store } from "../../state/store.js";

const BATCH_BYTES = 2 << 20;
/** What a change is taken to cost in memory, beside its bytes. */
const CHANGE_BYTES = 200;

/**
 * A shard's state while no job runs on it, with an empty journal so that every cell is a row. Its commits are not
 * consistent one by one, so the store must be a clone, which is thrown away unless all of them succeed.
 */
export class StoppedShard {
  readonly name: string;
  readonly store: Store;
  /** Stored with the next commit. */
  head: Head;
  readonly #cacheBytes: number;
  #cache: StateCache;
  #changes: RowChange[] = [];
  #changedBytes = 0;

  private constructor(name: string, store: Store, cacheBytes: number) {
    this.name = name;
    this.store = store;
    this.head = readHead(store);
    this.#cacheBytes = cacheBytes;
    this.#cache = new StateCache(store, this.head.journal, cacheBytes);
  }

  static async open(name: string, store: Store, cacheBytes = DEFAULT_LIMITS.cacheBytes): Promise<StoppedShard> {
    const shard = new StoppedShard(name, store, cacheBytes);
    await shard.forgetCells();
    return shard;
  }

  /** It does not see `change`, so take it anew after `forgetCells`. */
  get cache(): StateCache {
    return this.#cache;
  }

  /** Writes a row, or with no value deletes it, by the next commit. Call `commitIfFull` often. */
  change(key: Uint8Array, value: Uint8Array | undefined): void {
    this.#changes.push({ key, value });
    this.#changedBytes += CHANGE_BYTES + key.length + (value?.length ?? 0);
  }

  get isFull(): boolean {
    return this.#changedBytes >= BATCH_BYTES || this.#cache.turnFull;
  }

  async commitIfFull(): Promise<void> {
    if (this.isFull) await this.commit();
  }

  /** Precondition: nobody holds a cell. */
  async commit(): Promise<void> {
    const changes = this.#changes;
    this.#changes = [];
    this.#changedBytes = 0;
    const commit = this.head.commit + 1;
    this.head = { ...this.head, commit, journal: this.#cache.fileAll(commit, changes) };
    changes.push(headRow(this.head));
    await this.store.commit(changes);
    this.#cache.synced(commit);
    this.#cache.evict();
  }

  /** Commits, and starts with an empty cache. */
  async forgetCells(): Promise<void> {
    await this.commit();
    this.#cache = new StateCache(this.store, this.head.journal, this.#cacheBytes);
  }
}
