import { MillraceError } from "../../model/errors.js";
import type { Blobs, CommitLog } from "../commits/commit-log.js";
import type { Registry } from "../members/registry.js";
import { postgresBlobs, postgresLog } from "./commit-log.js";
import { DatabasePool } from "./pool.js";
import { PostgresRegistry } from "./registry.js";

const LOG_CONNECTIONS = 4;
/** Time enough for a large commit over a slow link. */
const LONGEST_TIMEOUT_MS = 60_000;

/** A process's connections to the cluster's database. */
export class ClusterDatabase {
  /** For commits, snapshots and whatever else may take long. */
  readonly pool: DatabasePool;
  readonly log: CommitLog;
  readonly blobs: Blobs;
  readonly #heartbeats: DatabasePool;

  private constructor(pool: DatabasePool, heartbeats: DatabasePool) {
    this.pool = pool;
    this.log = postgresLog(pool);
    this.blobs = postgresBlobs(pool);
    this.#heartbeats = heartbeats;
  }

  /** Connects only when it is first used. */
  static async open(url: string, leaseMs: number): Promise<ClusterDatabase> {
    if (!/^postgres(ql)?:\/\//.test(url)) {
      throw new MillraceError("FIX_USAGE", "--cluster takes a URL such as postgres://user@host:5432/database");
    }
    // A connection that hangs must be replaced before the lease runs out, and cost less than a dead host does.
    const timeoutMs = leaseMs / 2;
    return new ClusterDatabase(
      await DatabasePool.open(url, { connections: LOG_CONNECTIONS, timeoutMs, longestTimeoutMs: LONGEST_TIMEOUT_MS }),
      await DatabasePool.open(url, { connections: 2, timeoutMs }),
    );
  }

  registryOf<Definition>(job: string): Registry<Definition> {
    return new PostgresRegistry(this.#heartbeats, job);
  }

  close(): void {
    this.pool.close();
    this.#heartbeats.close();
  }
}
