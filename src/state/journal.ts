import { millrace } from "../generated/stored.js";
import { MillraceError, messageOf } from "../model/errors.js";
import { Decoder } from "./codec/decoder.js";
import { Encoder } from "./codec/encoder.js";
import { decodeMessage } from "./codec/garbled.js";
import { journalKey } from "./row-keys.js";
import { type RowChange, readRequired, type Store } from "./store.js";
import { type Cell, NO_SEGMENT, type Table } from "./table.js";

const { JournalSegment } = millrace.stored.v1;

/** What a cached cell costs beside its value: the object, its id, and its places in a Map and two arrays. */
export const CELL_OVERHEAD_BYTES = 200;

/** A block of bytes this large costs little more as a row than in a segment, and so is not written twice. */
const BULKY_BYTES = 2048;

export interface Span {
  readonly first: number;
  readonly next: number;
}

interface Segment {
  /** Includes cells that a later segment has since taken over. */
  readonly cells: readonly Cell<unknown>[];
  readonly sizeBytes: number;
}

/**
 * A LevelDB row costs microseconds, so a commit does not write one for each cell that it changed. It writes them
 * all as one segment. Only when a segment is retired are the cells that nothing has changed since filed in rows
 * of their own. Hot keys, and state that is soon deleted, therefore never cost a row.
 *
 * Invariant: a cell whose latest value is only in the journal stays in memory, so the journal is read only to recover.
 */
export class Journal {
  readonly #segments: Segment[] = [];
  #first = 0;
  /** The size of all segments, which is what a restart has to read. */
  sizeBytes = 0;
  /** The memory that the journal keeps from being evicted. */
  pinnedBytes = 0;

  get span(): Span {
    return { first: this.#first, next: this.#first + this.#segments.length };
  }

  get length(): number {
    return this.#segments.length;
  }

  /** Gives each journaled cell its latest value. `cellOf` must not read the store. */
  recover(store: Store, span: Span, cellOf: (table: string, id: string) => Cell<unknown>): void {
    this.#first = span.first;
    for (let number = span.first; number < span.next; number++) {
      const bytes = readRequired(store, journalKey(number), `journal segment ${number}`);
      const cells: Cell<unknown>[] = [];
      readSegment(bytes, (table) => (id, value, heapBytes) => {
        const cell = cellOf(table, id);
        cell.value = value;
        this.#pin(cell, number, heapBytes);
        cells.push(cell);
      });
      this.#push(cells, bytes.length);
    }
  }

  append(dirty: readonly Cell<unknown>[], commit: number, changes: RowChange[]): void {
    const number = this.span.next;
    const encoders = new Map<Table<unknown>, Encoder>();
    const rowEncoder = new Encoder();
    const cells: Cell<unknown>[] = [];
    for (const cell of dirty) {
      if (cell.segment === NO_SEGMENT && isBulky(cell.value)) {
        cell.heapBytes = CELL_OVERHEAD_BYTES + file(cell, commit, rowEncoder, changes);
        continue;
      }
      let encoder = encoders.get(cell.table);
      if (!encoder) {
        encoder = new Encoder();
        encoders.set(cell.table, encoder);
      }
      this.#pin(cell, number, encoder.write(cell.id) + writeValue(encoder, cell));
      cells.push(cell);
    }
    const tables = Array.from(encoders, ([table, encoder]) => ({ table: table.name, cells: encoder.take() }));
    const value = JournalSegment.encode({ tables }).finish();
    changes.push({ key: journalKey(number), value });
    this.#push(cells, value.length);
  }

  /** Precondition: no cell is dirty, so that each value in memory is the committed one. */
  retireOldest(commit: number, changes: RowChange[]): void {
    const number = this.#first++;
    const segment = this.#segments.shift()!;
    const encoder = new Encoder();
    for (const cell of segment.cells) {
      if (cell.segment !== number) continue;
      this.pinnedBytes -= cell.heapBytes;
      cell.segment = NO_SEGMENT;
      if (cell.value !== undefined || cell.hasRow) file(cell, commit, encoder, changes);
    }
    changes.push({ key: journalKey(number), value: undefined });
    this.sizeBytes -= segment.sizeBytes;
  }

  #pin(cell: Cell<unknown>, segment: number, valueBytes: number): void {
    if (cell.segment !== NO_SEGMENT) this.pinnedBytes -= cell.heapBytes;
    cell.segment = segment;
    cell.heapBytes = CELL_OVERHEAD_BYTES + valueBytes;
    this.pinnedBytes += cell.heapBytes;
  }

  #push(cells: readonly Cell<unknown>[], sizeBytes: number): void {
    this.#segments.push({ cells, sizeBytes });
    this.sizeBytes += sizeBytes;
  }
}

function isBulky(value: unknown): boolean {
  return ArrayBuffer.isView(value) && value.byteLength >= BULKY_BYTES;
}

/** Writes or deletes a cell's own row. Returns roughly what its value takes on the heap. */
function file(cell: Cell<unknown>, commit: number, encoder: Encoder, changes: RowChange[]): number {
  cell.hasRow = cell.value !== undefined;
  cell.filedIn = commit;
  const valueBytes = cell.hasRow ? writeValue(encoder, cell) : 0;
  changes.push({ key: cell.table.rowKey(cell.id), value: cell.hasRow ? encoder.take() : undefined });
  return valueBytes;
}

type CellReader = (id: string, value: unknown, heapBytes: number) => void;

export function readSegment(bytes: Uint8Array, readerFor: (table: string) => CellReader): void {
  for (const { table, cells } of decodeMessage(JournalSegment, bytes, "a journal segment").tables) {
    const read = readerFor(table!);
    for (const decoder = new Decoder(cells!); !decoder.done; )
      read(decoder.readText(), decoder.read(), decoder.heapBytes);
  }
}

/** `set` refuses what cannot be stored, but an object from `get` can be given such a thing afterwards. */
function writeValue(encoder: Encoder, cell: Cell<unknown>): number {
  try {
    return encoder.write(cell.value);
  } catch (error) {
    const key = JSON.stringify(cell.table.keyOf?.(cell.id) ?? cell.id);
    throw new MillraceError("FIX_HANDLER", `the state of key ${key} in ${cell.table.name}: ${messageOf(error)}`);
  }
}
