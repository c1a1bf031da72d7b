import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { faultOfCut, missingShards } from "../../backup/consistency.js";
import { unpackFolder } from "../../backup/cut.js";
import { LocalParticipant } from "../../backup/participant.js";
import { backupBytes, headerOf, takeCut } from "../../backup/write-backup.js";
import { MillraceError } from "../../model/errors.js";
import type { FolderLock } from "../../state/level/folder-lock.js";
import type { SnapshotStore } from "../../state/store.js";
import { MANIFEST_FILE, shardPath } from "./folder-layout.js";
import { openWhenFree } from "./open-store.js";
import { reach, requireJob } from "./reach-job.js";
import { recoverFolder } from "./state-folder.js";

/** The bytes of a backup of the job that these state folders belong to, whether it is running or not. */
export async function* backupOfFolders(paths: readonly string[]): AsyncGenerator<Uint8Array> {
  const folders = [...new Set(paths.map((path) => resolve(path)))];
  const locks: FolderLock[] = [];
  try {
    for (const folder of folders) {
      const found = await reach(folder);
      if ("release" in found) locks.push(found);
      else {
        // Any process answers for the whole job, and waits a little for nodes that these locks would keep down.
        for (const lock of locks.splice(0)) await lock.release();
        const { fetchBackup } = await import("../../rpc/backup/client.js");
        return yield* fetchBackup(found.address, { token: found.token });
      }
    }
    yield* backupAtRest(folders);
  } finally {
    for (const lock of locks) await lock.release();
  }
}

/** Precondition: the folders are locked. */
async function* backupAtRest(folders: readonly string[]): AsyncGenerator<Uint8Array> {
  const participants: LocalParticipant[] = [];
  const opened: SnapshotStore[] = [];
  try {
    for (const folder of folders) {
      await recoverFolder(folder);
      const stores = new Map<string, SnapshotStore>();
      for (const name of (await requireJob(folder)).shards) {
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

function requireWhole(folders: readonly string[], cut: Parameters<typeof faultOfCut>[0]): void {
  const fault = faultOfCut(cut);
  if (fault === undefined) return;
  const wayOut =
    missingShards(cut).length > 0
      ? "Give --state once for each node's folder, or start the nodes and back up through any one of them"
      : "Name the latest folder of each node; if those are these, run the job and back it up then";
  throw new MillraceError("USE_OTHER_STATE", `${folders.join(", ")} cannot be backed up: ${fault}. ${wayOut}`);
}
