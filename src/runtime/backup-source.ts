import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { faultOfCut, missingShards } from "../backup/consistency.js";
import { unpackFolder } from "../backup/cut.js";
import { LocalParticipant } from "../backup/participant.js";
import { backupBytes, headerOf, takeCut } from "../backup/write-backup.js";
import { MillraceError } from "../model/errors.js";
import { isLocked, lockedState, stateFailure } from "../state/level/failures.js";
import { type FolderLock, takeLock } from "../state/level/folder-lock.js";
import type { SnapshotStore } from "../state/store.js";
import { type Door, isRinging, readAnswer, ring, stopRinging } from "./doorbell.js";
import { LOCK_FOLDER, shardPath } from "./folder-layout.js";
import { MANIFEST_FILE } from "./manifest.js";
import { openWhenFree } from "./shard-host.js";
import { findManifest } from "./state-folder.js";
import { settleStaging } from "./upgrade/staging.js";

/** A job that is starting checks its stores before it answers. */
const PATIENCE_MS = 30_000;
const POLL_MS = 50;

/** The bytes of a backup of the job that these state folders belong to, whether it is running or not. */
export async function* backupOfFolders(paths: readonly string[]): AsyncGenerator<Uint8Array> {
  const folders = [...new Set(paths.map((path) => resolve(path)))];
  const locks: FolderLock[] = [];
  try {
    for (const folder of folders) {
      const found = await reach(folder).catch((error: unknown) => Promise.reject(stateFailure(folder, error)));
      if ("release" in found) locks.push(found);
      else {
        // Any process answers for the whole job, and waits a little for nodes that these locks would keep down.
        for (const lock of locks.splice(0)) await lock.release();
        const { fetchBackup } = await import("../rpc/backup/client.js");
        return yield* fetchBackup(found.address, { token: found.token });
      }
    }
    yield* backupAtRest(folders);
  } finally {
    for (const lock of locks) await lock.release();
  }
}

/** Takes the folder's lock, or else finds the way to the job that holds it. */
async function reach(folder: string): Promise<FolderLock | Door> {
  await requireJob(folder);
  const deadlineMs = performance.now() + PATIENCE_MS;
  let hasRung = false;
  try {
    for (; performance.now() < deadlineMs; await sleep(POLL_MS)) {
      const door = hasRung && !isRinging(folder) ? await readAnswer(folder) : undefined;
      if (door) return door;
      const lock = await takeLock(join(folder, LOCK_FOLDER)).catch((error: unknown) => {
        if (!isLocked(error)) throw error;
      });
      if (lock) return lock;
      await ring(folder);
      hasRung = true;
    }
    throw lockedState(folder);
  } finally {
    if (hasRung) await stopRinging(folder);
  }
}

/** Precondition: the folders are locked. */
async function* backupAtRest(folders: readonly string[]): AsyncGenerator<Uint8Array> {
  const participants: LocalParticipant[] = [];
  const opened: SnapshotStore[] = [];
  try {
    for (const folder of folders) {
      await settleStaging(folder);
      const stores = new Map<string, SnapshotStore>();
      for (const name of await requireJob(folder)) {
        stores.set(name, await openWhenFree(shardPath(folder, name)));
        opened.push(stores.get(name)!);
      }
      const manifestText = (): Promise<string> => readFile(join(folder, MANIFEST_FILE), "utf8");
      participants.push(new LocalParticipant({ stores, hold: () => [], manifestText }));
    }
    const cut = await takeCut(participants);
    requireWhole(folders, cut.map(unpackFolder));
    yield* backupBytes(headerOf(cut, Date.now()), participants);
  } finally {
    for (const participant of participants) await participant.close();
    for (const store of opened) await store.close();
  }
}

/** Returns the folder's shards. */
async function requireJob(folder: string): Promise<readonly string[]> {
  const manifest = await findManifest(folder);
  if (manifest) return manifest.shards;
  throw new MillraceError("FIX_INPUT", `there is no job's state in ${folder}. Name the folder that its --state names`);
}

function requireWhole(folders: readonly string[], cut: Parameters<typeof faultOfCut>[0]): void {
  const fault = faultOfCut(cut);
  if (fault === undefined) return;
  const wayOut =
    missingShards(cut).length > 0
      ? "Give --state once for each node's folder, or start the nodes and back up through any one of them"
      : "Name the latest folder of each node; if those are these, run the job and back it up then";
  throw new MillraceError("USE_OTHER_STATE", `${folders.join(", ")} cannot be backed up: ${fault}. ${wayOut}`);
}
