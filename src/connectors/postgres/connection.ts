import type { Client, QueryResult } from "pg";
import { loadPeer } from "../kit/peer.js";

const CONNECT_TIMEOUT_MS = 10_000;
const KEEP_ALIVE_MS = 10_000;

export type Pg = typeof import("pg").default;
export type Row = Record<string, unknown>;

/** The part of the client's wire connection that it gives a query for `COPY`, as it does to pg-copy-streams. */
interface CopyWire {
  sendCopyFromChunk(chunk: Uint8Array): void;
  endCopyFrom(): void;
}

export async function loadPg(): Promise<Pg> {
  return (await loadPeer("pg", "The PostgreSQL sink", () => import("pg"))).default;
}

/** One session with the server. Once it has failed, make another. */
export class Connection {
  readonly #pg: Pg;
  readonly #client: Client;

  constructor(pg: Pg, url: string, timeoutMs: number) {
    this.#pg = pg;
    this.#client = new pg.Client({
      connectionString: url,
      fallback_application_name: "millrace",
      connectionTimeoutMillis: Math.min(CONNECT_TIMEOUT_MS, timeoutMs),
      query_timeout: timeoutMs,
      keepAlive: true,
      keepAliveInitialDelayMillis: KEEP_ALIVE_MS,
    });
    // A connection that breaks between statements fails the next one.
    this.#client.on("error", () => {});
  }

  async open(): Promise<void> {
    await this.#client.connect();
  }

  /** Without `values`, `sql` may be several statements, and the rows are those of the last. */
  async query<R = Row>(sql: string, values?: unknown[]): Promise<R[]> {
    return lastRows(await this.#client.query(sql, values));
  }

  /** Runs statements of which one is `COPY … FROM STDIN`, and gives that one `chunks`. */
  copy<R = Row>(sql: string, chunks: readonly Uint8Array[]): Promise<R[]> {
    return new Promise((resolve, reject) => {
      const query = new this.#pg.Query(sql, (error, results) => (error ? reject(error) : resolve(lastRows(results))));
      const handleCopyInResponse = (wire: CopyWire): void => {
        for (const chunk of chunks) wire.sendCopyFromChunk(chunk);
        wire.endCopyFrom();
      };
      this.#client.query(Object.assign(query, { handleCopyInResponse }));
    });
  }

  /** Does not wait for the server, which may be gone. It rolls back whatever was not committed. */
  close(): void {
    this.#client.end().catch(() => {});
    this.#client.connection.stream.destroy();
  }
}

function lastRows<R>(results: QueryResult | QueryResult[]): R[] {
  return (Array.isArray(results) ? results.at(-1)! : results).rows;
}
