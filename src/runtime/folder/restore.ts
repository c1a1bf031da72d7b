import { existsSync, statSync } from "node:fs";
import { readdir, rename, rm, rmdir } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { CutFolder } from "../../backup/cut.js";
import type { OpenBackup } from "../../backup/read-backup.js";
import { restoreRows } from "../../backup/restore-rows.js";
import { shardName } from "../../engine/sharding.js";
import { MillraceError } from "../../model/errors.js";
import type { Restoration } from "../../model/restoration.js";
import { makeFolder, replaceFile, syncFolder } from "../../state/level/durable-files.js";
import { stateFailure } from "../../state/level/failures.js";
import { takeLock } from "../../state/level/folder-lock.js";
import { createLevelStore, openLevelStore } from "../../state/level/level-store.js";
import type { Store } from "../../state/store.js";
import { CLUTTER, LOCK_FOLDER, MANIFEST_FILE, RESTORING_FOLDER, SHARDS_FOLDER, shardPath } from "./folder-layout.js";
import { readManifest } from "./manifest.js";

export interface RestorePlan {
  readonly state: string;
  /** Which folder to restore, of a job whose nodes were started by hand. */
  readonly node: string | undefined;
  readonly outputs: Restoration["outputs"];
}

/**
 * Makes a state folder from a backup, all or nothing. The manifest waits in `restoring/` until every store is whole,
 * and moving it into place is the commit. Until then no job runs on the folder, and another restore starts it afresh.
 */
export async function restoreFolder(backup: OpenBackup, { state, node, outputs }: RestorePlan): Promise<CutFolder> {
  const chosen = chooseFolder(backup.folders, node);
  const folder = resolve(state);
  try {
    // Looked at before the lock, so that nothing is written into a folder that is not ours, and again under it.
    await requireVacant(folder);
    const wasThere = existsSync(folder);
    await makeFolder(folder);
    const lock = await takeLock(join(folder, LOCK_FOLDER));
    try {
      await requireVacant(folder);
      await build(folder, chosen, (stores) => restoreRows(backup, stores, outputs)).catch(async (error: unknown) => {
        // What cannot be removed is still known for an unfinished restore.
        await demolish(folder, wasThere).catch(() => {});
        throw error;
      });
    } finally {
      await lock.release();
    }
  } catch (error) {
    throw stateFailure(folder, error);
  }
  return chosen;
}

function chooseFolder(folders: readonly CutFolder[], node: string | undefined): CutFolder {
  if (folders.length === 1) {
    if (node === undefined) return folders[0]!;
    throw new MillraceError("FIX_USAGE", "--node: the backup is of a job with one state folder, so leave it out");
  }
  const chosen = node && folders.find(({ shards }) => shards.some(({ name }) => name === shardName(node, 0)));
  if (chosen) return chosen;
  const shards = folders.flatMap(({ manifest }) => manifest.shards).sort();
  const problem = `the backup has ${node ? `no node "${node}"` : "a state folder for each node"}`;
  throw new MillraceError("FIX_USAGE", `${problem}; name one with --node (its shards are ${shards.join(", ")})`);
}

async function requireVacant(folder: string): Promise<void> {
  const found = statSync(folder, { throwIfNoEntry: false });
  if (found === undefined) return;
  const names = found.isDirectory() ? await readdir(folder) : undefined;
  const wasInterrupted = names?.includes(RESTORING_FOLDER) && names.includes(LOCK_FOLDER);
  const own = [LOCK_FOLDER, ...(wasInterrupted ? [RESTORING_FOLDER, SHARDS_FOLDER] : [])];
  const other = names?.sort().find((name) => !CLUTTER.has(name) && !own.includes(name));
  if (names && other === undefined) return;
  const problem = !names ? "is a file" : names.includes(MANIFEST_FILE) ? "holds a job's state" : `holds ${other}`;
  const wayOut = "A restore replaces nothing: name a new or empty folder, or move this one away";
  throw new MillraceError("USE_OTHER_STATE", `${folder} ${problem}. ${wayOut}`);
}

async function build(
  folder: string,
  { manifestText }: CutFolder,
  fill: (stores: ReadonlyMap<string, Store>) => Promise<void>,
): Promise<void> {
  const staging = join(folder, RESTORING_FOLDER);
  await makeFolder(staging);
  await rm(join(folder, SHARDS_FOLDER), { recursive: true, force: true });
  await replaceFile(join(staging, MANIFEST_FILE), manifestText);
  // This also refuses state in a newer format, and a shard whose name is no plain file name.
  const manifest = await readManifest(staging);
  if (!manifest) throw new MillraceError("FIX_INPUT", `the backup's ${MANIFEST_FILE} is garbled. Use another backup`);
  const stores = new Map<string, Store>();
  try {
    for (const name of manifest.shards) {
      await createLevelStore(shardPath(folder, name));
      stores.set(name, await openLevelStore(shardPath(folder, name)));
    }
    await fill(stores);
  } finally {
    for (const store of stores.values()) await store.close();
  }
  await rename(join(staging, MANIFEST_FILE), join(folder, MANIFEST_FILE));
  await syncFolder(folder);
  await rm(staging, { recursive: true });
}

/** In an order that leaves, at every step, a folder that is empty or known for an unfinished restore. */
async function demolish(folder: string, keepsFolder: boolean): Promise<void> {
  for (const name of [MANIFEST_FILE, SHARDS_FOLDER, RESTORING_FOLDER, LOCK_FOLDER]) {
    await rm(join(folder, name), { recursive: true, force: true });
  }
  if (!keepsFolder) await rmdir(folder);
}
