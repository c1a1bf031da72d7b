import type { JobEntry, ShardEntry } from "../members/registry.js";
import type { DatabasePool } from "./pool.js";

export type NewShard = Pick<ShardEntry, "id" | "name" | "node" | "pinnedTo">;

export interface NewJob extends Pick<JobEntry, "id" | "definition" | "code"> {
  readonly name: string;
  readonly shards: readonly NewShard[];
}

const CREATE = `
  WITH job AS (
    INSERT INTO millrace_cluster.jobs (id, name, definition, code) VALUES ($1, $2, $3, $4)
    ON CONFLICT DO NOTHING RETURNING id
  )
  INSERT INTO millrace_cluster.shards (job, id, name, node, pinned_to)
  SELECT job.id, shard.* FROM job, json_to_recordset($5) shard (id uuid, name text, node text, "pinnedTo" text)`;

/** Does nothing if the database has a job of that name. */
export async function createJob(
  { query }: DatabasePool,
  { id, name, definition, code, shards }: NewJob,
): Promise<void> {
  await query(CREATE, [id, name, JSON.stringify(definition), code, JSON.stringify(shards)]);
}

export async function findJobId({ query }: DatabasePool, name: string): Promise<string | undefined> {
  const [job] = await query<{ id: string }>("SELECT id FROM millrace_cluster.jobs WHERE name = $1", [name]);
  return job?.id;
}

export async function setStandbys({ query }: DatabasePool, job: string, hasStandbys: boolean): Promise<void> {
  await query("UPDATE millrace_cluster.jobs SET has_standbys = $2 WHERE id = $1", [job, hasStandbys]);
}
