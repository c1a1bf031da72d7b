import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { View } from "../../cluster/members/registry.js";
import { Outage, persistUntil } from "../../cluster/outage.js";
import type { ClusterDatabase } from "../../cluster/postgres/database.js";
import { createJob, listJobs, setStandbys } from "../../cluster/postgres/jobs.js";
import { migrate } from "../../cluster/postgres/schema.js";
import { pin } from "../../cluster/postgres/shards.js";
import { MillraceError } from "../../model/errors.js";
import { systemClock } from "../system-clock.js";
import { manifestFor, type Undertaking } from "../undertaking.js";
import { ClusterJob } from "./cluster-job.js";
import type { ClusterOptions } from "./cluster-options.js";
import { codeOf, type JobDefinition, newShardsOf, pinnedShards } from "./definition.js";

export interface Enrolment {
  readonly job: ClusterJob;
  /** From before the worker has joined. */
  readonly view: View<JobDefinition>;
  /** The worker's own. */
  readonly code: string;
}

/** Finds the pipeline's job by its name, or makes it. It waits for a database that is away, until `signal` aborts. */
export async function enrol(
  database: ClusterDatabase,
  undertaking: Undertaking,
  { snapshots, standby }: ClusterOptions,
  { signal, warn }: { readonly signal: AbortSignal; warn(message: string): void },
): Promise<Enrolment> {
  const { pool } = database;
  const { topology, workers } = undertaking;
  const { name } = topology;
  const manifest = manifestFor(undertaking, randomUUID());
  const code = codeOf(manifest);
  const shards = newShardsOf(manifest, pinnedShards(manifest, topology), hostname());
  let hasWarned = false;

  const attempt = async (): Promise<Enrolment> => {
    await migrate(pool);
    await createJob(pool, { id: manifest.jobId, name, definition: { manifest, snapshots }, code, shards });
    const job = await ClusterJob.open(database, (await listJobs(pool)).get(name) ?? manifest.jobId, warn);
    const view = await job.view();
    const stored = view.job.definition;
    if (view.shards.every(({ isDraft }) => isDraft)) {
      const wayOut = 'Wait for it, or run "millrace cluster remove" and begin again';
      throw new MillraceError(
        "STOP_OTHER_RUN",
        `a restore or removal of the job "${name}" has not finished. ${wayOut}`,
      );
    }
    if (view.job.code === code) await pin(pool, job.id, pinnedShards(stored.manifest, topology), hostname());
    await setStandbys(pool, job.id, standby);
    if (snapshots !== stored.snapshots) {
      warn(`the job keeps its snapshots in ${stored.snapshots ?? "the database"}; --snapshots applies to a new job`);
    }
    if (workers !== undefined && workers !== stored.manifest.workers) {
      warn(`the job keeps its shards, since --workers applies to a new job; "millrace scale ${workers}" changes them`);
    }
    return { job, view, code };
  };
  const tell = (error: unknown): never => {
    if (error instanceof Outage && !hasWarned)
      warn(`waiting for the cluster's database ${pool.url} (${error.message})`);
    hasWarned = true;
    throw error;
  };
  return persistUntil(signal, systemClock)(() => attempt().catch(tell));
}
