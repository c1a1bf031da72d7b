import type { StateCache } from "./cache.js";
import { copyValue } from "./codec/plain-data.js";
import { lostRow } from "./store.js";
import type { Cell, Table } from "./table.js";
import { emptyTree, type Pages, ROOT, type TreeKey, type TreeNode, treeGet, treeSet } from "./tree.js";

/** A key's cell: `[value, last page number, name, root, name, root, ...]`. */
export type KeyRow = unknown[];
const VALUE = 0;
const LAST_PAGE = 1;
const FIRST_TREE = 2;

/**
 * One stage's state, seen through one key at a time: a value and any number of named trees.
 * The key's cell is read on first use, and deleted when nothing is left in it.
 */
export class KeyScope implements Pages {
  key = "";
  readonly keys: Table<KeyRow>;
  readonly #pages: Table<TreeNode>;
  readonly #cache: StateCache;
  #entered = false;
  #cell: Cell<KeyRow> | undefined;
  #mayHaveEmptied = false;
  #valueIsForeign = false;
  /** Flat triples of root, key and value, for each object that the handler has put in a tree. */
  readonly #foreignEntries: unknown[] = [];

  constructor(cache: StateCache, stage: string) {
    this.#cache = cache;
    this.keys = cache.table(`${stage}/keys`);
    this.#pages = cache.table(`${stage}/pages`);
  }

  enter(key: string): void {
    this.key = key;
    this.#entered = true;
    this.#cell = undefined;
    this.#mayHaveEmptied = false;
    this.#valueIsForeign = false;
    if (this.#foreignEntries.length > 0) this.#foreignEntries.length = 0;
  }

  /** Copies the objects that were set, since their maker may still hold them, and prunes what is empty. */
  leave(): void {
    const row = this.#cell?.value;
    if (row !== undefined) this.#settle(row);
    this.#entered = false;
    this.#cell = undefined;
  }

  /** Outside a handler the scope may be another key's, so a context that was kept must not work. */
  requireEntered(): void {
    if (!this.#entered) throw new TypeError("ctx was used after its handler returned; handlers are synchronous");
  }

  #settle(row: KeyRow): void {
    if (this.#valueIsForeign) row[VALUE] = this.#adopt(row[VALUE]);
    const foreign = this.#foreignEntries;
    while (foreign.length > 0) {
      const value = foreign.pop();
      const key = foreign.pop() as TreeKey;
      const root = foreign.pop() as TreeNode;
      if (treeGet(this, root, key) === value) treeSet(this, root, key, this.#adopt(value));
    }
    if (this.#mayHaveEmptied) this.#prune(row);
  }

  getValue(): unknown {
    const value = this.#load().value?.[VALUE];
    if (typeof value === "object") this.touch(ROOT);
    return value;
  }

  setValue(value: unknown): void {
    if (value === undefined && this.#load().value === undefined) return;
    const row = this.#rowToChange();
    if (row[VALUE] === value) return;
    row[VALUE] = value;
    this.#valueIsForeign = true;
    if (value === undefined) this.#mayHaveEmptied = true;
  }

  /** Undefined when the tree is empty. After deleting from it, call `mayHaveEmptied`. */
  tree(name: string): TreeNode | undefined {
    const row = this.#load().value;
    if (row === undefined) return undefined;
    for (let i = FIRST_TREE; i < row.length; i += 2) if (row[i] === name) return row[i + 1] as TreeNode;
    return undefined;
  }

  treeNames(): string[] {
    const row = this.#load().value ?? [];
    return row.filter((_, i) => i >= FIRST_TREE && (i - FIRST_TREE) % 2 === 0) as string[];
  }

  /** The tree, made if need be. The caller is about to put something in it. */
  treeToFill(name: string): TreeNode {
    let root = this.tree(name);
    if (root === undefined) {
      root = emptyTree();
      this.#rowToChange().push(name, root);
    }
    return root;
  }

  /** Sets an entry to a value from user code, which is copied when the scope is left. */
  setForeign(name: string, key: TreeKey, value: unknown): void {
    const root = this.treeToFill(name);
    if (typeof value !== "object") this.#adopt(value);
    else if (treeGet(this, root, key) === value) return;
    else this.#foreignEntries.push(root, key, value);
    treeSet(this, root, key, value);
  }

  mayHaveEmptied(): void {
    this.#mayHaveEmptied = true;
  }

  read(page: number): TreeNode {
    const node = this.#pages.get(this.#pageId(page));
    if (node === undefined) throw lostRow(`a page of key ${JSON.stringify(this.key)} in ${this.#pages.name}`);
    return node;
  }

  touch(page: number): void {
    if (page === ROOT) this.keys.touch(this.#cell!);
    else this.#pages.touch(this.#pages.cell(this.#pageId(page)));
  }

  allocate(node: TreeNode): number {
    const row = this.#rowToChange();
    const page = (row[LAST_PAGE] as number) + 1;
    row[LAST_PAGE] = page;
    this.#pages.set(this.#pageId(page), node);
    return page;
  }

  free(page: number): void {
    this.#pages.set(this.#pageId(page), undefined);
  }

  #adopt(value: unknown): unknown {
    const copy = copyValue(value);
    this.#cache.noteStored(copy);
    return copy;
  }

  #pageId(page: number): string {
    return `${page}:${this.key}`;
  }

  #load(): Cell<KeyRow> {
    if (this.#cell === undefined) {
      this.requireEntered();
      this.#cell = this.keys.cell(this.key);
    }
    return this.#cell;
  }

  #rowToChange(): KeyRow {
    const cell = this.#load();
    this.keys.touch(cell);
    cell.value ??= [undefined, 0];
    return cell.value;
  }

  #prune(row: KeyRow): void {
    for (let i = row.length - 2; i >= FIRST_TREE; i -= 2) if ((row[i + 1] as TreeNode).length === 1) row.splice(i, 2);
    if (row.length === FIRST_TREE && row[VALUE] === undefined) this.#cell!.value = undefined;
  }
}
