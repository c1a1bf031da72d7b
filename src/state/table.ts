import { cellKey, NO_SLOT } from "./row-keys.js";
import { slotOf } from "./slots.js";

export const NO_SEGMENT = -1;

/** One cached value. Change `value` freely, and `touch` the cell in the same turn. */
export class Cell<T> {
  readonly table: Table<T>;
  readonly id: string;
  /** Undefined when there is none; that is cached too. */
  value: T | undefined = undefined;

  // The rest is the cache's book-keeping.
  dirty = false;
  recentlyUsed = true;
  heapBytes = 0;
  /** The journal segment with the latest committed value, or `NO_SEGMENT` when that is in the cell's row. */
  segment = NO_SEGMENT;
  /** False only when the row is known not to exist. */
  hasRow = false;
  /** The commit that last wrote the row. Until that is synced, the row cannot be read back. */
  filedIn = 0;

  constructor(table: Table<T>, id: string) {
    this.table = table;
    this.id = id;
  }
}

/** What a table needs of the cache that it is part of. */
export interface CellKeeper {
  load(cell: Cell<unknown>): void;
  admitUnread<T>(cell: Cell<T>): Cell<T>;
  markDirty(cell: Cell<unknown>): void;
  readRow(table: Table<unknown>, id: string): unknown;
  /** Set while changes may have to be undone. */
  readonly undoLog: { remember(cell: Cell<unknown>): void } | undefined;
}

const idIsKey = (id: string): string => id;

/** The tables whose cells belong to keys, by the last part of their names. */
const KEYED_TABLES: ReadonlyMap<string, (id: string) => string> = new Map([
  ["keys", idIsKey],
  ["states", idIsKey],
  ["pages", (id) => id.slice(id.indexOf(":") + 1)],
]);

/** It follows from the table's name alone, so that a shard's state can be read and rewritten without its code. */
function keyOfCells(table: string): ((id: string) => string) | undefined {
  return KEYED_TABLES.get(table.slice(table.lastIndexOf("/") + 1));
}

export function rowKeyOf(table: string, id: string, keyOf = keyOfCells(table)): Uint8Array {
  return cellKey(keyOf ? slotOf(keyOf(id)) : NO_SLOT, table, id);
}

/** Named, durable cells, read and written synchronously. A cell must not be held from one turn to the next. */
export class Table<T> {
  readonly name: string;
  readonly cells = new Map<string, Cell<T>>();
  /** The key that a cell belongs to, and so moves with. Undefined when the cells belong to the shard. */
  readonly keyOf: ((id: string) => string) | undefined;
  readonly #keeper: CellKeeper;

  constructor(name: string, keeper: CellKeeper) {
    this.name = name;
    this.keyOf = keyOfCells(name);
    this.#keeper = keeper;
  }

  cell(id: string): Cell<T> {
    let cell = this.cells.get(id);
    if (cell === undefined) {
      cell = new Cell(this, id);
      this.#keeper.load(cell);
    }
    cell.recentlyUsed = true;
    this.#keeper.undoLog?.remember(cell);
    return cell;
  }

  touch(cell: Cell<T>): void {
    if (!cell.dirty) this.#keeper.markDirty(cell);
  }

  get(id: string): T | undefined {
    return this.cell(id).value;
  }

  /** Like `get`, but leaves the cache as it is, so it may be called between turns. */
  peek(id: string): T | undefined {
    const cell = this.cells.get(id);
    return cell ? cell.value : (this.#keeper.readRow(this, id) as T | undefined);
  }

  set(id: string, value: T | undefined): void {
    const cell = this.cell(id);
    cell.value = value;
    this.touch(cell);
  }

  /** Like `set`, but does not read the old value, and so cannot be undone. */
  overwrite(id: string, value: T | undefined): void {
    const cell = this.cells.get(id) ?? this.#keeper.admitUnread(new Cell(this, id));
    cell.value = value;
    this.touch(cell);
  }

  rowKey(id: string): Uint8Array {
    return rowKeyOf(this.name, id, this.keyOf);
  }
}
