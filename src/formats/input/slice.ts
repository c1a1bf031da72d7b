import { isUtf8 } from "node:buffer";
import type { BadRecord } from "../../model/source.js";
import { Fault } from "./fault.js";
import type { Cell, LineReading, Packer, RecordReader } from "./record-reader.js";

const NOT_UTF8 = "the text is not UTF-8; save the file as UTF-8, or convert it with iconv -f WINDOWS-1252 -t UTF-8";
const LONGEST_REJECT_BYTES = 1024 * 1024;

/** Sees each record before it is read. */
export interface RecordWatcher {
  /** True once it has seen enough. */
  readonly done: boolean;
  json(text: string): void;
  row(columns: readonly string[]): void;
}

export interface SliceReading<T> extends LineReading {
  readonly file: string;
  readonly reader: RecordReader<T>;
  readonly columns: readonly string[];
  readonly watcher: RecordWatcher | undefined;
  /** Takes the values, if they are to be packed. */
  readonly packer: Packer<T> | undefined;
}

/** Collects the records of some bytes of input, as a format's framer points them out. */
export class Slice<T> {
  count = 0;
  /** Empty where they are packed. */
  readonly values: T[] = [];
  readonly packed: Packer<T> | undefined;
  readonly rejects: BadRecord[] = [];
  readonly warnings: string[] = [];
  /** So many of the bytes are known to be UTF-8. */
  private readonly checkedBytes: number;
  private readonly scanner: RecordReader<T>["scanner"];

  constructor(
    readonly bytes: Buffer,
    /** The line that the framer has come to, from 1. */
    public line: number,
    private readonly reading: SliceReading<T>,
  ) {
    this.packed = reading.packer;
    this.packed?.startSlice(bytes);
    // A character may be cut in two at the end; a JSON object cannot end there.
    let end = bytes.length;
    while (end > 0 && bytes[end - 1]! >= 0x80) end--;
    this.checkedBytes = isUtf8(bytes.subarray(0, end)) ? end : 0;
    this.scanner = this.checkedBytes > 0 ? reading.reader.scanner : undefined;
  }

  get file(): string {
    return this.reading.file;
  }

  get timestamps(): Float64Array {
    return this.reading.places.timestamps(this.count);
  }

  valueAt(index: number): T {
    return this.packed ? this.packed.valueAt(index) : this.values[index]!;
  }

  /** The index after the JSON record at `start` if the fast path can take it, and otherwise -1. */
  scan(start: number): number {
    return this.mayHurry ? this.scanner!.scan(this.bytes, start) : -1;
  }

  /** Packs as many JSON lines as it quickly can, up to the line feed at `limit`. Returns where it stopped. */
  packLines(start: number, limit: number): number {
    const { packed } = this;
    if (packed === undefined || !this.mayHurry) return start;
    const end = packed.addLines(start, limit, this.line, this.reading);
    this.line += packed.count - this.count;
    this.count = packed.count;
    return end;
  }

  /** `scanned` says that the last call of `scan` was for this record, and found the whole of it. */
  addJson(start: number, end: number, scanned: boolean): void {
    this.reading.conventions.line = this.line;
    try {
      let value = scanned ? this.scanner!.take(this.bytes) : undefined;
      if (value === undefined) {
        const text = this.checkedText(start, end).trim();
        if (text === "") return;
        this.reading.watcher?.json(text);
        value = this.reading.reader.json(text);
      }
      this.keep(value, start, end);
    } catch (fault) {
      this.rejectFor(fault, start, end);
    }
  }

  addRow(cells: readonly Cell[], start: number, end: number): void {
    this.reading.conventions.line = this.line;
    try {
      if (end > this.checkedBytes) this.checkedText(start, end);
      this.reading.watcher?.row(this.reading.columns);
      this.keep(this.reading.reader.row(cells), start, end);
    } catch (fault) {
      this.rejectFor(fault, start, end);
    }
  }

  reject(reason: string, start: number, end: number): void {
    const text = this.textOf(start, Math.min(end, start + LONGEST_REJECT_BYTES));
    this.rejects.push({ file: this.file, line: this.line, reason, text });
  }

  rejectFor(fault: unknown, start: number, end: number): void {
    if (!(fault instanceof Fault)) throw fault;
    this.reject(fault.reason, start, end);
  }

  /** Where the value at `index` lies. */
  placeOf(index: number): { start: number; end: number; line: number } {
    return this.reading.places.at(index);
  }

  /** Without the carriage return of a Windows line end. */
  textOf(start: number, end: number): string {
    return this.bytes.toString("utf8", start, end > start && this.bytes[end - 1] === 13 ? end - 1 : end);
  }

  /** The one place where the fast paths are chosen. */
  private get mayHurry(): boolean {
    return this.scanner !== undefined && this.reading.watcher?.done !== false;
  }

  /** Decoding would turn every bad byte into the same character, and so make different keys one. */
  private checkedText(start: number, end: number): string {
    if (end > this.checkedBytes && !isUtf8(this.bytes.subarray(start, end))) throw new Fault(NOT_UTF8);
    return this.bytes.toString("utf8", start, end);
  }

  private keep(value: T, start: number, end: number): void {
    if (this.packed) this.packed.add(value);
    else this.values.push(value);
    const { reader, time, places } = this.reading;
    time.previous = reader.timestamp;
    places.set(this.count++, reader.timestamp, start, end, this.line);
  }
}
