import { type Duration, durationMs } from "../../model/duration.js";
import { checkOptionNames, misuse } from "../../model/options.js";
import { maskUrl } from "../kit/secrets.js";

/** The fields of a value, or of any member of a union. */
type FieldOf<T> = unknown extends T ? string : T extends unknown ? keyof T & string : never;

/**
 * Which table `postgresSink` writes, and how.
 *
 * @example
 * postgresSink(url, { table: "totals", columns: { key: "text", count: "bigint" }, key: ["key"], create: true })
 */
export interface PostgresSinkOptions<T = unknown> {
  /** The table's exact name: it is quoted, so case matters and a dot is part of it. */
  readonly table: string;
  /** By default, where the `search_path` finds the table, or else its first schema. */
  readonly schema?: string | undefined;
  /**
   * The fields to write, each to the column of its name, with that column's type in SQL. A type may go on with
   * constraints, as in `CREATE TABLE`. It is not quoted, so never take one from input.
   */
  readonly columns: { readonly [Field in FieldOf<T>]?: string };
  /** Upserts by these columns, and a value with `retract: true` deletes its row. Without it, rows are appended. */
  readonly key?: readonly FieldOf<T>[] | undefined;
  /** Makes the table if it is missing. */
  readonly create?: boolean | undefined;
  /** Lets a new job write a table that holds another job's rows. That job is refused from then on. */
  readonly takeOver?: boolean | undefined;
  /** How long a statement may go unanswered before it is tried again on a new connection. By default 2m. */
  readonly timeout?: Duration | undefined;
}

export interface Column {
  readonly name: string;
  readonly type: string;
}

export interface Table {
  readonly schema: string | undefined;
  readonly name: string;
  readonly columns: readonly Column[];
  /** Empty for a table that is appended to. */
  readonly key: readonly string[];
  readonly create: boolean;
  readonly takeOver: boolean;
}

export interface CheckedOptions {
  readonly url: string;
  readonly table: Table;
  readonly timeoutMs: number;
}

const OWNER = "postgresSink";
/** The server cuts a longer name short without an error, so two names could become one. */
const MAX_NAME_BYTES = 63;

export function checkOptions(url: string, options: PostgresSinkOptions): CheckedOptions {
  demand(typeof url === "string", "give it a URL such as postgres://user@host/database");
  // The client takes a URL with no host, for a Unix socket, which `URL` does not.
  const isUrl = /^postgres(ql)?:\/\/[^#]*$/.test(url) && URL.canParse(url.replace("@/", "@host/"));
  demand(isUrl, `"${maskUrl(url)}" is not a URL such as postgres://user@host/database, with odd characters %-encoded`);
  checkOptionNames(OWNER, options, ["table", "schema", "columns", "key", "timeout"], ["create", "takeOver"]);

  checkName(options.table, "table");
  const { table, schema, key = [], create = false, takeOver = false, timeout = "2m" } = options;
  if (schema !== undefined) checkName(schema, "schema");
  const columns = Object.entries(options.columns ?? {}).map(([name, type]) => {
    checkName(name, "column");
    demand(typeof type === "string" && type.trim() !== "", `the column "${name}" needs a type, such as "text"`);
    return { name, type: type.trim() };
  });
  const example = '{ key: "text", count: "bigint" }';
  demand(columns.length > 0 && !Array.isArray(options.columns), `columns needs names and types, such as ${example}`);
  demand(Array.isArray(key) && (key.length > 0 || !options.key), 'key needs a list of columns, such as ["id"]');
  for (const [index, name] of key.entries()) {
    demand(Object.hasOwn(options.columns, name), `the key's column "${name}" is not one of columns`);
    demand(key.indexOf(name) === index, `the key names "${name}" twice`);
  }
  const timeoutMs = durationMs(timeout, `${OWNER}: timeout`);
  demand(timeoutMs > 0 && timeoutMs < 2 ** 31, "timeout must be longer than zero, and at most 24d");
  return { url, table: { schema, name: table, columns, key: [...key], create, takeOver }, timeoutMs };
}

function checkName(name: unknown, kind: string): void {
  demand(typeof name === "string" && name !== "", `the ${kind} needs a name`);
  const shown = `the ${kind} ${JSON.stringify(name)}`;
  demand(!name.includes("\0") && name.isWellFormed(), `${shown} holds a character that no name in PostgreSQL can`);
  demand(Buffer.byteLength(name) <= MAX_NAME_BYTES, `${shown} is longer than PostgreSQL's ${MAX_NAME_BYTES} bytes`);
}

function demand(holds: boolean, problem: string): asserts holds {
  if (!holds) throw misuse(OWNER, problem);
}
