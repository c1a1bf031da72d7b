import { existsSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { makeFolder, syncFolder } from "../../state/level/durable-files.js";
import { damagedState } from "../../state/level/failures.js";
import { moveLevelStore, removeLevelStore } from "../../state/level/level-store.js";
import type { Store } from "../../state/store.js";
import { MANIFEST_FILE, SHARDS_FOLDER, shardPath } from "../folder/folder-layout.js";
import { type Manifest, readManifest } from "../folder/manifest.js";

// An upgrade works on clones of the stores, and changes nothing else until it has succeeded on all of them:
//
//   millrace.upgrade/shards/NAME/     the clones
//   millrace.upgrade/millrace.json    written last. From then on the clones are the state, wherever they lie
//   millrace.upgrade/replaced/NAME/   a store that has made way for its clone
//
// So a crash leaves the old state or the new one, and the next run needs no code to tidy up after either.

const STAGING_FOLDER = "millrace.upgrade";
const REPLACED_FOLDER = "replaced";

export function stagingFolder(folder: string): string {
  return join(folder, STAGING_FOLDER);
}

/** A job's state as it stands, even in the middle of taking its new stores in. */
export interface StoredJob {
  readonly manifest: Manifest;
  storePath(shard: string): string;
  /** Brings a clone of a shard's store through a move that was decided and not finished. */
  catchUp(shard: string, clone: Store): Promise<void>;
}

/** Only reads. `manifest` is the one at the top of the folder. */
export async function storedJob(folder: string, manifest: Manifest): Promise<StoredJob> {
  const staged = await stagedManifest(folder);
  return {
    manifest: staged ?? manifest,
    storePath(shard): string {
      const clone = shardPath(stagingFolder(folder), shard);
      return staged && existsSync(clone) ? clone : shardPath(folder, shard);
    },
    async catchUp(shard, clone): Promise<void> {
      await (await import("../moves/move-record.js")).catchUp(folder, manifest, shard, clone);
    },
  };
}

/** Puts an upgrade that has succeeded in place, or removes one that has not. Precondition: the folder's lock is held. */
export async function settleStaging(folder: string): Promise<void> {
  const staging = stagingFolder(folder);
  if (!existsSync(staging)) return;
  const staged = await stagedManifest(folder);
  if (staged) {
    const [stores, clones, replaced] = [
      join(folder, SHARDS_FOLDER),
      join(staging, SHARDS_FOLDER),
      join(staging, REPLACED_FOLDER),
    ];
    const arriving = staged.shards.filter((name) => existsSync(join(clones, name)));
    const leaving = (await readManifest(folder))!.shards.filter((name) => !staged.shards.includes(name));
    await makeFolder(replaced);
    for (const name of [...arriving, ...leaving]) {
      if (existsSync(join(stores, name))) await rename(join(stores, name), join(replaced, name));
    }
    await syncFolder(stores);
    for (const name of arriving) await moveLevelStore(join(clones, name), join(stores, name));
    for (const name of leaving) await removeLevelStore(join(stores, name));
    for (const changed of [stores, clones]) await syncFolder(changed);
    await rename(join(staging, MANIFEST_FILE), join(folder, MANIFEST_FILE));
    for (const changed of [folder, staging]) await syncFolder(changed);
  }
  await rm(staging, { recursive: true, force: true });
  await syncFolder(folder);
}

async function stagedManifest(folder: string): Promise<Manifest | undefined> {
  const staging = stagingFolder(folder);
  if (!existsSync(join(staging, MANIFEST_FILE))) return undefined;
  const manifest = await readManifest(staging);
  if (!manifest) throw damagedState(folder, `${join(STAGING_FOLDER, MANIFEST_FILE)} is garbled`);
  return manifest;
}
