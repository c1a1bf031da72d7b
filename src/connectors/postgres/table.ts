import { MillraceError } from "../../model/errors.js";
import type { Connection } from "./connection.js";
import type { Column, Table } from "./options.js";
import type { RowWriter } from "./row-writer.js";
import { quoted } from "./sql.js";
import { Upserter } from "./upserter.js";

export interface Whereabouts {
  /** Both in SQL: the schema, and the table with it. */
  readonly schema: string;
  readonly target: string;
  readonly exists: boolean;
}

/** Where the table is, or where it would be made. */
export async function findTable(connection: Connection, { schema, name }: Table): Promise<Whereabouts> {
  const [found] = await connection.query<{ holder: string | null; current: string | null }>(
    `SELECT current_schema() AS current,
       (SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1)) AS holder`,
    [schema === undefined ? quoted(name) : `${quoted(schema)}.${quoted(name)}`],
  );
  const home = quoted(schema ?? found!.holder ?? found!.current ?? "public");
  return { schema: home, target: `${home}.${quoted(name)}`, exists: found!.holder !== null };
}

export async function createTable(connection: Connection, { columns, key }: Table, target: string): Promise<void> {
  const parts = columns.map(({ name, type }) => `${quoted(name)} ${type}`);
  const keyTypes = columns.filter(({ name }) => key.includes(name)).map(({ type }) => type);
  if (key.length > 0 && !keyTypes.some((type) => /\bprimary key\b/i.test(type))) {
    const allowsNulls = keyTypes.some((type) => !/\bnot null\b/i.test(type));
    parts.push(`${allowsNulls ? "UNIQUE" : "PRIMARY KEY"} (${key.map(quoted)})`);
  }
  await connection.query(`CREATE TABLE ${target} (${parts})`);
}

/** A writer for the table as it is now. */
export async function rowWriter(connection: Connection, table: Table, target: string): Promise<RowWriter> {
  const columns = await realColumns(connection, table, target);
  if (table.key.length > 0) return new Upserter(target, columns, table.key);
  const copy = `COPY ${target} (${columns.map(({ name }) => quoted(name))}) FROM STDIN`;
  return {
    preamble: "",
    reset: "",
    write: async (session, lines, after = "") => void (await session.copy(`${copy}; ${after}`, lines)),
  };
}

/** Each with its collation. A domain gives way to its base, or it might refuse the empty cells of a retraction. */
async function realColumns(connection: Connection, { columns }: Table, target: string): Promise<Column[]> {
  const real = await connection.query<Column>(
    `SELECT attname AS name,
       CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END
         || CASE attcollation WHEN 0 THEN '' ELSE ' COLLATE ' || attcollation::regcollation END AS type
     FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
     WHERE attrelid = $1::regclass AND attnum > 0 ORDER BY attnum`,
    [target],
  );
  return columns.map(({ name }) => {
    const column = real.find((candidate) => candidate.name === name);
    if (column) return column;
    const problem = `the table ${target} has no column ${quoted(name)}, only ${real.map((c) => quoted(c.name)).join(", ")}`;
    throw new MillraceError("FIX_OUTPUT", `${problem}; add the column, or write to another table`);
  });
}
