import { canRun, isHalted, liveWorker, type ShardEntry, type View } from "./registry.js";

/** To take a shard and run it, to keep a copy of it up to date, or neither. */
export type Duty = "own" | "follow" | "none";

/** What a worker that does not run a shard should do about it. */
export function dutyOf(worker: string, shard: ShardEntry, view: View): Duty {
  const self = liveWorker(view, worker);
  if (!self || self.outcome || !canRun(self, shard, view.job)) return "none";
  if (shard.wanted !== worker) return shard.standby === worker ? "follow" : "none";
  const isFree = shard.owner === worker || !liveWorker(view, shard.owner);
  return isFree && !isHalted(shard, view) ? "own" : "follow";
}

/** Whether a worker that runs a shard should go on. It does until its heir has caught up, so a handover is short. */
export function shouldKeep(worker: string, shard: ShardEntry, view: View): boolean {
  const self = view.workers.find(({ id }) => id === worker);
  if (!self || self.outcome || isHalted(shard, view)) return false;
  const heir = shard.wanted === worker ? undefined : liveWorker(view, shard.wanted);
  if (heir?.copies.get(shard.id)?.isWarm && canRun(heir, shard, view.job)) return false;
  return !self.isLeaving || view.workers.some((other) => canRun(other, shard, view.job));
}
