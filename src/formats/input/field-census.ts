import { findColumn } from "./columns.js";
import { Fault, quoted, quotedList } from "./fault.js";
import { isJsonObject, parseJson, pathsIn, valueAt } from "./json/parse-json.js";
import { CENSUS_RECORDS } from "./limits.js";
import type { RecordWatcher } from "./slice.js";

const MOST_NAMES_KEPT = 200;

/** Watches the first records of an input for the fields in use, to tell a misspelt field from an empty one. */
export class FieldCensus implements RecordWatcher {
  private readonly unseen: Set<string>;
  private readonly real = new Set<string>();
  /** How many had the form of a record. */
  records = 0;
  private tried = 0;
  private columns: readonly string[] | undefined;
  private arrayOfRecords: string | undefined;

  constructor(paths: readonly string[]) {
    this.unseen = new Set(paths);
  }

  get done(): boolean {
    return this.unseen.size === 0 || this.tried >= CENSUS_RECORDS;
  }

  /** The fields in use that no record has had. */
  get missing(): string[] {
    return [...this.unseen];
  }

  json(text: string): void {
    if (this.done) return;
    this.tried++;
    const record = parseJson(text);
    if (!isJsonObject(record)) return;
    for (const path of this.unseen) if (valueAt(record, path) !== undefined) this.unseen.delete(path);
    const paths = pathsIn(record);
    if (this.records === 0) this.arrayOfRecords = paths.find((path) => isJsonObject(valueAt(record, `${path}.0`)));
    this.count(paths);
  }

  row(columns: readonly string[]): void {
    if (this.done) return;
    this.tried++;
    if (columns !== this.columns) {
      this.columns = columns;
      for (const path of this.unseen) {
        const index = findColumn(columns, path);
        if (index instanceof Fault || index >= 0) this.unseen.delete(path);
      }
    }
    this.count(columns);
  }

  /** Undefined when every field was seen, or no record was. */
  complaint(file: string): string | undefined {
    if (this.unseen.size === 0 || this.records === 0) return undefined;
    const which = this.tried < CENSUS_RECORDS ? "no record" : `none of the first ${CENSUS_RECORDS} records`;
    const real = quotedList([...this.real].filter(Boolean));
    const hint = this.arrayOfRecords && ` (--records ${this.arrayOfRecords} reads the records in that array)`;
    const fields = real ? `the fields are ${real}` : "the records are empty";
    return `${file}: ${which} has the field ${this.missing.map(quoted).join(" or ")}; ${fields}${hint ?? ""}`;
  }

  private count(names: readonly string[]): void {
    this.records++;
    for (const name of names) if (this.real.size < MOST_NAMES_KEPT) this.real.add(name);
  }
}
