import { rm } from "node:fs/promises";
import { hostname } from "node:os";
import type { View } from "../../cluster/members/registry.js";
import { letGo } from "../../cluster/postgres/shards.js";
import { openStateFolder } from "../folder/state-folder.js";
import { manifestFor, type Undertaking } from "../undertaking.js";
import { planUpgrade, type UpgradePlan } from "../upgrade/plan.js";
import { checkIn, checkOut } from "./checkout.js";
import { type JobDefinition, newShardsOf, pinnedShards } from "./definition.js";
import type { Workplace } from "./workplace.js";

/** Throws if a pipeline cannot take over the job's state, as far as the manifest shows. */
export function planClusterUpgrade(undertaking: Undertaking, { job }: View<JobDefinition>): UpgradePlan {
  const stored = job.definition.manifest;
  const wanted = manifestFor(undertaking, stored.jobId, stored);
  return planUpgrade(`the cluster's job "${stored.pipeline}"`, stored, wanted, undertaking.topology);
}

/**
 * For a worker whose stages or settings are not the job's. It waits until no worker is left that runs the job as it is,
 * so a rolling deploy changes over once, at its end. Then the first of those that wait upgrades the state for all.
 */
export async function upgradeWhenDue(workplace: Workplace, signal: AbortSignal): Promise<never> {
  const { worker, whereabouts } = workplace;
  const isDue = ({ job, workers }: View): boolean => {
    const live = workers.filter(({ isLive }) => isLive);
    return live.every(({ code }) => code !== job.code) && live.find(({ isLeaving }) => !isLeaving)?.id === worker;
  };
  for (;;) {
    const view = await whereabouts.until(isDue, signal);
    const isDone = await upgrade(workplace, signal);
    await whereabouts.until((later) => (isDone ? later.job.revision > view.job.revision : later !== view), signal);
  }
}

async function upgrade(workplace: Workplace, signal: AbortSignal): Promise<boolean> {
  const { undertaking, job, worker, scratch, warn } = workplace;
  const original = job.original(signal);
  try {
    const basis = await checkOut(job, original, scratch);
    const folder = await openStateFolder(scratch, undertaking, { signal, onWarning: warn });
    await folder.close();
    const { manifest } = folder;
    const host = basis.shards.find(({ pinnedTo }) => pinnedTo)?.pinnedTo ?? hostname();
    const shards = newShardsOf(manifest, pinnedShards(manifest, undertaking.topology), host);
    if (await checkIn(job, original, { folder: scratch, basis, shards, holder: worker })) return true;
    warn("upgrade: not made, since a worker of the old pipeline has run the job meanwhile");
    await original.persist(() => letGo(job.pool, worker));
    return false;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
