import type { Numeric } from "../../model/decimal.js";

/** A field that a job reads of each record. */
export interface Field {
  readonly path: string;
  readonly as: "text" | "number";
  /** A record in which the field is missing or empty is a bad record. */
  readonly required?: boolean;
  /** The record's key is made from such fields alone, and no aggregate reads them. */
  readonly isKey?: boolean;
}

/** One cell for each field: text as it was written (`""` when empty), or a number (null when empty). */
export type FieldRow = readonly (string | Numeric | null)[];
