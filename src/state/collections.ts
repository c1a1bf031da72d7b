import type { Expiry, ListState, MapState, ValueState } from "../model/keyed-state.js";
import type { KeyScope } from "./key-scope.js";
import { keyIsLess, type TreeKey, treeClear, treeDelete, treeGet, treeNearest, treeSize } from "./tree.js";

/** Names one thing that can expire: `[]` is the key's value, and `[tree, key]` an entry. */
export type ExpiryTarget = readonly [] | readonly [tree: string, key: TreeKey];

/** Arranges for `expire` to be called for the current key. */
export interface ExpiryScheduler {
  /** False when the current key has nothing scheduled, which saves naming a target. */
  readonly anyScheduled: boolean;
  /** Replaces the target's expiry, or without a `ttl`, cancels it. */
  schedule(target: ExpiryTarget, expiry: Expiry | undefined): void;
}

export function expire(scope: KeyScope, target: ExpiryTarget): void {
  if (target.length === 0) scope.setValue(undefined);
  else deleteEntry(scope, ...target);
}

function deleteEntry(scope: KeyScope, tree: string, key: TreeKey): boolean {
  const root = scope.tree(tree);
  scope.mayHaveEmptied();
  return root !== undefined && treeDelete(scope, root, key);
}

export class KeyValue<T> implements ValueState<T> {
  readonly #scope: KeyScope;
  readonly #scheduler: ExpiryScheduler;
  readonly #expiry: Expiry;

  constructor(scope: KeyScope, scheduler: ExpiryScheduler, expiry: Expiry) {
    this.#scope = scope;
    this.#scheduler = scheduler;
    this.#expiry = expiry;
  }

  get(): T | undefined {
    return this.#scope.getValue() as T | undefined;
  }

  set(value: T | undefined): void {
    this.#scope.setValue(value);
    if (this.#expiry.ttl !== undefined || this.#scheduler.anyScheduled) {
      this.#scheduler.schedule([], value === undefined ? undefined : this.#expiry);
    }
  }

  clear(): void {
    this.set(undefined);
  }
}

const ABSENT = Symbol("absent");

export class KeyMap<K extends TreeKey, V> implements MapState<K, V> {
  /** Applies to the writes that follow. */
  expiry: Expiry | undefined;
  readonly #scope: KeyScope;
  readonly #scheduler: ExpiryScheduler;
  readonly #tree: string;

  constructor(scope: KeyScope, scheduler: ExpiryScheduler, tree: string) {
    this.#scope = scope;
    this.#scheduler = scheduler;
    this.#tree = tree;
  }

  get size(): number {
    const root = this.#scope.tree(this.#tree);
    return root ? treeSize(root) : 0;
  }

  get(key: K): V | undefined {
    const root = this.#scope.tree(this.#tree);
    return root && (treeGet(this.#scope, root, key) as V | undefined);
  }

  has(key: K): boolean {
    const root = this.#scope.tree(this.#tree);
    return root !== undefined && treeGet(this.#scope, root, key, ABSENT) !== ABSENT;
  }

  set(key: K, value: V): void {
    if (typeof key !== "string" && (typeof key !== "number" || Number.isNaN(key))) {
      throw new TypeError(`a map's key must be a string or a number, not ${String(key)}`);
    }
    this.#scope.setForeign(this.#tree, key, value);
    if (this.expiry?.ttl !== undefined || this.#scheduler.anyScheduled) {
      this.#scheduler.schedule([this.#tree, key], this.expiry);
    }
  }

  delete(key: K): boolean {
    if (this.#scheduler.anyScheduled) this.#scheduler.schedule([this.#tree, key], undefined);
    return deleteEntry(this.#scope, this.#tree, key);
  }

  clear(): void {
    const root = this.#scope.tree(this.#tree);
    if (!root) return;
    if (this.#scheduler.anyScheduled) for (const [key] of this) this.#scheduler.schedule([this.#tree, key], undefined);
    treeClear(this.#scope, root);
    this.#scope.mayHaveEmptied();
  }

  first(): [K, V] | undefined {
    return this.#nearest(Number.NEGATIVE_INFINITY, ">=");
  }

  before(key: K): [K, V] | undefined {
    return this.#nearest(key, "<");
  }

  *entries({ from, to }: { readonly from?: K; readonly to?: K } = {}): IterableIterator<[K, V]> {
    // Each step starts again from the root, so the caller may change the map in between.
    let entry = this.#nearest(from ?? Number.NEGATIVE_INFINITY, ">=");
    while (entry && (to === undefined || keyIsLess(entry[0], to))) {
      const [key] = entry;
      yield entry;
      entry = this.#nearest(key, ">");
    }
  }

  [Symbol.iterator](): IterableIterator<[K, V]> {
    return this.entries();
  }

  #nearest(key: TreeKey, side: "<" | ">=" | ">"): [K, V] | undefined {
    const root = this.#scope.tree(this.#tree);
    return root && (treeNearest(this.#scope, root, key, side) as [K, V] | undefined);
  }
}

/** A map from ever-increasing positions to items. */
export class KeyList<T> implements ListState<T> {
  readonly items: KeyMap<number, T>;

  constructor(items: KeyMap<number, T>) {
    this.items = items;
  }

  get size(): number {
    return this.items.size;
  }

  push(value: T): void {
    const last = this.items.before(Number.POSITIVE_INFINITY);
    this.items.set(last ? last[0] + 1 : 0, value);
  }

  shift(): T | undefined {
    const first = this.items.first();
    if (first) this.items.delete(first[0]);
    return first?.[1];
  }

  clear(): void {
    this.items.clear();
  }

  *[Symbol.iterator](): IterableIterator<T> {
    for (const [, item] of this.items) yield item;
  }
}
