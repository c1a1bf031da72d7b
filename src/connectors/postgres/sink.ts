import type { Sink } from "../../model/sink.js";
import { batchSink } from "../kit/sink.js";
import { CopyText } from "./copy-text.js";
import { checkOptions, type PostgresSinkOptions } from "./options.js";

/**
 * Appends or upserts each value as a row of a PostgreSQL table, exactly once. It needs the package `pg`. What the URL
 * leaves out comes from the `PG…` variables of the environment, such as `PGPASSWORD`.
 *
 * @example
 * minutes.write("table", postgresSink("postgres://app@db/billing", {
 *   table: "minutes",
 *   columns: { key: "text", start: "timestamptz", end: "timestamptz", count: "bigint" },
 *   key: ["key", "start", "end"],
 *   create: true,
 * }));
 */
export function postgresSink<T>(url: string, options: PostgresSinkOptions<NoInfer<T>>): Sink<T> {
  const checked = checkOptions(url, options as PostgresSinkOptions);
  const { schema, name, columns, key } = checked.table;
  return batchSink<T>({
    // Stored rows are cells with no names. The URL is left out: a database may move, and its mark identifies it.
    settings: {
      connector: "postgresSink",
      table: schema === undefined ? name : `${schema}.${name}`,
      columns: columns.map((column) => column.name).join(", "),
      ...(key.length > 0 && { key: key.join(", ") }),
    },
    maxBytes: 8 << 20,
    encoder: () => new CopyText(checked.table),
    open: async (context) => (await import("./destination.js")).openDestination(checked, context),
  });
}
