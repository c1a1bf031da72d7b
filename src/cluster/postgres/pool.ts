import type { Pool, PoolClient, PoolConfig } from "pg";
import { loadPeer } from "../../connectors/kit/peer.js";
import { maskUrl, Secrets, secretsInUrl } from "../../connectors/kit/secrets.js";
import { adviceFor, isPassing, reasonOf } from "../../connectors/postgres/failures.js";
import { Outage } from "../outage.js";

// A commit must be as durable as the server can make it, whatever its default. Stronger settings are left alone. And
// the server must notice within seconds that a host has gone, or its sessions keep their slots and locks for hours.
const SESSION_SETUP = `
  SET tcp_keepalives_idle = 2; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 3;
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') IN ('off', 'local')`;

export type Query = <Row>(sql: string, values?: unknown[]) => Promise<Row[]>;

export interface PoolLimits {
  readonly connections: number;
  /** A connection that has not answered by then is taken to be lost. */
  readonly timeoutMs: number;
  /** The server may only be slow, so each timeout doubles the wait for a while, up to this. */
  readonly longestTimeoutMs?: number;
}

/** Connections to the cluster's database. A failure that may pass is an `Outage`, and no failure shows a secret. */
export class DatabasePool {
  /** Fit to show. */
  readonly url: string;
  readonly #pool: Pool;
  readonly #secrets: Secrets;
  readonly #limits: PoolLimits;
  /** Each with the number of timeouts that there had been when it was made. */
  readonly #clients = new Map<PoolClient, number>();
  #timeouts = 0;
  #patience = { timeoutMs: 0, untilMs: 0 };

  private constructor(pool: Pool, url: string, limits: PoolLimits) {
    this.url = maskUrl(url);
    this.#limits = limits;
    this.#pool = pool;
    this.#secrets = new Secrets([...secretsInUrl(url), process.env.PGPASSWORD]);
    // A connection that breaks while idle is replaced by the next statement.
    pool.on("error", () => {});
    pool.on("remove", (client) => this.#clients.delete(client));
  }

  /** Connects only when it is first used. */
  static async open(url: string, limits: PoolLimits): Promise<DatabasePool> {
    const { default: pg } = await loadPeer("pg", "--cluster", () => import("pg"));
    const config: PoolConfig = {
      connectionString: url,
      fallback_application_name: "millrace",
      max: limits.connections,
      connectionTimeoutMillis: limits.timeoutMs,
      keepAlive: true,
      types: {
        getTypeParser: (oid: number) => (oid === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(oid)),
      },
    };
    return new DatabasePool(new pg.Pool(config), url, limits);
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
    const client = await this.#connect();
    const query: Query = (sql, values) => this.#ask(client, sql, values);
    try {
      if (!this.#clients.has(client)) {
        this.#clients.set(
          client.on("error", () => {}),
          this.#timeouts,
        );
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
    for (const client of this.#clients.keys()) client.connection.stream.destroy();
  }

  /** Whatever has silenced one connection may have silenced all that were open, so none of those is used again. */
  async #connect(): Promise<PoolClient> {
    for (;;) {
      const client = await this.#pool.connect().catch(this.#explain);
      if ((this.#clients.get(client) ?? this.#timeouts) === this.#timeouts) return client;
      client.release(true);
      client.connection.stream.destroy();
    }
  }

  async #ask<Row>(client: PoolClient, text: string, values: unknown[] | undefined): Promise<Row[]> {
    const { timeoutMs: usualMs, longestTimeoutMs = usualMs } = this.#limits;
    const timeoutMs = performance.now() < this.#patience.untilMs ? this.#patience.timeoutMs : usualMs;
    const answer = await within(timeoutMs, client.query(text, values)).catch(this.#explain);
    if (answer) return answer.rows;
    const longerMs = Math.max(usualMs, Math.min(2 * timeoutMs, longestTimeoutMs));
    this.#patience = { timeoutMs: longerMs, untilMs: performance.now() + 4 * longerMs };
    this.#timeouts++;
    throw new Outage(`no answer within ${timeoutMs / 1000}s`);
  }

  readonly #explain = (error: unknown): never => {
    const reason = reasonOf(error);
    if (isPassing(error) || reason.includes("timeout")) throw new Outage(this.#secrets.mask(reason));
    throw this.#secrets.error("FIX_USAGE", `the cluster's database ${this.url}`, reason, adviceFor(error));
  };
}

/** Undefined if it takes longer. When it is this process that was held up, the answer that is waiting still counts. */
function within<Answer>(timeoutMs: number, answer: Promise<Answer>): Promise<Answer | undefined> {
  return new Promise((resolve, reject) => {
    const timeout = setTimeout(() => setImmediate(resolve, undefined), timeoutMs);
    answer.then(resolve, reject).finally(() => clearTimeout(timeout));
  });
}
