import { setTimeout as sleep } from "node:timers/promises";
import { canRun, liveWorker, type ShardEntry, type View, type WorkerEntry } from "../cluster/members/registry.js";
import { setDrained, setPaused } from "../cluster/postgres/jobs.js";
import { MillraceError } from "../model/errors.js";
import { Cluster } from "../runtime/cluster/administer.js";
import type { ClusterJob } from "../runtime/cluster/cluster-job.js";
import { clusterTables, summariseJob } from "./cluster-tables.js";
import { usageError } from "./exit.js";
import { logger } from "./logger.js";
import { print } from "./print.js";

const POLL_MS = 100;

export interface ClusterCommandFlags {
  readonly cluster: string;
  readonly job?: string;
  readonly json?: boolean;
}

export function showStatus({ cluster: url, job, json }: ClusterCommandFlags): Promise<void> {
  return Cluster.use(url, async (cluster) => {
    const jobs = [];
    for (const name of job === undefined ? await cluster.names() : [job]) {
      jobs.push(summariseJob(name, await (await cluster.job(name)).view()));
    }
    await print(`${json ? JSON.stringify({ jobs }) : clusterTables(jobs)}\n`);
  });
}

/** Ends once the worker runs nothing. */
export function drain(name: string, flags: ClusterCommandFlags): Promise<void> {
  return withJob(flags, async (job) => {
    const view = await job.view();
    const ids = workersNamed(name, view).map(({ id }) => id);
    const isTheirs = ({ owner }: ShardEntry): boolean => owner !== undefined && ids.includes(owner);
    const refuseIfStuck = ({ job: entry, workers, shards }: View): void => {
      const others = workers.filter(({ id }) => !ids.includes(id));
      const stuck = shards.find((shard) => isTheirs(shard) && !others.some((other) => canRun(other, shard, entry)));
      if (!stuck) return;
      const where = stuck.pinnedTo === undefined ? "" : ` on the host ${stuck.pinnedTo}, which has its files`;
      throw new MillraceError("STOP_OTHER_RUN", `no other worker can run shard ${stuck.name}; start one${where}`);
    };
    refuseIfStuck(view);
    await setDrained(job.pool, ids, true);
    await untilLetGo(job, isTheirs, refuseIfStuck);
    logger.info([`${name} runs nothing, until it is restarted or resumed.`]);
  });
}

/** Ends once no shard runs. */
export function pause(flags: ClusterCommandFlags): Promise<void> {
  return withJob(flags, async (job) => {
    await setPaused(job.pool, job.id, true);
    await untilLetGo(job, () => true);
    logger.info(['The job is paused, until "millrace cluster resume".']);
  });
}

export function resume(worker: string | undefined, flags: ClusterCommandFlags): Promise<void> {
  return withJob(flags, async (job) => {
    if (worker === undefined) await setPaused(job.pool, job.id, false);
    else
      await setDrained(
        job.pool,
        workersNamed(worker, await job.view()).map(({ id }) => id),
        false,
      );
    logger.info([worker === undefined ? "The job is resumed." : `${worker} may be given shards again.`]);
  });
}

export async function remove(name: string, { cluster: url }: ClusterCommandFlags): Promise<void> {
  await Cluster.use(url, (cluster) => cluster.remove(name));
  logger.info([`Removed the job "${name}".`]);
}

function withJob({ cluster: url, job }: ClusterCommandFlags, use: (job: ClusterJob) => Promise<void>): Promise<void> {
  return Cluster.use(url, async (cluster) => use(await cluster.job(job)));
}

function workersNamed(name: string, { workers }: View): WorkerEntry[] {
  const live = workers.filter(({ isLive }) => isLive);
  const named = live.filter((worker) => worker.name === name || worker.address === name);
  if (named.length > 0) return named;
  const has = live.map((worker) => worker.name).join(", ") || "none";
  throw usageError(`the job has no live worker ${JSON.stringify(name)}; it has ${has}`);
}

async function untilLetGo(
  job: ClusterJob,
  counts: (shard: ShardEntry) => boolean,
  check?: (view: View) => void,
): Promise<void> {
  for (;;) {
    const view = await job.view();
    if (!view.shards.some((shard) => counts(shard) && liveWorker(view, shard.owner))) return;
    check?.(view);
    await sleep(POLL_MS);
  }
}
