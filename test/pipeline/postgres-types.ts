// Compiled, not run: a table's columns are checked against the stream's fields.
import { postgresSink } from "../../src/connectors/postgres/index.js";
import { count, fileSource, pipeline, tumbling } from "../../src/index.js";

const url = "postgres://app@db/billing";
const minutes = pipeline("types")
  .read("clicks", fileSource<{ user: string }>("clicks.ndjson", { time: "ts" }))
  .keyBy((click) => click.user)
  .window(tumbling("1m"))
  .aggregate("minutes", { count: count() });

const columns = { key: "text", start: "timestamptz", end: "timestamptz", count: "bigint", revision: "integer" };
minutes.write("right", postgresSink(url, { table: "minutes", columns, key: ["key", "start", "end"] }));
// @ts-expect-error A column that no value has would always be null.
minutes.write("column", postgresSink(url, { table: "minutes", columns: { key: "text", cuont: "bigint" } }));
// @ts-expect-error So would such a key.
minutes.write("key", postgresSink(url, { table: "minutes", columns, key: ["user"] }));
