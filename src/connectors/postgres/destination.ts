import { MillraceError } from "../../model/errors.js";
import { maskUrl, Secrets, secretsInUrl } from "../kit/secrets.js";
import type { Batch, Destination, DestinationContext, Refusal } from "../kit/sink-destination.js";
import { Connection, loadPg, type Pg } from "./connection.js";
import { linesIn, readLine } from "./copy-lines.js";
import { adviceFor, isPassing, isRefusal, reasonOf } from "./failures.js";
import { fingerprintOf, Mark } from "./mark.js";
import type { CheckedOptions } from "./options.js";
import type { RowWriter } from "./row-writer.js";
import { sift } from "./sift.js";
import { quoted } from "./sql.js";
import { createTable, findTable, rowWriter } from "./table.js";

/** How long a writer that has frozen between two statements keeps its successor waiting. */
const MOST_IDLE_MS = 30_000;
/** Held while tables are made, since two sinks that start together would both find `millrace_sinks` missing. */
const SETUP_LOCK = "pg_advisory_xact_lock(hashtext('millrace_sinks'))";

export async function openDestination(options: CheckedOptions, context: DestinationContext): Promise<Destination> {
  return new PostgresDestination(await loadPg(), options, context);
}

interface Session {
  readonly connection: Connection;
  readonly target: string;
  readonly mark: Mark;
  readonly lastId: string | undefined;
  writer: RowWriter;
}

/** Each batch is one transaction: lock the mark, check it, write the rows, move the mark. */
class PostgresDestination implements Destination {
  readonly #pg: Pg;
  readonly #options: CheckedOptions;
  readonly #context: DestinationContext;
  readonly #secrets: Secrets;
  readonly #begin: string;
  #connection: Connection | undefined;
  #session: Session | undefined;

  constructor(pg: Pg, options: CheckedOptions, context: DestinationContext) {
    this.#pg = pg;
    this.#options = options;
    this.#context = context;
    this.#secrets = new Secrets([...secretsInUrl(options.url), process.env.PGPASSWORD]);
    // All are local, so that nothing is left in a session that a pooler hands on. A batch is forgotten once COMMIT
    // returns, so that must mean that it is on disk.
    this.#begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
      SET LOCAL statement_timeout = ${Math.ceil(options.timeoutMs)};
      SET LOCAL idle_in_transaction_session_timeout = ${Math.ceil(Math.min(MOST_IDLE_MS, options.timeoutMs))};
      SET LOCAL tcp_keepalives_idle = 15; SET LOCAL tcp_keepalives_interval = 5; SET LOCAL tcp_keepalives_count = 3;
      SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
      SET CONSTRAINTS ALL IMMEDIATE;`;
  }

  connect(): Promise<void> {
    return this.#explaining(async () => {
      this.close();
      const connection = new Connection(this.#pg, this.#options.url, this.#options.timeoutMs);
      this.#connection = connection;
      await connection.open();
      this.#session = await this.#setUp(connection);
    });
  }

  lastBatchId(): string | undefined {
    return this.#session!.lastId;
  }

  commit(batch: Batch): Promise<void> {
    return this.#explaining(async () => {
      if (batch.refused.size > 0 || !(await this.#commitWhole(batch))) await this.#commitSifted(batch);
    });
  }

  close(): void {
    this.#connection?.close();
    this.#connection = undefined;
  }

  async #setUp(connection: Connection): Promise<Session> {
    const { table } = this.#options;
    await connection.query(`${this.#begin} SELECT ${SETUP_LOCK}`);
    const whereabouts = await findTable(connection, table);
    const { target, exists } = whereabouts;
    if (!exists && !table.create) {
      const problem = `there is no table ${target} at ${maskUrl(this.#options.url)}`;
      throw new MillraceError("FIX_OUTPUT", `${problem}; create it, or give the sink \`create: true\``);
    }
    const mark = new Mark(whereabouts, table, this.#context);
    await mark.makeRoom(connection);
    if (!exists) {
      await createTable(connection, table, target);
      await mark.forgetAll(connection);
    }
    await connection.query("COMMIT");

    const writer = await rowWriter(connection, table, target);
    const last = await mark.lock(connection, this.#begin + writer.preamble);
    // Writing no rows finds what would fail any: a missing privilege, or a key with no unique constraint.
    await writer.write(connection, []);
    await connection.query("ROLLBACK");
    return { connection, target, mark, lastId: last?.id, writer };
  }

  /** False when the table refuses some row. */
  async #commitWhole(batch: Batch): Promise<boolean> {
    const { connection, mark, writer } = this.#session!;
    if (!(await this.#beginUnlessCommitted(batch))) return true;
    try {
      await writer.write(connection, batch.content.runs, mark.commit(batch));
      return true;
    } catch (error) {
      if (!isRefusal(error)) throw error;
      await connection.query("ROLLBACK");
      return false;
    }
  }

  async #commitSifted(batch: Batch): Promise<void> {
    const session = this.#session!;
    const { connection, target, mark } = session;
    const { table } = this.#options;
    // A column may have been widened for this very row.
    session.writer = await rowWriter(connection, table, target);
    if (!(await this.#beginUnlessCommitted(batch))) return;
    const lines = linesIn(batch.content.runs).filter(({ index }) => !batch.refused.has(index));
    const refusals: Refusal[] = [];
    for await (const { index, bytes, reason } of sift(connection, session.writer, lines)) {
      refusals.push({ index, value: readLine(bytes, table), error: `${target} refuses the row: ${reason}` });
      // With no stream for dead letters, the first one stops the job, and there is no need to find the others.
      if (batch.refused.size === 0) await batch.refuse(refusals.splice(0));
    }
    await batch.refuse(refusals);
    await connection.query(mark.commit(batch));
  }

  /** An earlier owner of the sink may have committed the batch, even since this one connected. */
  async #beginUnlessCommitted(batch: Batch): Promise<boolean> {
    const { connection, target, mark, writer } = this.#session!;
    const last = await mark.lock(connection, this.#begin + writer.preamble);
    if (!batch.isCommitted(last?.id)) return true;
    if (Number(last?.id) === batch.id && last?.fingerprint !== fingerprintOf(batch)) {
      const problem = `${target} has another batch ${batch.id} than this run's, so a copy of this job's state writes it too`;
      throw new MillraceError("STOP_OTHER_RUN", `${problem}; go on with that copy, and not with this one`);
    }
    await connection.query("ROLLBACK");
    return false;
  }

  /** Gives up the connection at any failure, and with it the lock. Only a `MillraceError` is final. */
  async #explaining(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.close();
      if (MillraceError.is(error) || !(error instanceof Error)) throw error;
      const { url, table } = this.#options;
      const what = `table ${quoted(table.name)} at ${maskUrl(url)}`;
      if (isPassing(error)) throw new Error(`${what}: ${this.#secrets.mask(reasonOf(error))}`);
      throw this.#secrets.error("FIX_OUTPUT", `cannot write to ${what}`, reasonOf(error), adviceFor(error));
    }
  }
}
