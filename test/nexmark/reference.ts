import { readFileSync } from "node:fs";
import { DuckDBInstance } from "@duckdb/node-api";

export type Row = Record<string, unknown>;

export const SCRIPT = readFileSync(new URL("queries.sql", import.meta.url), "utf8");

/** DuckDB, with the views of queries.sql over some files of JSON lines. */
export async function openReference({ events, labels }: { events: string; labels: string }) {
  const instance = await DuckDBInstance.create(":memory:", { threads: "1", autoinstall_known_extensions: "false" });
  const connection = await instance.connect();
  const load = (table: string, path: string) =>
    connection.run(`CREATE TABLE ${table} AS FROM read_json($path, sample_size = -1, union_by_name = true)`, { path });
  await load("events", `${events}/*`);
  await load("labels", labels);
  await connection.run(SCRIPT);
  return {
    /** As JSON, so that both sides' numbers are read by one parser. */
    async rows(view: string): Promise<Row[]> {
      const result = await connection.runAndReadAll(`SELECT to_json(${view}) FROM ${view}`);
      return result.getRows().map(([json]) => JSON.parse(json as string));
    },
    run: (statement: string) => connection.run(statement),
    close(): void {
      connection.closeSync();
      instance.closeSync();
    },
  };
}

/** The rows that one side has more often than the other. Neither the order of rows nor that of columns counts. */
export function differences(actual: readonly Row[], expected: readonly Row[]) {
  const surplus = new Map<string, number>();
  const tally = (row: Row, by: number) => {
    const text = JSON.stringify(row, Object.keys(row).sort());
    surplus.set(text, (surplus.get(text) ?? 0) + by);
  };
  for (const row of actual) tally(row, 1);
  for (const row of expected) tally(row, -1);
  const where = (sign: number) => [...surplus].filter(([, count]) => Math.sign(count) === sign).map(([text]) => text);
  return { extra: where(1), missing: where(-1) };
}
