import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { View } from "../../cluster/members/registry.js";
import { Outage, persistUntil } from "../../cluster/outage.js";
import type { ClusterDatabase } from "../../cluster/postgres/database.js";
import { createJob, listJobs, type NewJob, setStandbys } from "../../cluster/postgres/jobs.js";
import { migrate } from "../../cluster/postgres/schema.js";
import { pin } from "../../cluster/postgres/shards.js";
import { MillraceError } from "../../model/errors.js";
import { systemClock } from "../system-clock.js";
import { manifestFor, type Undertaking } from "../undertaking.js";
import { ClusterJob } from "./cluster-job.js";
import type { ClusterOptions } from "./cluster-options.js";
import { codeOf, type JobDefinition, LOGS_CODE, newShardsOf, pinnedShards } from "./definition.js";
import { trySnapshotPlace } from "./snapshot-place.js";

export interface Enrolment {
  readonly job: ClusterJob;
  /** From before the worker has joined. */
  readonly view: View<JobDefinition>;
  /** The worker's own. */
  readonly code: string;
}

interface Patience {
  /** Ends the wait for a database that is away. */
  readonly signal: AbortSignal;
  warn(message: string): void;
}

/** Finds the pipeline's job by its name, or makes it. */
export async function enrol(
  database: ClusterDatabase,
  undertaking: Undertaking,
  cluster: ClusterOptions,
  patience: Patience,
): Promise<Enrolment> {
  const { topology, workers } = undertaking;
  const { name } = topology;
  const manifest = manifestFor(undertaking, randomUUID());
  const code = codeOf(manifest);
  const shards = newShardsOf(manifest, pinnedShards(manifest, topology), hostname());
  const fresh = { id: manifest.jobId, name, code, shards, definition: { manifest, snapshots: cluster.snapshots } };
  const { job, view } = await findOrCreateJob(database, fresh, cluster, patience);
  if (view.job.code === LOGS_CODE) {
    throw new MillraceError("USE_OTHER_STATE", `the cluster's job "${name}" is a set of logs; rename the pipeline`);
  }
  const stored = view.job.definition.manifest;
  if (view.job.code === code) {
    // A restore cannot tell from a backup which stages use files.
    const pinned = pinnedShards(stored, topology);
    await job.original(patience.signal).persist(() => pin(job.pool, job.id, pinned, hostname()));
  }
  if (workers !== undefined && workers !== stored.workers) {
    patience.warn(
      `--workers applies to a new job, so this one keeps its shards; "millrace scale ${workers}" changes them`,
    );
  }
  return { job, view, code };
}

export function findOrCreateJob(
  database: ClusterDatabase,
  fresh: NewJob,
  { snapshots, standby }: ClusterOptions,
  { signal, warn }: Patience,
): Promise<Omit<Enrolment, "code">> {
  const { pool } = database;
  const attempt = async (): Promise<Omit<Enrolment, "code">> => {
    await migrate(pool);
    const isNew = !(await listJobs(pool)).has(fresh.name);
    if (isNew && snapshots !== undefined) await trySnapshotPlace(snapshots, { warn, signal });
    await createJob(pool, fresh);
    const id = (await listJobs(pool)).get(fresh.name) ?? fresh.id;
    const job = await ClusterJob.open(database, id, { warn, patienceMs: Number.POSITIVE_INFINITY });
    const view = await job.view();
    if (view.shards.every(({ isDraft }) => isDraft)) {
      const problem = `a restore or removal of the job "${fresh.name}" has not finished`;
      throw new MillraceError(
        "STOP_OTHER_RUN",
        `${problem}. Wait for it, or run "millrace cluster remove" and begin again`,
      );
    }
    await setStandbys(pool, job.id, standby);
    const kept = view.job.definition.snapshots;
    if (snapshots !== kept)
      warn(`--snapshots applies to a new job, and this one keeps them in ${kept ?? "the database"}`);
    return { job, view };
  };
  let hasWarned = false;
  const tell = (error: unknown): never => {
    if (error instanceof Outage && !hasWarned)
      warn(`waiting for the cluster's database ${pool.url} (${error.message})`);
    hasWarned = true;
    throw error;
  };
  return persistUntil(signal, systemClock)(() => attempt().catch(tell));
}
