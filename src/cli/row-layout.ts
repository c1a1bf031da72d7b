import type { Field, FieldRow } from "../connectors/file-source/index.js";
import type { Numeric } from "../model/decimal.js";

/** Collects the fields that a job reads, and hands out a function that takes each from a row. */
export class RowLayout {
  readonly fields: Field[] = [];

  /** An empty value is `""`. */
  text(path: string, { required = false, isKey = false } = {}): (row: FieldRow) => string {
    const cell = this.cellOf(path, "text", isKey);
    if (required) this.fields[cell] = { ...this.fields[cell]!, required };
    return (row) => row[cell] as string;
  }

  /** An empty value is `null`. */
  number(path: string): (row: FieldRow) => Numeric | null {
    const cell = this.cellOf(path, "number");
    return (row) => row[cell] as Numeric | null;
  }

  /** A field that is both in the key and read otherwise has two cells. */
  private cellOf(path: string, as: Field["as"], isKey = false): number {
    const cell = this.fields.findIndex((field) => field.path === path && field.as === as && field.isKey === isKey);
    return cell >= 0 ? cell : this.fields.push({ path, as, isKey }) - 1;
  }
}
