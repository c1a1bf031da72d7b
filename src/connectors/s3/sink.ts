import { CsvFormat } from "../../formats/output/csv.js";
import { NdjsonFormat } from "../../formats/output/ndjson.js";
import type { RowFormat } from "../../formats/output/row-format.js";
import { type Duration, durationMs } from "../../model/duration.js";
import { checkOptionNames, misuse } from "../../model/options.js";
import type { Sink } from "../../model/sink.js";
import { type AwsConnection, CONNECTION_OPTIONS, splitConnection } from "../aws/connection.js";
import { checkedColumns } from "../file-sink/columns.js";
import { LineEncoder } from "../file-sink/line-encoder.js";
import { batchSink, MOST_BATCH_BYTES } from "../kit/sink.js";
import { folderPrefix, parseS3Url } from "./location.js";

/**
 * How `s3Sink` writes.
 *
 * @example
 * s3Sink("s3://acme/usage/", { format: "csv", columns: ["key", "start", "count"], gzip: true, rollAge: "15m" })
 */
export interface S3SinkOptions extends AwsConnection {
  /** By default `"ndjson"`. */
  readonly format?: "ndjson" | "csv" | undefined;
  /** The header of every CSV object. A row may lack a column, but may have no other field. */
  readonly columns?: readonly string[] | undefined;
  readonly gzip?: boolean | undefined;
  /** An object is closed at roughly this size, before gzip. By default, and at most, 16 MiB. */
  readonly rollBytes?: number | undefined;
  /** An object is closed at this age, and at the end of the run. By default 1m. */
  readonly rollAge?: Duration | undefined;
}

const OWNER = "s3Sink";

/**
 * Writes each value as one line, exactly once, into objects named `part-ID.ndjson` in a folder of the sink's own.
 * An object appears whole and never changes, and later ones sort after it.
 *
 * @example
 * totals.write("totals", s3Sink("s3://acme/usage/", { rollAge: "5m" }));
 */
export function s3Sink<T>(url: string, options: S3SinkOptions = {}): Sink<T> {
  const { bucket, key } = parseS3Url(url);
  checkOptionNames(OWNER, options, ["format", "columns", "rollBytes", "rollAge", ...CONNECTION_OPTIONS], ["gzip"]);
  const [connection, { format = "ndjson", gzip = false, rollBytes = MOST_BATCH_BYTES, ...others }] =
    splitConnection(options);
  if (/\.(ndjson|jsonl?|csv|gz)$/i.test(key))
    throw misuse(OWNER, `${url} looks like an object; name a folder, and end it with "/"`);
  if (format !== "ndjson" && format !== "csv") throw misuse(OWNER, '`format` must be "ndjson" or "csv"');
  if ((format === "csv") !== (others.columns !== undefined))
    throw misuse(OWNER, '`format: "csv"` and `columns` go together');
  if (!(rollBytes >= 1 && rollBytes <= MOST_BATCH_BYTES))
    throw misuse(OWNER, "`rollBytes` must be a number from 1 to 16 MiB");
  const columns = others.columns === undefined ? undefined : checkedColumns(OWNER, others.columns);
  const rows = (): RowFormat<T> => (columns ? new CsvFormat(columns) : new NdjsonFormat());
  const layout = { prefix: folderPrefix(key), format, gzip, header: rows().preamble };
  return batchSink<T>({
    settings: { connector: OWNER, format, ...(columns && { columns: JSON.stringify(columns) }) },
    encoder: () => new LineEncoder(url, rows()),
    maxBytes: rollBytes,
    lingerMs: durationMs(others.rollAge ?? "1m", `${OWNER}: rollAge`),
    open: async () => (await import("./part-writer.js")).PartWriter.open(bucket, connection, layout),
  });
}
