import { decodeValue } from "../../state/codec/decoder.js";
import { encodeValue } from "../../state/codec/encoder.js";
import type { Lease } from "../commits/commit-log.js";
import type { Heartbeat, JobEntry, Registry, ShardEntry, View, Wish, WorkerEntry } from "../members/registry.js";
import type { DatabasePool, Query } from "./pool.js";

export const isLive = (worker: string): string =>
  `EXISTS (SELECT FROM millrace_cluster.workers WHERE id = ${worker} AND expires_at > clock_timestamp())`;
const LEADS = "EXISTS (SELECT FROM millrace_cluster.jobs WHERE id = $1 AND leader = $2)";

const BEAT = `
  WITH forerunners AS (DELETE FROM millrace_cluster.workers WHERE $6 AND job = $1 AND disk = $3 AND id <> $2)
  INSERT INTO millrace_cluster.workers (job, id, disk, expires_at, heartbeat)
  SELECT id, $2, $3, clock_timestamp() + $4 * interval '1 ms', $5 FROM millrace_cluster.jobs WHERE id = $1
  ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, heartbeat = excluded.heartbeat`;

const VIEW = `
  SELECT json_strip_nulls(json_build_object(
      'id', id, 'revision', revision, 'code', code, 'hasStandbys', has_standbys, 'isPaused', is_paused, 'leader', leader
    )) AS job,
    CASE WHEN revision <> $2 THEN definition END AS definition,
    (SELECT json_strip_nulls(json_agg(json_build_object(
      'heartbeat', encode(heartbeat, 'base64'), 'outcome', encode(outcome, 'base64'),
      'isLive', expires_at > clock_timestamp(), 'isDrained', is_drained
    ) ORDER BY id)) FROM millrace_cluster.workers WHERE job = $1) AS workers,
    (SELECT json_strip_nulls(json_agg(json_build_object(
      'id', id, 'name', name, 'node', node, 'pinnedTo', pinned_to, 'wanted', wanted, 'standby', standby,
      'owner', owner, 'epoch', epoch, 'sequence', sequence, 'trimmedTo', trimmed_to,
      'isDraft', state = 'draft', 'heldBy', held_by, 'hasHandover', handover IS NOT NULL
    ) ORDER BY name COLLATE "C", id)) FROM millrace_cluster.shards WHERE job = $1 AND state <> 'retired') AS shards
  FROM millrace_cluster.jobs WHERE id = $1`;

const LEAD = `
  UPDATE millrace_cluster.jobs SET leader = $2 WHERE id = $1 AND NOT ${isLive("jobs.leader")}`;

// A row that is locked is left for the next round, so that no commit can hold the leader up.
const PLACE = `
  WITH long_dead AS (
    DELETE FROM millrace_cluster.workers WHERE job = $1 AND expires_at < clock_timestamp() - interval '10 minutes'
  ), free AS (
    SELECT id, wish.wanted, wish.standby
    FROM millrace_cluster.shards JOIN json_to_recordset($3) wish (id uuid, wanted uuid, standby uuid) USING (id)
    WHERE job = $1 AND ${LEADS} FOR NO KEY UPDATE OF shards SKIP LOCKED
  )
  UPDATE millrace_cluster.shards SET wanted = free.wanted, standby = free.standby FROM free WHERE shards.id = free.id`;

const TAKE = `
  UPDATE millrace_cluster.shards SET owner = $1, epoch = epoch + 1
  WHERE id = $2 AND epoch = $3 AND wanted = $1 AND state = 'live'
    AND (owner = $1 OR NOT ${isLive("shards.owner")}) RETURNING epoch`;

// An owner that was cut off in the middle of sending a commit holds the shard's row until its session ends.
const END_STALLED_SESSIONS = `
  SELECT pg_terminate_backend(pid) FROM pg_stat_activity
  WHERE usename = current_user AND wait_event = 'ClientRead' AND query_start < clock_timestamp() - interval '1 s'
    AND backend_xid IN (SELECT xmax FROM millrace_cluster.shards WHERE job = $1 AND NOT ${isLive("shards.owner")})`;

interface ViewRow<Definition> {
  readonly job: Omit<JobEntry, "definition">;
  readonly definition: Definition | null;
  readonly workers: readonly WorkerRow[] | null;
  readonly shards: readonly ShardEntry[] | null;
}

interface WorkerRow extends Pick<WorkerEntry, "isLive" | "isDrained"> {
  readonly heartbeat: string;
  readonly outcome?: string;
}

/** One job's rows. Give it a pool of its own, so that no commit keeps a heartbeat waiting. */
export class PostgresRegistry<Definition> implements Registry<Definition> {
  readonly #query: Query;
  readonly #job: string;
  #known: Pick<JobEntry<Definition>, "revision" | "definition"> | undefined;

  constructor({ query }: DatabasePool, job: string) {
    this.#query = query;
    this.#job = job;
  }

  async beat(heartbeat: Heartbeat, leaseMs: number, isFirst: boolean): Promise<void> {
    await this.#query(BEAT, [this.#job, heartbeat.id, heartbeat.disk, leaseMs, encodeValue(heartbeat), isFirst]);
  }

  async view(): Promise<View<Definition> | undefined> {
    const known = this.#known;
    const [row] = await this.#query<ViewRow<Definition>>(VIEW, [this.#job, known?.revision ?? 0]);
    if (!row) return undefined;
    const job = { ...row.job, definition: row.definition ?? known!.definition };
    this.#known = job;
    return { job, workers: (row.workers ?? []).map(workerFrom), shards: row.shards ?? [] };
  }

  async lead(worker: string): Promise<void> {
    await this.#query(LEAD, [this.#job, worker]);
  }

  async place(leader: string, wishes: readonly Wish[]): Promise<void> {
    await this.#query(END_STALLED_SESSIONS, [this.#job]);
    await this.#query(PLACE, [this.#job, leader, JSON.stringify(wishes)]);
  }

  async end(leader: string, outcome: readonly unknown[]): Promise<void> {
    const sql = `UPDATE millrace_cluster.workers SET outcome = $3 WHERE job = $1 AND ${LEADS}`;
    await this.#query(sql, [this.#job, leader, encodeValue(outcome)]);
  }

  async pause(): Promise<void> {
    await this.#query("UPDATE millrace_cluster.jobs SET is_paused = true WHERE id = $1", [this.#job]);
  }

  async take(worker: string, { id, epoch }: Pick<ShardEntry, "id" | "epoch">): Promise<Lease | undefined> {
    await this.#query(END_STALLED_SESSIONS, [this.#job]);
    const [taken] = await this.#query<{ epoch: number }>(TAKE, [worker, id, epoch]);
    return taken && { shard: id, epoch: taken.epoch };
  }

  async release({ shard, epoch }: Lease): Promise<boolean> {
    const sql = "UPDATE millrace_cluster.shards SET owner = NULL WHERE id = $1 AND epoch = $2 RETURNING id";
    return (await this.#query(sql, [shard, epoch])).length > 0;
  }

  async leave(worker: string): Promise<void> {
    await this.#query("DELETE FROM millrace_cluster.workers WHERE id = $1", [worker]);
  }
}

function workerFrom({ heartbeat, outcome, ...standing }: WorkerRow): WorkerEntry {
  const decoded = <T>(text: string): T => decodeValue(Buffer.from(text, "base64")) as T;
  return { ...decoded<Heartbeat>(heartbeat), ...standing, outcome: outcome ? decoded<unknown[]>(outcome) : undefined };
}
