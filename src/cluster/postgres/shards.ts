import type { JobEntry, ShardEntry } from "../members/registry.js";
import type { DatabasePool } from "./pool.js";
import { isLive } from "./registry.js";

// A shard is a draft while it is filled, then live, and then retired until its log and snapshots have been deleted.

export type NewShard = Pick<ShardEntry, "id" | "name" | "node" | "pinnedTo">;

/** The next revision of a job: a move, an upgrade or a restore. */
export interface Succession extends Pick<JobEntry, "definition" | "code"> {
  /** The job as the drafts were made from it. */
  readonly job: Pick<JobEntry, "id" | "revision">;
  readonly drafts: readonly string[];
  /** The shards that they replace, each with the last commit that they hold of it. */
  readonly replaced: readonly Pick<ShardEntry, "id" | "sequence">[];
  /** By the id of a shard that stays. */
  readonly handovers?: ReadonlyMap<string, Uint8Array>;
}

export const NEW_SHARDS = 'shard (id uuid, name text, node text, "pinnedTo" text)';

const ADD_DRAFTS = `
  INSERT INTO millrace_cluster.shards (job, held_by, state, id, name, node, pinned_to)
  SELECT $1, $2, 'draft', shard.* FROM json_to_recordset($3) ${NEW_SHARDS} ON CONFLICT DO NOTHING`;

const REVISE = `
  UPDATE millrace_cluster.jobs SET revision = revision + 1, definition = $3, code = $4
  WHERE id = $1 AND revision = $2 RETURNING id`;

// Raising the epoch fences an owner that is still there.
const RETIRE = "UPDATE millrace_cluster.shards SET state = 'retired', epoch = epoch + 1";

const RETIRE_REPLACED = `${RETIRE} FROM json_to_recordset($1) replaced (id uuid, sequence bigint)
  WHERE shards.id = replaced.id AND shards.sequence = replaced.sequence AND state = 'live' RETURNING shards.id`;

const PROMOTE = `
  UPDATE millrace_cluster.shards SET state = 'live', held_by = NULL WHERE id = ANY ($1) AND state = 'draft' RETURNING id`;

const PIN = `
  UPDATE millrace_cluster.shards
  SET pinned_to = coalesce((SELECT min(pinned_to) FROM millrace_cluster.shards WHERE job = $1), $3)
  WHERE job = $1 AND name = ANY ($2) AND pinned_to IS NULL`;

class Overtaken extends Error {}

/** Drafts that a worker holds are deleted if it dies. */
export async function addDrafts(
  { query }: DatabasePool,
  job: string,
  holder: string,
  shards: readonly NewShard[],
): Promise<void> {
  await query(ADD_DRAFTS, [job, holder, JSON.stringify(shards)]);
}

/** Has a shard's owner stop, and keeps anyone from running it while `holder` lives. */
export async function hold({ query }: DatabasePool, shard: string, holder: string): Promise<void> {
  await query("UPDATE millrace_cluster.shards SET held_by = $2 WHERE id = $1", [shard, holder]);
}

/** Gives up a worker's drafts, and lets the shards that it has halted run again. */
export async function letGo({ query }: DatabasePool, holder: string): Promise<void> {
  await query(`${RETIRE} WHERE held_by = $1 AND state = 'draft'`, [holder]);
  await query("UPDATE millrace_cluster.shards SET held_by = NULL WHERE held_by = $1", [holder]);
}

/** Puts drafts in the place of shards, all or nothing. False if the job or one of those has changed since. */
export async function succeed(pool: DatabasePool, succession: Succession): Promise<boolean> {
  const { job, definition, code, drafts, replaced, handovers = [] } = succession;
  try {
    await pool.transaction(async (query) => {
      const change = async (count: number, sql: string, values: unknown[]): Promise<void> => {
        if ((await query(sql, values)).length !== count) throw new Overtaken();
      };
      await change(1, REVISE, [job.id, job.revision, JSON.stringify(definition), code]);
      await change(replaced.length, RETIRE_REPLACED, [JSON.stringify(replaced)]);
      await change(drafts.length, PROMOTE, [drafts]);
      for (const shardAndHandover of handovers) {
        await query("UPDATE millrace_cluster.shards SET handover = $2 WHERE id = $1", shardAndHandover);
      }
    });
    return true;
  } catch (error) {
    if (!(error instanceof Overtaken)) throw error;
    // Perhaps by this very succession, whose reply was lost.
    const promoted = await pool.query("SELECT FROM millrace_cluster.shards WHERE id = $1 AND state = 'live'", [
      drafts[0],
    ]);
    return promoted.length > 0;
  }
}

export async function handoverOf({ query }: DatabasePool, shard: string): Promise<Uint8Array | undefined> {
  const sql = "SELECT handover FROM millrace_cluster.shards WHERE id = $1";
  return (await query<{ handover: Uint8Array | null }>(sql, [shard]))[0]?.handover ?? undefined;
}

export async function forgetHandover({ query }: DatabasePool, shard: string, adopted: Uint8Array): Promise<void> {
  await query("UPDATE millrace_cluster.shards SET handover = NULL WHERE id = $1 AND handover = $2", [shard, adopted]);
}

/** Ties shards to the host that the job's other pinned shards have, or else to this one. */
export async function pin({ query }: DatabasePool, job: string, names: readonly string[], host: string): Promise<void> {
  await query(PIN, [job, names, host]);
}

/** The ids of the shards that are of no more use, among them the drafts of workers that have died. */
export async function retiredShards({ query }: DatabasePool, job: string): Promise<string[]> {
  await query(`${RETIRE} WHERE job = $1 AND state = 'draft' AND NOT ${isLive("shards.held_by")}`, [job]);
  const sql = "SELECT id FROM millrace_cluster.shards WHERE job = $1 AND state = 'retired'";
  return (await query<{ id: string }>(sql, [job])).map(({ id }) => id);
}

export async function retireAll({ query }: DatabasePool, job: string): Promise<void> {
  await query(`${RETIRE} WHERE job = $1`, [job]);
}

/** With its log. */
export async function deleteShard({ query }: DatabasePool, shard: string): Promise<void> {
  await query("DELETE FROM millrace_cluster.shards WHERE id = $1", [shard]);
}
