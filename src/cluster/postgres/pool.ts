import type { Pool, PoolClient, PoolConfig } from "pg";
import { loadPeer } from "../../connectors/kit/peer.js";
import { maskUrl, Secrets, secretsInUrl } from "../../connectors/kit/secrets.js";
import { adviceFor, isPassing, reasonOf } from "../../connectors/postgres/failures.js";
import { Outage } from "../outage.js";

/** A commit must be as durable as the server can make it, whatever its default. Stronger settings are left alone. */
const SESSION_SETUP = `SELECT set_config('synchronous_commit', 'on', false)
  WHERE current_setting('synchronous_commit') IN ('off', 'local')`;

export type Query = <Row>(sql: string, values?: unknown[]) => Promise<Row[]>;

export interface PoolLimits {
  readonly connections: number;
  /** A connection that has not answered by then is taken to be lost. */
  readonly timeoutMs: number;
}

/** Connections to the cluster's database. A failure that may pass is an `Outage`, and no failure shows a secret. */
export class DatabasePool {
  /** Fit to show. */
  readonly url: string;
  readonly #pool: Pool;
  readonly #secrets: Secrets;
  readonly #clients = new Set<PoolClient>();

  private constructor(pool: Pool, url: string) {
    this.url = maskUrl(url);
    this.#pool = pool;
    this.#secrets = new Secrets([...secretsInUrl(url), process.env.PGPASSWORD]);
    // A connection that breaks while idle is replaced by the next statement.
    pool.on("error", () => {});
    pool.on("remove", (client) => this.#clients.delete(client));
  }

  /** Connects only when it is first used. */
  static async open(url: string, { connections, timeoutMs }: PoolLimits): Promise<DatabasePool> {
    const { default: pg } = await loadPeer("pg", "--cluster", () => import("pg"));
    const config: PoolConfig = {
      connectionString: url,
      fallback_application_name: "millrace",
      max: connections,
      connectionTimeoutMillis: timeoutMs,
      query_timeout: timeoutMs,
      keepAlive: true,
      types: {
        getTypeParser: (oid: number) => (oid === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(oid)),
      },
    };
    return new DatabasePool(new pg.Pool(config), url);
  }

  readonly query: Query = (sql, values) => this.session((query) => query(sql, values));

  /** For what is done rarely. Ordinary work is single statements, so that a client which stalls holds no lock. */
  transaction<T>(work: (query: Query) => Promise<T>): Promise<T> {
    return this.session(async (query) => {
      await query("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'");
      const result = await work(query);
      await query("COMMIT");
      return result;
    });
  }

  /** Runs statements on one connection, which is closed if anything fails. */
  async session<T>(work: (query: Query) => Promise<T>): Promise<T> {
    const client = await this.#pool.connect().catch(this.#explain);
    const query: Query = (sql, values) => client.query(sql, values).then(({ rows }) => rows, this.#explain);
    try {
      if (!this.#clients.has(client)) {
        this.#clients.add(client.on("error", () => {}));
        await query(SESSION_SETUP);
      }
      const result = await work(query);
      client.release();
      return result;
    } catch (error) {
      client.release(true);
      throw error;
    }
  }

  /** Does not wait for the server, which may be gone. */
  close(): void {
    this.#pool.end().catch(() => {});
    for (const client of this.#clients) client.connection.stream.destroy();
  }

  readonly #explain = (error: unknown): never => {
    const reason = reasonOf(error);
    if (isPassing(error) || reason.includes("timeout")) throw new Outage(this.#secrets.mask(reason));
    throw this.#secrets.error("FIX_USAGE", `the cluster's database ${this.url}`, reason, adviceFor(error));
  };
}
