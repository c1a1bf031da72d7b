import type { StateCache } from "./cache.js";
import { lostRow } from "./store.js";
import type { Table } from "./table.js";
import { emptyTree, type Pages, ROOT, type TreeNode, treeDelete, treeNearest, treeSet, treeSize } from "./tree.js";

const ROOT_ID = String(ROOT);
const LAST_PAGE = "last";
/** Enough for a few paths from the root to a leaf. */
const MAX_PASSING_PAGES = 32;

/**
 * A sorted map that belongs to the shard, not to a key, and may be larger than memory. Each value is a cell, so a
 * lookup reads one small row; a tree of the keys gives the order. Reading writes nothing, and keeps to the cache's
 * budget however much one handler reads. A value that was read must not be changed.
 */
export class ShardMap<V extends object> {
  readonly #cache: StateCache;
  readonly #values: Table<V>;
  readonly #index: Table<TreeNode | number>;
  /** Pages that were read while the turn had no room to cache them. */
  readonly #passing = new Map<number, TreeNode>();
  readonly #writing: Pages;
  readonly #reading: Pages;

  constructor(cache: StateCache, name: string) {
    const index = cache.table<TreeNode | number>(`${name}-index`);
    this.#cache = cache;
    this.#values = cache.table(`${name}-values`);
    this.#index = index;
    this.#writing = {
      read: (page) => this.#found(page, index.get(String(page))),
      touch: (page) => index.touch(index.cell(String(page))),
      free: (page) => index.set(String(page), undefined),
      allocate(node): number {
        const page = ((index.get(LAST_PAGE) as number | undefined) ?? 0) + 1;
        index.set(LAST_PAGE, page);
        index.set(String(page), node);
        return page;
      },
    };
    this.#reading = { ...this.#writing, read: (page) => this.#readPage(page) };
  }

  get size(): number {
    const root = this.#root;
    return root ? treeSize(root) : 0;
  }

  get(key: string): V | undefined {
    return this.#look(this.#values, key);
  }

  /** The first key from `key` on, or after it. */
  nearest(key: string, side: ">=" | ">"): string | undefined {
    const root = this.#root;
    return root && (treeNearest(this.#reading, root, key, side)?.[0] as string | undefined);
  }

  /** The value is the map's to keep. */
  set(key: string, value: V): void {
    if (this.#values.get(key) === undefined) treeSet(this.#writing, this.#rootToChange(), key, true);
    this.#values.set(key, value);
  }

  delete(key: string): void {
    if (this.#values.get(key) === undefined) return;
    treeDelete(this.#writing, this.#rootToChange(), key);
    this.#values.set(key, undefined);
  }

  get #root(): TreeNode | undefined {
    return this.#look(this.#index, ROOT_ID) as TreeNode | undefined;
  }

  #rootToChange(): TreeNode {
    if (this.#passing.size > 0) this.#passing.clear();
    const cell = this.#index.cell(ROOT_ID);
    cell.value ??= emptyTree();
    return cell.value as TreeNode;
  }

  /** A cell that is cached is taken past the undo log, which would copy it for nothing. */
  #look<T>(table: Table<T>, id: string): T | undefined {
    const cell = table.cells.get(id);
    if (cell === undefined) return this.#cache.turnFull ? table.peek(id) : table.get(id);
    cell.recentlyUsed = true;
    return cell.value;
  }

  #readPage(page: number): TreeNode {
    const id = String(page);
    const node = this.#passing.get(page) ?? this.#found(page, this.#look(this.#index, id));
    if (!this.#index.cells.has(id)) {
      if (this.#passing.size >= MAX_PASSING_PAGES) this.#passing.clear();
      this.#passing.set(page, node);
    }
    return node;
  }

  #found(page: number, node: TreeNode | number | undefined): TreeNode {
    if (node === undefined) throw lostRow(`page ${page} of ${this.#index.name}`);
    return node as TreeNode;
  }
}
