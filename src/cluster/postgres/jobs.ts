import type { JobEntry } from "../members/registry.js";
import type { DatabasePool } from "./pool.js";
import { NEW_SHARDS, type NewShard } from "./shards.js";

export interface NewJob extends Pick<JobEntry, "id" | "definition" | "code"> {
  readonly name: string;
  /** They start empty. */
  readonly shards: readonly NewShard[];
}

const CREATE = `
  WITH job AS (
    INSERT INTO millrace_cluster.jobs (id, name, definition, code) VALUES ($1, $2, $3, $4)
    ON CONFLICT DO NOTHING RETURNING id
  ), shards AS (
    INSERT INTO millrace_cluster.shards (job, state, id, name, node, pinned_to)
    SELECT job.id, 'live', shard.* FROM job, json_to_recordset($5) ${NEW_SHARDS}
  )
  TABLE job`;

/** False if the database has a job of that name or id. */
export async function createJob({ query }: DatabasePool, job: NewJob): Promise<boolean> {
  const { id, name, definition, code, shards } = job;
  return (await query(CREATE, [id, name, JSON.stringify(definition), code, JSON.stringify(shards)])).length > 0;
}

/** Each job's id, by its name. */
export async function listJobs({ query }: DatabasePool): Promise<Map<string, string>> {
  const jobs = await query<{ name: string; id: string }>("SELECT name, id FROM millrace_cluster.jobs ORDER BY name");
  return new Map(jobs.map(({ name, id }) => [name, id]));
}

export async function setStandbys({ query }: DatabasePool, job: string, hasStandbys: boolean): Promise<void> {
  await query("UPDATE millrace_cluster.jobs SET has_standbys = $2 WHERE id = $1", [job, hasStandbys]);
}

export async function setPaused({ query }: DatabasePool, job: string, isPaused: boolean): Promise<void> {
  await query("UPDATE millrace_cluster.jobs SET is_paused = $2 WHERE id = $1", [job, isPaused]);
}

export async function setDrained(
  { query }: DatabasePool,
  workers: readonly string[],
  isDrained: boolean,
): Promise<void> {
  await query("UPDATE millrace_cluster.workers SET is_drained = $2 WHERE id = ANY ($1)", [workers, isDrained]);
}

/** Precondition: its shards have been deleted, with their snapshots. */
export async function deleteJob({ query }: DatabasePool, job: string): Promise<void> {
  await query("DELETE FROM millrace_cluster.jobs WHERE id = $1", [job]);
}
