import { postgresSink } from "../connectors/postgres/sink.js";
import type { Sink } from "../model/sink.js";
import { type AggregateJob, resultColumns } from "./aggregate-job.js";
import { usageError } from "./exit.js";

/** The URL's parameters that are ours. The client reads the rest. */
const OWN_PARAMETERS = ["table", "schema", "takeOver"];
const TYPES: Readonly<Record<string, string>> = {
  start: "timestamptz NOT NULL",
  end: "timestamptz NOT NULL",
  timing: "text",
  revision: "integer",
};

/** `--out postgres://…/db?table=NAME`: one row for each key and window, which a revision replaces. */
export function tableSink(job: AggregateJob): Sink<unknown> {
  const [address, query] = job.out.split(/\?(.*)/s);
  const parameters = new URLSearchParams(query);
  const [table, schema, takeOver] = OWN_PARAMETERS.map((name) => parameters.get(name) ?? undefined);
  if (!table) throw usageError(`--out ${job.out} names no table; write it like postgres://user@host/db?table=NAME`);
  if (takeOver !== undefined && takeOver !== "true" && takeOver !== "false") {
    throw usageError(`--out: takeOver must be true or false, not "${takeOver}"`);
  }
  for (const name of OWN_PARAMETERS) parameters.delete(name);

  const names = resultColumns(job).filter((name) => name !== "retract");
  // The total of everything needs something to be found by, and has the key null.
  if (job.keys.length === 0 && !job.window) names.unshift("key");
  // A discarding pane adds to the earlier ones of its window.
  const key = job.panes === "discarding" ? undefined : names.filter((name) => ["key", "start", "end"].includes(name));
  const rest = parameters.toString();
  return postgresSink<unknown>(rest === "" ? address! : `${address}?${rest}`, {
    table,
    schema,
    columns: Object.fromEntries(names.map((name) => [name, TYPES[name] ?? typeOf(name, job)])),
    key,
    create: true,
    // Each run without a state folder is a new job, and replaces rows as it would replace a file.
    takeOver: takeOver === undefined ? key !== undefined && !job.keepsState : takeOver === "true",
  });
}

function typeOf(name: string, { keys, columns }: AggregateJob): string {
  const kind = columns.find((column) => column.name === name)?.kind;
  if (kind === undefined) return keys.length > 1 ? "jsonb" : "text";
  return kind === "count" || kind === "distinct" ? "bigint" : kind === "quantile" ? "double precision" : "numeric";
}
