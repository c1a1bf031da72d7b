import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { View } from "../../cluster/members/registry.js";
import { Outage, persistUntil } from "../../cluster/outage.js";
import type { ClusterDatabase } from "../../cluster/postgres/database.js";
import { createJob, findJobId, setStandbys } from "../../cluster/postgres/jobs.js";
import { migrate } from "../../cluster/postgres/schema.js";
import { MillraceError } from "../../model/errors.js";
import { systemClock } from "../system-clock.js";
import { manifestFor, type Undertaking } from "../undertaking.js";
import type { ClusterOptions } from "./cluster-options.js";
import { codeOf, type JobDefinition, newShardsOf, pinsOf } from "./definition.js";

/** Finds the pipeline's job by its name, or makes it. It waits for a database that is away, until `signal` aborts. */
export async function enrol(
  database: ClusterDatabase,
  undertaking: Undertaking,
  { snapshots, standby }: ClusterOptions,
  { signal, warn }: { readonly signal: AbortSignal; warn(message: string): void },
): Promise<View<JobDefinition>> {
  const { pool } = database;
  const { topology, isolate } = undertaking;
  const manifest = manifestFor(undertaking, randomUUID());
  const definition = { manifest, pins: pinsOf(topology, hostname()), snapshots };
  const fresh = { id: manifest.jobId, name: topology.name, definition, code: codeOf(topology, isolate) };
  let hasWarned = false;

  const attempt = async (): Promise<View<JobDefinition>> => {
    await migrate(pool);
    await createJob(pool, { ...fresh, shards: newShardsOf(definition) });
    const id = await findJobId(pool, topology.name);
    const view = id === undefined ? undefined : await database.registryOf<JobDefinition>(id).view();
    if (!view) throw new MillraceError("STOP_OTHER_RUN", `the job "${topology.name}" is being removed; try again`);
    await setStandbys(pool, view.job.id, standby);
    return view;
  };
  const tell = (error: unknown): never => {
    if (error instanceof Outage && !hasWarned)
      warn(`waiting for the cluster's database ${pool.url} (${error.message})`);
    hasWarned = true;
    throw error;
  };
  return persistUntil(signal, systemClock)(() => attempt().catch(tell));
}
