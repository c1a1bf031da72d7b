import { createHash } from "node:crypto";
import type { Connection } from "./connection.js";
import type { Column } from "./options.js";
import type { RowWriter } from "./row-writer.js";
import { quoted } from "./sql.js";

/** Columns of the staging table, beside the user's own. */
const ORDER = '"millrace order"';
const RETRACT = '"millrace retract"';

/** A kind of row that `ON CONFLICT` cannot apply: a retraction, or a row with a null in its key. */
interface Special {
  readonly retracts: boolean;
  /** For each column of the key. Each pattern gets its own statement, since `IS NOT DISTINCT FROM` uses no index. */
  readonly nulls: readonly boolean[];
}

/**
 * Copies rows to a temporary table with the target's types, and applies the last row of each key. The server decides
 * which keys are equal, since only it knows that `1.0` is `1.00`, or that a column ignores case.
 */
export class Upserter implements RowWriter {
  readonly preamble: string;
  readonly reset: string;
  readonly #target: string;
  readonly #staged: string;
  readonly #key: readonly string[];
  readonly #columns: readonly string[];
  readonly #others: readonly string[];

  /** `columns` have the types that the target really has. */
  constructor(target: string, columns: readonly Column[], key: readonly string[]) {
    this.#target = target;
    this.#key = key.map(quoted);
    this.#columns = columns.map(({ name }) => quoted(name));
    this.#others = this.#columns.filter((column) => !this.#key.includes(column));
    const definitions = columns.map(({ name, type }) => `${quoted(name)} ${type}`).join();
    // Named for its shape and asked for in each transaction, since a pooler may give each one another session.
    this.#staged = `pg_temp.millrace_${createHash("sha256").update(definitions).digest("hex").slice(0, 16)}`;
    this.preamble = `CREATE TEMP TABLE IF NOT EXISTS ${this.#staged}
      (${ORDER} bigint GENERATED ALWAYS AS IDENTITY (CACHE 1000000), ${RETRACT} boolean, ${definitions})
      ON COMMIT DELETE ROWS;`;
    this.reset = `TRUNCATE ${this.#staged};`;
  }

  async write(connection: Connection, lines: readonly Uint8Array[], after = ""): Promise<void> {
    const nulls = this.#key.map((column) => `${column} IS NULL`);
    const specials = await connection.copy<Special>(
      `COPY ${this.#staged} (${RETRACT}, ${this.#columns}) FROM STDIN;
       SELECT DISTINCT ${RETRACT} AS retracts, ARRAY[${nulls}] AS nulls FROM ${this.#staged}
       WHERE ${RETRACT} OR ${nulls.join(" OR ")}`,
      lines,
    );
    // Deletes go first: a session that replaces two others may not overlap them, if the table says so.
    const deletes = specials.filter(({ retracts }) => retracts).map(({ nulls }) => this.#delete(nulls));
    const withNulls = specials.filter(({ retracts }) => !retracts).map(({ nulls }) => this.#upsertWithNulls(nulls));
    await connection.query([...deletes, this.#upsert(), ...withNulls, after].join(";"));
  }

  #delete(nulls: readonly boolean[]): string {
    return `DELETE FROM ${this.#target} t USING ${this.#staged} s WHERE s.${RETRACT} AND ${this.#sameKey(nulls)}`;
  }

  #upsert(): string {
    const changes = this.#others.map((column) => `${column} = excluded.${column}`);
    return `${this.#insert(this.#latest(this.#key.map(() => false)))}
      ON CONFLICT (${this.#key}) DO ${changes.length > 0 ? `UPDATE SET ${changes}` : "NOTHING"}`;
  }

  /** To most unique constraints no two nulls are equal. Nothing races with this: the table's writer is fenced. */
  #upsertWithNulls(nulls: readonly boolean[]): string {
    const [latest, sameKey] = [this.#latest(nulls), this.#sameKey(nulls)];
    const changes = this.#others.map((column) => `${column} = s.${column}`);
    const update = changes.length > 0 ? `UPDATE ${this.#target} t SET ${changes} FROM ${latest} WHERE ${sameKey};` : "";
    return `${update} ${this.#insert(latest)} WHERE NOT EXISTS (SELECT FROM ${this.#target} t WHERE ${sameKey})`;
  }

  #insert(source: string): string {
    return `INSERT INTO ${this.#target} (${this.#columns}) OVERRIDING SYSTEM VALUE SELECT ${this.#columns} FROM ${source}`;
  }

  /** `s`: of each key with these nulls, the last row, unless that is a retraction. */
  #latest(nulls: readonly boolean[]): string {
    const pattern = this.#key.map((column, index) => `${column} IS ${nulls[index] ? "" : "NOT "}NULL`).join(" AND ");
    const last = `SELECT DISTINCT ON (${this.#key}) * FROM ${this.#staged} WHERE ${pattern} ORDER BY ${this.#key}, ${ORDER} DESC`;
    return `(SELECT * FROM (${last}) last WHERE NOT ${RETRACT}) s`;
  }

  #sameKey(nulls: readonly boolean[]): string {
    return this.#key
      .map((column, index) =>
        nulls[index] ? `t.${column} IS NULL AND s.${column} IS NULL` : `t.${column} = s.${column}`,
      )
      .join(" AND ");
  }
}
