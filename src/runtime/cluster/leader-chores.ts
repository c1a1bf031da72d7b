import { setTimeout as sleep } from "node:timers/promises";
import type { ShardLoad } from "../../cluster/autoscale/load.js";
import { LOOKS } from "../../cluster/limits.js";
import { canRun, liveWorker, type View } from "../../cluster/members/registry.js";
import type { Security } from "../../rpc/security.js";
import { shardsAt } from "../../rpc/shards/client.js";
import type { ShardControl } from "../../rpc/shards/control.js";
import type { Manifest } from "../folder/manifest.js";
import { autoscale } from "../moves/autoscaler.js";
import { notNow, type Resharder } from "../moves/resharder.js";
import type { Workplace } from "./workplace.js";

const SWEEP_MS = 5000;
/** How long a move waits for the shards that the one before it has left to reopen. */
const ADOPTION_MS = 5000;

/** Any worker takes requests for moves, and passes them to the leader, so that there is one at a time. */
export function controlThroughLeader(workplace: Workplace, resharder: Resharder, security: Security): ShardControl {
  const { worker, whereabouts } = workplace;
  const leaders = (): ShardControl => {
    const leader = liveWorker(whereabouts.view, whereabouts.view.job.leader);
    if (!leader) throw notNow("the job is changing its leader; try again");
    return leader.id === worker ? resharder : shardsAt(leader.address, security);
  };
  return { list: async () => leaders().list(), move: async (request) => leaders().move(request) };
}

/** Lets this worker make moves whenever it leads: those that it is asked for, and those that autoscaling chooses. */
export function openMoves(workplace: Workplace, resharder: Resharder, code: string, patienceMs: number): void {
  const { undertaking, worker, whereabouts, warn } = workplace;
  const manifest = (): Manifest => whereabouts.view.job.definition.manifest;
  resharder.open({
    manifest,
    pidOf: () => 0,
    async prepare(): Promise<void> {
      const isAdopted = ({ shards }: View): boolean => !shards.some(({ hasHandover }) => hasHandover);
      const { job } = await whereabouts.until(isAdopted, AbortSignal.timeout(ADOPTION_MS)).catch(() => {
        throw notNow("a shard has yet to adopt the last move; try again once all of them are up");
      });
      if (job.code !== code) throw notNow("the job is about to be upgraded; try again after that");
    },
    make: async (move, signal) => (await import("./cluster-mover.js")).moveInCluster(move, workplace, signal),
  });
  if (!undertaking.bounds) return;
  autoscale({
    ...{ resharder, manifest, warn },
    settings: { ...undertaking.bounds, patienceMs },
    intervalMs: patienceMs / LOOKS,
    loads(): ShardLoad[] {
      const { view } = whereabouts;
      if (view.job.leader !== worker) return [];
      return view.shards.flatMap(({ id, owner }) => liveWorker(view, owner)?.copies.get(id)?.load ?? []);
    },
    room(): number {
      const { job, workers, shards } = whereabouts.view;
      return workers.filter((other) => shards.some((shard) => canRun(other, shard, job))).length;
    },
  });
}

/** Deletes what moves and upgrades have left, while this worker leads. */
export async function sweepWhenLeading({ job, worker, whereabouts }: Workplace, signal: AbortSignal): Promise<never> {
  const { persist } = job.original(signal);
  for (;;) {
    await whereabouts.until((view) => view.job.leader === worker, signal);
    await persist(() => job.sweep());
    await sleep(SWEEP_MS, undefined, { signal });
  }
}
