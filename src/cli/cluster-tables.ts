import { liveWorker, type ShardEntry, type View, type WorkerEntry } from "../cluster/members/registry.js";
import { counted } from "../model/wording.js";
import { table } from "./table.js";

/** What `millrace cluster status --json` prints of a job. Workers are given by their names. */
export interface JobOverview {
  readonly name: string;
  readonly paused: boolean;
  readonly leader: string | null;
  readonly workers: readonly { name: string; host: string; address: string; state: string; shards: number }[];
  readonly shards: readonly ShardOverview[];
}

interface ShardOverview {
  readonly name: string;
  readonly state: string;
  readonly owner: string | null;
  readonly standby: string | null;
  readonly pinnedTo: string | null;
  readonly epoch: number;
  readonly commit: number;
  /** How many commits its log holds. */
  readonly logged: number;
}

export function summariseJob(name: string, view: View): JobOverview {
  const nameOf = (id: string | undefined): string | null => liveWorker(view, id)?.name ?? null;
  const workers = view.workers.map((worker) => {
    const shards = view.shards.filter(({ owner }) => owner === worker.id).length;
    return { name: worker.name, host: worker.host, address: worker.address, state: workerState(worker, view), shards };
  });
  return {
    name,
    paused: view.job.isPaused,
    leader: nameOf(view.job.leader),
    workers: workers.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true })),
    shards: view.shards.map((shard) => ({
      name: shard.name,
      state: shardState(shard, view),
      owner: nameOf(shard.owner),
      standby: nameOf(shard.standby),
      pinnedTo: shard.pinnedTo ?? null,
      epoch: shard.epoch,
      commit: shard.sequence,
      logged: shard.sequence - shard.trimmedTo,
    })),
  };
}

function workerState({ isLive, isLeaving, isDrained, code }: WorkerEntry, { job }: View): string {
  if (!isLive) return "dead";
  if (isLeaving) return "leaving";
  if (isDrained) return "drained";
  return code === job.code ? "up" : "waiting to upgrade";
}

function shardState({ isDraft, owner, wanted }: ShardEntry, view: View): string {
  if (isDraft) return "being made";
  if (!liveWorker(view, owner)) return view.job.isPaused ? "paused" : "down";
  return wanted === undefined || wanted === owner ? "up" : "handing over";
}

export function clusterTables(jobs: readonly JobOverview[]): string {
  if (jobs.length === 0) return "The database has no jobs.";
  return jobs
    .flatMap(({ name, paused, leader, workers, shards }) => {
      const up = shards.filter(({ owner }) => owner !== null).length;
      const workerRows = workers.map((worker) => {
        const note = worker.name === leader && worker.state !== "dead" ? "leader" : "";
        return [worker.name, worker.host, worker.address, worker.state, String(worker.shards), note];
      });
      const shardRows = shards.map(({ name, state, owner, standby, epoch, commit, pinnedTo }) => {
        const note = pinnedTo === null ? "" : `pinned to ${pinnedTo}`;
        return [name, state, owner ?? "-", standby ?? "-", String(epoch), String(commit), note];
      });
      return [
        `${name}: ${paused ? "paused" : `${up} of ${counted(shards.length, "shard")} up`}`,
        ...(workers.length > 0 ? [table(["WORKER", "HOST", "ADDRESS", "STATE", "SHARDS", ""], workerRows)] : []),
        table(["SHARD", "STATE", "OWNER", "STANDBY", "EPOCH", "COMMIT", ""], shardRows),
      ];
    })
    .join("\n\n");
}
