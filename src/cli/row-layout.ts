import type { Field, FieldRow } from "../connectors/file-source/index.js";
import type { Numeric } from "../model/decimal.js";

/** Collects the fields that a job reads, and hands out a function that takes each from a row. */
export class RowLayout {
  readonly fields: Field[] = [];

  /** An empty value is `""`. */
  text(path: string, { required = false } = {}): (row: FieldRow) => string {
    const cell = this.cellOf(path, "text");
    if (required) this.fields[cell] = { path, as: "text", required };
    return (row) => row[cell] as string;
  }

  /** An empty value is `null`. */
  number(path: string): (row: FieldRow) => Numeric | null {
    const cell = this.cellOf(path, "number");
    return (row) => row[cell] as Numeric | null;
  }

  private cellOf(path: string, as: Field["as"]): number {
    const cell = this.fields.findIndex((field) => field.path === path && field.as === as);
    return cell >= 0 ? cell : this.fields.push({ path, as }) - 1;
  }
}
