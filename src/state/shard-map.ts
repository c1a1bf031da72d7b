import type { StateCache } from "./cache.js";
import { lostRow } from "./store.js";
import type { Table } from "./table.js";
import { emptyTree, type Pages, type TreeNode, treeDelete, treeGet, treeNearest, treeSet, treeSize } from "./tree.js";

const ROOT = 0;
const LAST_PAGE = "last";
/** Enough for a few paths from the root to a leaf. */
const MAX_PASSING_PAGES = 32;

/**
 * A sorted map that belongs to the shard, not to a key, and may be larger than memory. Reading it writes nothing,
 * and the cache stays within its budget however much one handler reads. A value that was read must not be changed.
 */
export class ShardMap<V> {
  readonly #cache: StateCache;
  readonly #table: Table<TreeNode | number>;
  /** Pages that were read while the turn had no room to cache them. */
  readonly #passing = new Map<number, TreeNode>();
  readonly #writing: Pages;
  readonly #reading: Pages;

  constructor(cache: StateCache, name: string) {
    const table = cache.table<TreeNode | number>(name);
    this.#cache = cache;
    this.#table = table;
    this.#writing = {
      read: (page) => this.#found(page, table.get(String(page))),
      touch: (page) => table.touch(table.cell(String(page))),
      free: (page) => table.set(String(page), undefined),
      allocate(node): number {
        const page = ((table.get(LAST_PAGE) as number | undefined) ?? ROOT) + 1;
        table.set(LAST_PAGE, page);
        table.set(String(page), node);
        return page;
      },
    };
    this.#reading = { ...this.#writing, read: (page) => this.#look(page), touch() {} };
  }

  get size(): number {
    return treeSize(this.#look(ROOT));
  }

  get(key: string): V | undefined {
    return treeGet(this.#reading, this.#look(ROOT), key) as V | undefined;
  }

  /** The first entry from `key` on, or after it. */
  nearest(key: string, side: ">=" | ">"): [string, V] | undefined {
    return treeNearest(this.#reading, this.#look(ROOT), key, side) as [string, V] | undefined;
  }

  /** The value is the map's to keep. */
  set(key: string, value: V): void {
    treeSet(this.#writing, this.#rootToChange(), key, value);
  }

  delete(key: string): void {
    treeDelete(this.#writing, this.#rootToChange(), key);
  }

  #rootToChange(): TreeNode {
    if (this.#passing.size > 0) this.#passing.clear();
    const cell = this.#table.cell(String(ROOT));
    cell.value ??= emptyTree();
    return cell.value as TreeNode;
  }

  /** A cached page is taken past the undo log, which would copy it for nothing. */
  #look(page: number): TreeNode {
    const id = String(page);
    const cached = this.#table.cells.get(id);
    if (cached) {
      cached.recentlyUsed = true;
      return this.#found(page, cached.value);
    }
    if (!this.#cache.turnFull) return this.#writing.read(page);
    let node = this.#passing.get(page);
    if (node === undefined) {
      if (this.#passing.size >= MAX_PASSING_PAGES) this.#passing.clear();
      node = this.#found(page, this.#table.peek(id));
      this.#passing.set(page, node);
    }
    return node;
  }

  #found(page: number, node: TreeNode | number | undefined): TreeNode {
    if (node === undefined && page !== ROOT) throw lostRow(`page ${page} of ${this.#table.name}`);
    return (node as TreeNode | undefined) ?? emptyTree();
  }
}
