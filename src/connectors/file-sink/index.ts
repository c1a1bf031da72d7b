import { CsvFormat } from "../../formats/output/csv.js";
import { NdjsonFormat, VERBATIM_LINES } from "../../formats/output/ndjson.js";
import { MillraceError } from "../../model/errors.js";
import { checkOptionNames, misuse } from "../../model/options.js";
import type { Sink } from "../../model/sink.js";
import { checkedColumns } from "./columns.js";
import { type FormatFactory, nameOf, openFileWriter } from "./file-writer.js";
import { LineEncoder } from "./line-encoder.js";

/**
 * How `fileSink` writes its values.
 *
 * @example
 * fileSink("-", { format: "csv", columns: ["key", "start", "end", "count", "revision"] })
 */
export interface FileSinkOptions {
  /** By default `"csv"` for a path that ends in `.csv`, and otherwise `"ndjson"`. */
  readonly format?: "ndjson" | "csv";
  /** The CSV header; by default the first row's fields. A row may lack a column, but may have no other field. */
  readonly columns?: readonly string[];
}

/**
 * Writes each value as one line of JSON or CSV, exactly once across crashes. A new job replaces the file; a
 * resumed one continues it, and refuses a file that is not as it left it. The path `"-"` is stdout, which like any
 * pipe may get a line again after a crash. Under a weaker guarantee, it goes on after the last whole line.
 *
 * @example
 * totals.write("totals", fileSink("totals.csv"));
 */
export function fileSink<T>(path: string, options: FileSinkOptions = {}): Sink<T> {
  checkOptionNames("fileSink", options, ["format", "columns"]);
  const format = options.format ?? (/\.csv$/i.test(path) ? "csv" : "ndjson");
  if (format !== "csv" && format !== "ndjson")
    throw misuse("fileSink", `the format "${format}" is unknown; use "ndjson" or "csv"`);
  if (format === "ndjson") {
    if (options.columns !== undefined)
      throw misuse("fileSink", '`columns` is for CSV; add `format: "csv"`, or pick fields with `map`');
    return sinkOf(path, format, () => new NdjsonFormat());
  }
  const columns = options.columns === undefined ? undefined : checkedColumns("fileSink", options.columns);
  // The first row then decides the header, so every row has to be spelt in one place.
  if (columns === undefined) return { ...sinkOf(path, format, (stored) => new CsvFormat(stored)), encoder: undefined };
  return sinkOf(path, format, (stored) => {
    if (stored && JSON.stringify(stored) !== JSON.stringify(columns)) {
      const problem = `${path} was begun with the columns ${stored.join(", ")}, not ${columns.join(", ")}`;
      throw new MillraceError("USE_OTHER_STATE", `${problem}. Keep to those, or start over with a new state folder`);
    }
    return new CsvFormat(columns);
  });
}

/** A file sink for values that are lines of JSON already. */
export function lineSink(path: string): Sink<string> {
  return sinkOf(path, "ndjson", () => VERBATIM_LINES);
}

/** The path is no setting: a file is known by its content, so it may be moved between runs. */
function sinkOf<T>(path: string, format: string, makeFormat: FormatFactory<T>): Sink<T> {
  if (typeof path !== "string" || path === "")
    throw misuse("fileSink", 'the path is empty; name a file, or "-" for stdout');
  return {
    settings: { format },
    survivesLoss: true,
    usesHost: path !== "-",
    open: (context) => openFileWriter(path, makeFormat, context),
    encoder: () => new LineEncoder(nameOf(path), makeFormat(undefined)),
  };
}
