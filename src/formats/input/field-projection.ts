import { jsonText } from "../output/json-text.js";
import { findColumn } from "./columns.js";
import { Fault, missingField, quoted } from "./fault.js";
import { FieldPacker } from "./field-packer.js";
import type { Field, FieldRow } from "./fields.js";
import { ABSENT, ESCAPED_STRING, FieldScanner, INTEGER, NULL, NUMBER, STRING } from "./json/field-scanner.js";
import { isJsonObject, JsonNumber, parseJsonAsWritten, pathsIn, valueAt } from "./json/parse-json.js";
import { StringTable } from "./json/string-table.js";
import { shortNumber } from "./json/tokens.js";
import { type DecimalMark, exactNumber, NumberReader } from "./numbers.js";
import type { Cell, JsonScanner, Projection, RecordReader, SliceContext } from "./record-reader.js";

interface Plan {
  readonly fields: readonly Field[];
  readonly time: string | undefined;
  readonly decimalMark: DecimalMark | undefined;
  /** Distinct. The time's comes first. */
  readonly paths: readonly string[];
  readonly scanner: FieldScanner;
  /** By slot. */
  readonly strings: readonly StringTable[];
}

/** A field, ready for one slice. */
interface Column {
  readonly path: string;
  readonly required: boolean;
  /** Its path's index in the plan. */
  readonly slot: number;
  readonly strings: StringTable;
  /** Undefined for text. */
  readonly numbers: NumberReader | undefined;
}

/** Gives only the named fields of each record. */
export function fieldProjection(
  fields: readonly Field[],
  time: string | undefined,
  decimalMark: DecimalMark | undefined,
): Projection<FieldRow> {
  const paths = [...new Set([...(time === undefined ? [] : [time]), ...fields.map((field) => field.path)])];
  const strings = paths.map(() => new StringTable());
  const plan = { fields, time, decimalMark, paths, scanner: new FieldScanner(paths), strings };
  const canPack = fields.filter(({ isKey }) => isKey).length <= 1 && !fields.some(({ required }) => required);
  return {
    paths,
    reader: (context) => new FieldReader(plan, context),
    packer: () => (canPack ? new FieldPacker(plan.scanner, paths, fields, time) : undefined),
    whole: (row, json) => [...row, json],
  };
}

class FieldReader implements RecordReader<FieldRow>, JsonScanner<FieldRow> {
  timestamp = Number.NaN;
  readonly scanner = this;
  private readonly columns: readonly Column[];
  /** By slot. */
  private readonly cellIndexes: readonly (number | Fault)[];
  /** By slot: the values of the record being read on the plain path. */
  private readonly found: unknown[] = [];

  constructor(
    private readonly plan: Plan,
    private readonly context: SliceContext,
  ) {
    const style = { mark: plan.decimalMark, commasUsual: context.delimiter === ";" };
    this.columns = plan.fields.map(({ path, as, required }) => ({
      path,
      required: required === true,
      slot: plan.paths.indexOf(path),
      strings: plan.strings[plan.paths.indexOf(path)]!,
      numbers: as === "number" ? new NumberReader(path, style, context.conventions) : undefined,
    }));
    this.cellIndexes = plan.paths.map((path) => findColumn(context.columns, path));
  }

  json(text: string): FieldRow {
    const record = parseJsonAsWritten(text);
    if (!isJsonObject(record)) throw new Fault("the record is not a JSON object");
    for (let slot = 0; slot < this.plan.paths.length; slot++)
      this.found[slot] = valueAt(record, this.plan.paths[slot]!);
    return this.readFound(record);
  }

  row(cells: readonly Cell[]): FieldRow {
    for (let slot = 0; slot < this.cellIndexes.length; slot++) {
      const index = this.cellIndexes[slot]!;
      if (typeof index !== "number") throw index;
      this.found[slot] = index < 0 ? undefined : cells[index];
    }
    return this.readFound(undefined);
  }

  parsed(record: unknown): FieldRow {
    return this.json(jsonText(record));
  }

  private readFound(record: Record<string, unknown> | undefined): FieldRow {
    if (this.plan.time !== undefined) {
      if (this.found[0] === undefined) throw this.missing(this.plan.time, record);
      this.timestamp = this.context.time.read(textOf(this.found[0], this.plan.time));
    }
    const row = new Array<FieldRow[number]>(this.columns.length);
    for (let index = 0; index < row.length; index++) {
      const { path, required, slot, numbers } = this.columns[index]!;
      const value = this.found[slot];
      const text = textOf(value, path);
      const literal = value instanceof JsonNumber || typeof value === "number";
      const cell = numbers === undefined ? text : literal ? exactNumber(text, path) : numbers.read(text);
      if (required && (cell === "" || cell === null)) {
        throw value === undefined ? this.missing(path, record) : new Fault(`the field ${quoted(path)} is empty`);
      }
      row[index] = cell;
    }
    return row;
  }

  private missing(path: string, record: Record<string, unknown> | undefined): Fault {
    return missingField(path, record ? pathsIn(record) : this.context.columns);
  }

  scan(bytes: Buffer, start: number): number {
    return this.plan.scanner.scan(bytes, start);
  }

  take(bytes: Buffer): FieldRow | undefined {
    const { kinds, starts, ends, integers, view } = this.plan.scanner;
    if (this.plan.time !== undefined) {
      const { time } = this.context;
      if (kinds[0] === ABSENT) return undefined;
      this.timestamp = kinds[0] === INTEGER ? time.readInteger(integers[0]!) : time.read(this.scannedText(bytes, 0));
    }
    const row = new Array<FieldRow[number]>(this.columns.length);
    for (let index = 0; index < row.length; index++) {
      const { path, required, slot, numbers, strings } = this.columns[index]!;
      const kind = kinds[slot]!;
      let cell: FieldRow[number];
      if (numbers === undefined) {
        cell = kind < STRING ? this.scannedText(bytes, slot) : strings.textOf(bytes, view, starts[slot]!, ends[slot]!);
      } else if (kind === INTEGER) {
        // As a small integer, where it is one, so that the row does not have to box it.
        const integer = integers[slot]!;
        cell = integer < 0x40000000 ? integer | 0 : integer;
      } else if (kind === NUMBER) {
        const short = shortNumber(bytes, starts[slot]!, ends[slot]!);
        cell = Number.isNaN(short) ? exactNumber(this.scannedText(bytes, slot), path) : short;
      } else cell = numbers.read(this.scannedText(bytes, slot));
      if (required && (cell === "" || cell === null)) return undefined;
      row[index] = cell;
    }
    return row;
  }

  private scannedText(bytes: Buffer, slot: number): string {
    const { kinds, starts, ends } = this.plan.scanner;
    if (kinds[slot] === ABSENT || kinds[slot] === NULL) return "";
    const text = bytes.toString("utf8", starts[slot], ends[slot]);
    return kinds[slot] === ESCAPED_STRING ? JSON.parse(text) : text;
  }
}

function textOf(value: unknown, path: string): string {
  if (typeof value === "string") return value;
  if (value instanceof JsonNumber) return value.text;
  if (typeof value !== "object" || value === null) return String(value ?? "");
  const inner = Array.isArray(value) ? "0" : (Object.keys(value)[0] ?? "name");
  throw new Fault(`the field ${quoted(path)} holds more than one value; name one, as in ${quoted(`${path}.${inner}`)}`);
}
