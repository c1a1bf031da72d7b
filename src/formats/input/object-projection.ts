import { messageOf } from "../../model/errors.js";
import { isTime } from "../../model/record.js";
import { findColumn, RowObjects } from "./columns.js";
import { Fault, missingField } from "./fault.js";
import { isJsonObject, parseJson, pathsIn, valueAt } from "./json/parse-json.js";
import { ShapeParser } from "./json/shape-parser.js";
import type { Cell, JsonScanner, Projection, RecordReader, SliceContext } from "./record-reader.js";

/** A field's dotted path, or a function that gives a `Date`, epoch milliseconds, or text to be read as a field's. */
export type TimeOf<T> = string | ((value: T) => Date | number | string);

/** Gives what is made of a record as it was read, or throws a `Fault`. */
export type Check<T> = (read: unknown) => T;

/** Gives each record whole. A time field is taken from the record as read; a time function gets what `check` gave. */
export function objectProjection<T>(time: TimeOf<T> | undefined, check?: Check<T>): Projection<T> {
  const paths = typeof time === "string" ? [time] : [];
  const shapes = new ShapeParser();
  return { paths, reader: (context) => new ObjectReader(time, check, shapes, context) };
}

class ObjectReader<T> implements RecordReader<T>, JsonScanner<T> {
  timestamp = Number.NaN;
  readonly scanner = this;
  private readonly objects: RowObjects;
  private readonly timeColumn: number | Fault;

  constructor(
    private readonly time: TimeOf<T> | undefined,
    private readonly check: Check<T> | undefined,
    private readonly shapes: ShapeParser,
    private readonly context: SliceContext,
  ) {
    this.objects = new RowObjects(context.columns);
    this.timeColumn = typeof time === "string" ? findColumn(context.columns, time) : -1;
  }

  json(text: string): T {
    const value = parseJson(text);
    this.shapes.learn(text);
    return this.parsed(value);
  }

  scan(bytes: Buffer, start: number): number {
    return this.shapes.scan(bytes, start);
  }

  take(): T {
    return this.parsed(this.shapes.value);
  }

  parsed(value: unknown): T {
    if (typeof this.time === "string") {
      if (!isJsonObject(value)) throw new Fault("the record is not a JSON object");
      const time = valueAt(value, this.time);
      if (time === undefined) throw missingField(this.time, pathsIn(value));
      this.timestamp = this.readField(time);
    }
    return this.finish(value);
  }

  row(cells: readonly Cell[]): T {
    const value = this.objects.of(cells);
    if (typeof this.time === "string") {
      if (this.timeColumn instanceof Fault) throw this.timeColumn;
      if (this.timeColumn < 0) throw missingField(this.time, this.context.columns);
      this.timestamp = this.readField(cells[this.timeColumn]);
    }
    return this.finish(value);
  }

  private finish(read: unknown): T {
    const value = this.check ? this.check(read) : (read as T);
    if (typeof this.time === "function") this.timestamp = this.ask(this.time, value);
    return value;
  }

  private readField(time: unknown): number {
    if (Number.isSafeInteger(time)) return this.context.time.readInteger(time as number);
    if (time instanceof Date && isTime(time.getTime())) return time.getTime();
    if (typeof time === "object" && time !== null) throw new Fault("the time is an object or an array");
    return this.context.time.read(String(time ?? ""));
  }

  private ask(timeOf: (value: T) => unknown, value: T): number {
    let time: unknown;
    try {
      time = timeOf(value);
    } catch (error) {
      throw new Fault(`the time function threw: ${messageOf(error)}`);
    }
    if (typeof time === "string") return this.context.time.read(time);
    const timestamp = time instanceof Date || typeof time === "number" ? Math.floor(Number(time)) : Number.NaN;
    if (!isTime(timestamp)) throw new Fault(`the time function gave ${String(time)}, which is not a time`);
    return timestamp;
  }
}
