import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { MillraceError } from "../../model/errors.js";
import { isLocked, lockedState, stateFailure } from "../../state/level/failures.js";
import { type FolderLock, takeLock } from "../../state/level/folder-lock.js";
import { type Door, isRinging, readAnswer, ring, stopRinging } from "./doorbell.js";
import { LOCK_FOLDER } from "./folder-layout.js";
import type { Manifest } from "./manifest.js";
import { findManifest } from "./state-folder.js";

/** A job that is starting checks its stores before it answers. */
const PATIENCE_MS = 30_000;
const POLL_MS = 50;

/** Takes a state folder's lock, or else finds the way to the job that holds it. */
export async function reach(folder: string): Promise<FolderLock | Door> {
  const deadlineMs = performance.now() + PATIENCE_MS;
  let hasRung = false;
  try {
    await requireJob(folder);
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
  } catch (error) {
    throw stateFailure(folder, error);
  } finally {
    if (hasRung) await stopRinging(folder);
  }
}

export async function requireJob(folder: string): Promise<Manifest> {
  const manifest = await findManifest(folder);
  if (manifest) return manifest;
  throw new MillraceError("FIX_INPUT", `there is no job's state in ${folder}. Name the folder that its --state names`);
}
