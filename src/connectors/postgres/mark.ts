import { MillraceError } from "../../model/errors.js";
import type { Batch, DestinationContext } from "../kit/sink-destination.js";
import type { Connection } from "./connection.js";
import type { Table } from "./options.js";
import { literal } from "./sql.js";
import type { Whereabouts } from "./table.js";

/** What a table has taken last. */
export interface LastBatch {
  readonly id: string;
  /** See `fingerprintOf`. */
  readonly fingerprint: string;
}

/** Tells apart two batches with one id, which two copies of a state folder would each go on to make. */
export function fingerprintOf({ timeMs, content }: Batch): string {
  return `${content.count} rows from ${timeMs}`;
}

/**
 * A sink's row in `millrace_sinks`, beside its table: the last batch that it wrote. Whoever writes the table holds
 * that row's lock, and changes the row in the same transaction.
 */
export class Mark {
  readonly #marks: string;
  readonly #target: string;
  readonly #tableName: string;
  readonly #sink: string;
  readonly #writer: string;
  readonly #takesOver: boolean;

  constructor({ schema, target }: Whereabouts, table: Table, { name, writerId }: DestinationContext) {
    this.#marks = `${schema}.millrace_sinks`;
    this.#target = target;
    this.#tableName = literal(table.name);
    this.#sink = literal(name);
    this.#writer = literal(writerId);
    this.#takesOver = table.takeOver;
  }

  /** Asks first, since `IF NOT EXISTS` needs the right to create even when there is nothing to do. */
  async makeRoom(connection: Connection): Promise<void> {
    const missing = await connection.query("SELECT WHERE to_regclass($1) IS NULL", [this.#marks]);
    if (missing.length === 0) return;
    await connection.query(`CREATE TABLE ${this.#marks} (
      table_name text, sink text, writer text, batch_id bigint, fingerprint text, written_at timestamptz,
      PRIMARY KEY (table_name, sink))`);
  }

  /** For a table that has just been made: what was written to one of that name is gone. */
  async forgetAll(connection: Connection): Promise<void> {
    await connection.query(`DELETE FROM ${this.#marks} WHERE table_name = ${this.#tableName}`);
  }

  /** Runs `before` and takes the lock in one round trip. Undefined when this job has written nothing. */
  async lock(connection: Connection, before = ""): Promise<LastBatch | undefined> {
    const [row] = await connection.query<{ id: string | null; fingerprint: string; own: boolean }>(`${before}
      INSERT INTO ${this.#marks} (table_name, sink) VALUES (${this.#tableName}, ${this.#sink}) ON CONFLICT DO NOTHING;
      SELECT batch_id::text AS id, fingerprint, writer = ${this.#writer} AS own FROM ${this.#marks}
      WHERE ${this.#isOwnRow} FOR UPDATE`);
    if (!row?.id) return undefined;
    if (row.own) return { id: row.id, fingerprint: row.fingerprint };
    if (this.#takesOver || !(await this.#hasRows(connection))) return undefined;
    const problem = `the table ${this.#target} has rows that this job did not write, from another of the same name`;
    const wayOut = "Resume that job with its --state; or empty the table; or set takeOver=true to write on top of them";
    throw new MillraceError("FIX_OUTPUT", `${problem}. ${wayOut}`);
  }

  /** The statements that move the mark and commit. Precondition: the lock is held. */
  commit(batch: Batch): string {
    return `UPDATE ${this.#marks}
      SET writer = ${this.#writer}, batch_id = ${batch.id}, fingerprint = '${fingerprintOf(batch)}', written_at = now()
      WHERE ${this.#isOwnRow}; COMMIT`;
  }

  get #isOwnRow(): string {
    return `table_name = ${this.#tableName} AND sink = ${this.#sink}`;
  }

  async #hasRows(connection: Connection): Promise<boolean> {
    return (await connection.query(`SELECT FROM ${this.#target} LIMIT 1`)).length > 0;
  }
}
