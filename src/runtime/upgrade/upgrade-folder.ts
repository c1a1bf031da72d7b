import { rm } from "node:fs/promises";
import { join } from "node:path";
import { MillraceError } from "../../model/errors.js";
import type { Topology } from "../../model/topology.js";
import { cloneLevelStore, compactLevelStore } from "../../state/level/clone.js";
import { createLevelStore, openLevelStore } from "../../state/level/level-store.js";
import type { Store } from "../../state/store.js";
import { SHARDS_FOLDER } from "../folder/folder-layout.js";
import { type Manifest, writeManifest } from "../folder/manifest.js";
import { awaitRelease } from "../folder/open-store.js";
import type { RunOptions } from "../run-options.js";
import { accountOf } from "./account.js";
import { applyUpgrade } from "./apply.js";
import type { Findings } from "./findings.js";
import { planUpgrade, type UpgradePlan } from "./plan.js";
import { type StoredJob, settleStaging, stagingFolder } from "./staging.js";

export type UpgradeOptions = Pick<RunOptions, "signal" | "cacheBytes" | "onWarning">;

/**
 * Makes a folder's state that of a changed pipeline, all or nothing, and returns its new manifest.
 * Precondition: the folder's lock is held, and its staging is settled.
 */
export async function upgradeFolder(
  folder: string,
  stored: StoredJob,
  wanted: { readonly manifest: Manifest; readonly topology: Topology },
  options: UpgradeOptions,
): Promise<Manifest> {
  const plan = planUpgrade(`the state in ${folder}`, stored.manifest, wanted.manifest, wanted.topology);
  const staging = stagingFolder(folder);
  const clones = join(staging, SHARDS_FOLDER);
  for (const { now, migration } of plan.kept) if (migration) options.onWarning?.(`upgrade: migrating "${now.name}"`);
  let findings: Findings;
  try {
    findings = await upgradeClones(plan, stored, { clones, life: "lasting" }, options);
    for (const shard of plan.storedShards) {
      const hasDropped = plan.dropped.some(({ before }) => before.place.includes(shard));
      if (!plan.manifest.shards.includes(shard)) await rm(join(clones, shard), { recursive: true });
      else if (hasDropped) await compactLevelStore(join(clones, shard));
    }
  } catch (error) {
    await settleStaging(folder);
    throw error;
  }
  // Told first, so that a crash can repeat the account but never lose it.
  for (const line of accountOf(plan, findings)) options.onWarning?.(`upgrade: ${line}`);
  await writeManifest(staging, plan.manifest);
  await settleStaging(folder);
  return plan.manifest;
}

/** Runs an upgrade on clones of the stores, and leaves those closed in the folder `clones`. */
export async function upgradeClones(
  plan: UpgradePlan,
  stored: StoredJob,
  { clones, life }: { readonly clones: string; readonly life: "lasting" | "temporary" },
  { signal, cacheBytes }: UpgradeOptions,
): Promise<Findings> {
  const stores = new Map<string, Store>();
  try {
    for (const shard of new Set([...plan.storedShards, ...plan.manifest.shards])) {
      const clone = join(clones, shard);
      if (plan.storedShards.includes(shard)) await cloneWhenFree(stored.storePath(shard), clone, life);
      else await createLevelStore(clone);
      stores.set(shard, await openLevelStore(clone));
      await stored.catchUp(shard, stores.get(shard)!);
    }
    return await applyUpgrade(plan, stores, { now: Date.now(), signal, cacheBytes });
  } catch (error) {
    if (!MillraceError.is(error) || error.code !== "FIX_HANDLER") throw error;
    const wayOut = "The state is as it was: correct the migration, or run the old pipeline";
    throw new MillraceError(error.code, `${error.message}. ${wayOut}`, { cause: error.cause });
  } finally {
    await Promise.all(Array.from(stores.values(), (store) => store.close()));
  }
}

export async function cloneWhenFree(store: string, clone: string, life: "lasting" | "temporary"): Promise<void> {
  await awaitRelease(store);
  await cloneLevelStore(store, clone, life);
}
