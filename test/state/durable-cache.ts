import { StateCache } from "../../src/state/cache.js";
import { MemoryStore } from "../../src/testing/memory-store.js";

/** A cache over a store, committed and crashed by hand as a shard would. */
export class DurableCache {
  store = new MemoryStore();
  journal = { first: 0, next: 0 };
  commits = 0;

  constructor(budgetBytes) {
    this.budgetBytes = budgetBytes;
    this.crash();
  }

  /** Returns the rows that were written. */
  commit() {
    const changes = [];
    this.journal = this.cache.seal(++this.commits, changes);
    this.store.commit(changes);
    this.cache.synced(this.commits);
    this.cache.evict();
    return changes;
  }

  crash() {
    this.cache = new StateCache(this.store, this.journal, this.budgetBytes);
  }
}
