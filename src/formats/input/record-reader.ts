import type { PackedValues } from "../../model/source.js";
import type { Conventions } from "./conventions.js";
import type { Places } from "./places.js";
import type { TimeReader } from "./time/time-reader.js";

/** A cell of a CSV row or of an access log's line. Only logs have numbers and nulls. */
export type Cell = string | number | null;

/** What a source makes of its records: whole objects, or only the fields in use. */
export interface Projection<T> {
  /** The fields that the user has named. */
  readonly paths: readonly string[];
  reader(context: SliceContext): RecordReader<T>;
  /** Undefined where the values cannot be packed. */
  packer?(): Packer<T> | undefined;
  /** A value together with its record, given as one line of JSON. */
  whole?(value: T, json: string): T;
}

export interface SliceContext {
  /** The names of the cells in a row. Empty for JSON. */
  readonly columns: readonly string[];
  readonly delimiter: string | undefined;
  readonly conventions: Conventions;
  readonly time: TimeReader;
}

/** Reads the records of one slice of input. Its methods throw a `Fault` for a bad record. */
export interface RecordReader<T> {
  /** Of the record last read, where the source has event time. */
  readonly timestamp: number;
  /** The fast path beside `json`, for the record at `start` in valid UTF-8. Undefined leaves it to `json`. */
  readonly scanner?: JsonScanner<T>;
  json(text: string): T;
  row(cells: readonly Cell[]): T;
  /** For a record that something else has parsed. */
  parsed(record: unknown): T;
}

export interface JsonScanner<T> {
  /** Returns the index after the record that begins at `start`, or -1 to leave it to the plain path. */
  scan(bytes: Buffer, start: number): number;
  /** The value of the record just scanned, or undefined to leave it to the plain path. */
  take(bytes: Buffer): T | undefined;
}

/** Holds the values of one slice after another. */
export interface Packer<T> extends PackedValues<T> {
  /** Precondition for `addLines`: the bytes are UTF-8. */
  startSlice(bytes: Buffer): void;
  /** Adds as many JSON lines as it can take quickly, from `start` up to the line feed at `limit`. Returns where it stopped. */
  addLines(start: number, limit: number, line: number, reading: LineReading): number;
  add(value: T): void;
}

export interface LineReading {
  readonly conventions: Conventions;
  readonly time: TimeReader;
  readonly places: Places;
}
