import type { ShardState } from "../model/shard-state.js";
import { Decoder, decodeValue } from "./codec/decoder.js";
import { copyValue } from "./codec/plain-data.js";
import { roughBytes } from "./codec/rough-size.js";
import { CELL_OVERHEAD_BYTES, Journal, type Span } from "./journal.js";
import type { RowChange, Store } from "./store.js";
import { Cell, type CellKeeper, NO_SEGMENT, Table } from "./table.js";

/** These two bound the time that a restart spends on reading the journal. */
const MAX_JOURNAL_BYTES = 8 << 20;
const MAX_JOURNAL_SEGMENTS = 256;
/** A new cell's value is not measured until it is committed. */
const NEW_CELL_GUESS_BYTES = 600;
const SMALL_VALUE_BYTES = 128;

/** The values that cells had when they were first read, to be put back if a handler throws. */
class UndoLog {
  readonly #before = new Map<Cell<unknown>, unknown>();

  remember(cell: Cell<unknown>): void {
    if (!this.#before.has(cell)) this.#before.set(cell, copyValue(cell.value));
  }

  undo(): void {
    for (const [cell, value] of this.#before) cell.value = value;
  }
}

/**
 * A shard's tables: a write-back cache over the store, within a memory budget. Half of the budget may be pinned
 * by the journal, and a turn should end once it has added a quarter.
 */
export class StateCache implements CellKeeper {
  undoLog: UndoLog | undefined;
  readonly #store: Store;
  readonly #budgetBytes: number;
  readonly #tables = new Map<string, Table<unknown>>();
  readonly #journal = new Journal();
  /** Every cell, from the oldest to the newest. */
  readonly #cells: Cell<unknown>[] = [];
  #dirty: Cell<unknown>[] = [];
  #heapBytes = 0;
  #turnBytes = 0;
  #syncedCommit = 0;

  constructor(store: Store, journal: Span, budgetBytes: number) {
    this.#store = store;
    this.#budgetBytes = budgetBytes;
    this.#journal.recover(store, journal, (name, id) => this.#recoveredCell(name, id));
    this.#heapBytes = this.#journal.pinnedBytes;
  }

  /** The name is `STAGE/PART`, with no slash in the part. It says whether the cells belong to keys: see table.ts. */
  table<T>(name: string): Table<T> {
    const table = this.#tables.get(name) ?? new Table(name, this);
    this.#tables.set(name, table);
    return table as Table<T>;
  }

  shardState(name: string): ShardState {
    const table = this.table(name);
    return { get: (id) => table.peek(id), set: (id, value) => table.overwrite(id, value) };
  }

  get heapBytes(): number {
    return this.#heapBytes;
  }

  get hasChanges(): boolean {
    return this.#dirty.length > 0;
  }

  /** True when the turn should be committed before more is taken on. */
  get turnFull(): boolean {
    return this.#turnBytes > this.#budgetBytes / 4;
  }

  /** True when not even the work that ends the turn should go on. */
  get turnOverfull(): boolean {
    return this.#turnBytes > this.#budgetBytes / 2 + NEW_CELL_GUESS_BYTES;
  }

  /** Counts a value that user code has just stored towards the turn. Small ones are covered by their cell's guess. */
  noteStored(value: unknown): void {
    const sizeBytes = roughBytes(value);
    if (sizeBytes > SMALL_VALUE_BYTES) this.#turnBytes += sizeBytes;
  }

  /** Runs `work`. If that throws, every cell that it read is put back as it was. */
  atomically<T>(work: () => T): T {
    const log = new UndoLog();
    this.undoLog = log;
    try {
      return work();
    } catch (error) {
      log.undo();
      throw error;
    } finally {
      this.undoLog = undefined;
    }
  }

  /** Adds the rows that make every change durable to `changes`, and returns the span to recover from. */
  seal(commit: number, changes: RowChange[]): Span {
    const journal = this.#journal;
    if (this.#dirty.length > 0) {
      for (const cell of this.#dirty) this.#heapBytes -= cell.heapBytes;
      journal.append(this.#dirty, commit, changes);
      for (const cell of this.#dirty) {
        this.#heapBytes += cell.heapBytes;
        cell.dirty = false;
      }
      this.#dirty = [];
    }
    while (
      journal.length > MAX_JOURNAL_SEGMENTS ||
      journal.sizeBytes > MAX_JOURNAL_BYTES ||
      journal.pinnedBytes > this.#budgetBytes / 2
    ) {
      journal.retireOldest(commit, changes);
    }
    return journal.span;
  }

  /** Like `seal`, but leaves the journal empty, so that every cell is in its row. */
  fileAll(commit: number, changes: RowChange[]): Span {
    this.seal(commit, changes);
    while (this.#journal.length > 0) this.#journal.retireOldest(commit, changes);
    return this.#journal.span;
  }

  synced(commit: number): void {
    this.#syncedCommit = commit;
  }

  /** Makes room for the next turn. Precondition: nobody holds a cell. */
  evict(): void {
    this.#turnBytes = 0;
    if (this.#heapBytes <= this.#budgetBytes) return;
    // Going well below the budget amortises the sweeps. The first gives recently used cells a second chance.
    const goalBytes = 0.8 * this.#budgetBytes;
    for (let sweep = 0; sweep < 2 && this.#heapBytes > goalBytes; sweep++) {
      let kept = 0;
      for (const cell of this.#cells) {
        const pinned = cell.dirty || cell.segment !== NO_SEGMENT || cell.filedIn > this.#syncedCommit;
        if (pinned || cell.recentlyUsed || this.#heapBytes <= goalBytes) {
          cell.recentlyUsed = false;
          this.#cells[kept++] = cell;
        } else {
          cell.table.cells.delete(cell.id);
          this.#heapBytes -= cell.heapBytes;
        }
      }
      this.#cells.length = kept;
    }
  }

  load(cell: Cell<unknown>): void {
    const row = this.#store.get(cell.table.rowKey(cell.id));
    cell.heapBytes = CELL_OVERHEAD_BYTES;
    if (row !== undefined) {
      const decoder = new Decoder(row);
      cell.value = decoder.read();
      cell.heapBytes += decoder.heapBytes;
      cell.hasRow = true;
    }
    this.#heapBytes += cell.heapBytes;
    this.#turnBytes += row === undefined ? NEW_CELL_GUESS_BYTES : cell.heapBytes;
    this.#admit(cell);
  }

  admitUnread<T>(cell: Cell<T>): Cell<T> {
    cell.heapBytes = CELL_OVERHEAD_BYTES;
    cell.hasRow = true;
    this.#heapBytes += cell.heapBytes;
    this.#turnBytes += NEW_CELL_GUESS_BYTES;
    this.#admit(cell);
    return cell;
  }

  readRow(table: Table<unknown>, id: string): unknown {
    const row = this.#store.get(table.rowKey(id));
    return row && decodeValue(row);
  }

  markDirty(cell: Cell<unknown>): void {
    cell.dirty = true;
    this.#dirty.push(cell);
  }

  #recoveredCell(name: string, id: string): Cell<unknown> {
    const table = this.table(name);
    let cell = table.cells.get(id);
    if (!cell) {
      cell = new Cell(table, id);
      cell.hasRow = true;
      this.#admit(cell);
    }
    return cell;
  }

  #admit(cell: Cell<unknown>): void {
    cell.table.cells.set(cell.id, cell);
    this.#cells.push(cell);
  }
}
