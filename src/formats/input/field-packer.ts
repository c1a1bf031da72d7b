import { Fault } from "./fault.js";
import type { Field, FieldRow } from "./fields.js";
import { LINE_TOKENS, type Lines, linesSource, type Wanted } from "./json/compile-lines.js";
import type { FieldScanner } from "./json/field-scanner.js";
import { Shapes } from "./json/shapes.js";
import { StringTable } from "./json/string-table.js";
import type { LineReading, Packer } from "./record-reader.js";

/** How many lines are read at once. A bad time has those after it read again. */
const RUN_LINES = 256;
const SMALL_INTEGER_LIMIT = 0x40000000;

interface Column {
  readonly index: number;
  /** Undefined for a number. */
  readonly table: StringTable | undefined;
  /** The table's strings, as of the start of the slice. */
  texts: readonly string[];
}

/**
 * The fast path beside `FieldReader`, for JSON lines of a known shape. It holds a slice's rows as numbers: a text by
 * its code, and an empty number as NaN. It works a column at a time, and makes no object or string for a record.
 */
export class FieldPacker implements Packer<FieldRow>, Lines {
  count = 0;
  keyCodes = new Int32Array(0);
  codebook: object = this;
  limit = 0;
  numbers = new Float64Array(0);
  spans = new Int32Array(0);
  lineEnds = new Int32Array(0);
  /** The fields, and then the time if there is one. */
  readonly #wanted: readonly Wanted[];
  readonly #columns: readonly Column[];
  /** Undefined if records have no key. */
  readonly #key: Column | undefined;
  readonly #besideKey: readonly Column[];
  readonly #shapes = new Shapes<Lines, number>(LINE_TOKENS);
  /** Rows that are held as they are. The key code of the nth, counted from 1, is -n. */
  #whole: FieldRow[] = [];
  readonly #peeked: FieldRow[number][];
  #bytes: Buffer = Buffer.alloc(0);

  /** `paths` are the scanner's. Precondition: no field is required, and at most one is the key. */
  constructor(
    readonly scanner: FieldScanner,
    paths: readonly string[],
    fields: readonly Field[],
    time: string | undefined,
  ) {
    const wanted = time === undefined ? fields : [...fields, { path: time, as: "time" } as const];
    this.#wanted = wanted.map(({ path, as }) => ({ slot: paths.indexOf(path), as }));
    this.#columns = fields.map(({ as }, index) => ({
      index,
      table: as === "text" ? new StringTable() : undefined,
      texts: [],
    }));
    this.#key = this.#columns.find(({ index }) => fields[index]!.isKey);
    this.#besideKey = this.#columns.filter((column) => column !== this.#key);
    this.#peeked = fields.map(() => null);
  }

  get firstRow(): number {
    return this.count;
  }

  get endRow(): number {
    return this.count + RUN_LINES;
  }

  startSlice(bytes: Buffer): void {
    this.count = 0;
    this.#bytes = bytes;
    this.#whole = [];
    for (const column of this.#columns) column.texts = column.table?.strings ?? [];
    this.codebook = this.#key?.texts ?? this;
  }

  addLines(start: number, limit: number, line: number, reading: LineReading): number {
    const shapes = this.#shapes;
    this.#makeRoom();
    this.scanner.pointAt(this.#bytes);
    this.limit = limit;
    const read = shapes.areWorthTrying() ? shapes.read(this, start) : undefined;
    if (read === undefined) {
      const sample = shapes.isLessonDue() ? this.scanner.sampleAt(this.#bytes, start) : undefined;
      if (sample) shapes.learn(linesSource(sample, this.#wanted));
      return start;
    }
    const from = this.count;
    this.count = this.#place(from + read, start, line, reading);
    this.keyCodes.fill(0, from, this.count);
    for (const column of this.#columns) if (column.table) this.#encode(column, column.table, from);
    return this.count === from ? start : this.lineEnds[this.count - 1]! + 1;
  }

  add(row: FieldRow): void {
    this.#makeRoom();
    this.keyCodes[this.count++] = -this.#whole.push(row);
  }

  peek(index: number): FieldRow {
    return this.#unpack(index, this.#besideKey, this.#peeked);
  }

  valueAt(index: number): FieldRow {
    return this.#unpack(index, this.#columns, []);
  }

  /** Gives the new rows their times and places. Returns `to`, or else the first row whose time is bad. */
  #place(to: number, firstStart: number, firstLine: number, { time, conventions, places }: LineReading): number {
    const { numbers, lineEnds, count: from } = this;
    const width = this.#wanted.length;
    const hasTime = width > this.#columns.length;
    let row = from;
    try {
      for (let start = firstStart; row < to; start = lineEnds[row++]! + 1) {
        const line = firstLine + row - from;
        if (hasTime) {
          const cell = (row + 1) * width - 1;
          conventions.line = line;
          if (Number.isNaN(numbers[cell])) time.previous = time.read(this.#textAt(cell));
          else time.previous = time.readInteger(numbers[cell]!);
        }
        places.set(row, time.previous, start, lineEnds[row]!, line);
      }
    } catch (fault) {
      if (!(fault instanceof Fault)) throw fault;
    }
    return row;
  }

  #encode(column: Column, table: StringTable, from: number): void {
    const { numbers, spans, keyCodes, count } = this;
    const { bytes, view } = this.scanner;
    const width = this.#wanted.length;
    for (let row = from, cell = from * width + column.index; row < count; row++, cell += width) {
      if (keyCodes[row]! < 0) continue;
      const code = table.codeOf(bytes, view, spans[2 * cell]!, spans[2 * cell + 1]!);
      if (code < 0 || table.strings !== column.texts) this.#holdWhole(row);
      else if (column === this.#key) numbers[cell] = keyCodes[row] = code;
      else numbers[cell] = code;
    }
  }

  #holdWhole(row: number): void {
    const first = row * this.#wanted.length;
    const cells = this.#columns.map(({ index, table }) =>
      table ? this.#textAt(first + index) : asCell(this.numbers[first + index]!),
    );
    this.keyCodes[row] = -this.#whole.push(cells);
  }

  #textAt(cell: number): string {
    return this.#bytes.toString("utf8", this.spans[2 * cell], this.spans[2 * cell + 1]);
  }

  #unpack(row: number, columns: readonly Column[], into: FieldRow[number][]): FieldRow {
    const keyCode = this.keyCodes[row]!;
    if (keyCode < 0) return this.#whole[-keyCode - 1]!;
    const first = row * this.#wanted.length;
    for (let at = 0; at < columns.length; at++) {
      const { index, table, texts } = columns[at]!;
      const number = this.numbers[first + index]!;
      if (table) into[index] = texts[number]!;
      // Apart from `asCell`, so that the compiler does not box it.
      else if ((number | 0) === number && number < SMALL_INTEGER_LIMIT) into[index] = number | 0;
      else into[index] = asCell(number);
    }
    return into;
  }

  #makeRoom(): void {
    if (this.endRow <= this.keyCodes.length) return;
    const { keyCodes, numbers } = this;
    const rows = 2 * this.endRow;
    this.keyCodes = new Int32Array(rows);
    this.keyCodes.set(keyCodes);
    this.numbers = new Float64Array(rows * this.#wanted.length);
    this.numbers.set(numbers);
    this.spans = new Int32Array(2 * this.numbers.length);
    this.lineEnds = new Int32Array(rows);
  }
}

function asCell(number: number): number | null {
  return Number.isNaN(number) ? null : number;
}
