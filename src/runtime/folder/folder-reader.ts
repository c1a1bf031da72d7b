import { rmSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { lockedState, stateFailure } from "../../state/level/failures.js";
import { isHeldElsewhere } from "../../state/level/folder-lock.js";
import { type StoredJob, storedJob } from "../upgrade/staging.js";
import { LOCK_FOLDER } from "./folder-layout.js";
import { findManifest } from "./state-folder.js";

// Looking at a state folder from outside: it takes no lock, so it never keeps a job from starting, and it writes
// nothing there. For commands only: see `isHeldElsewhere`.

/** Undefined when the folder holds no job that has begun. */
export async function readStoredJob(folder: string): Promise<StoredJob | undefined> {
  try {
    const manifest = await findManifest(folder);
    return manifest?.begun ? await storedJob(folder, manifest) : undefined;
  } catch (error) {
    throw stateFailure(folder, error);
  }
}

export function isRunning(folder: string): Promise<boolean> {
  return isHeldElsewhere(join(folder, LOCK_FOLDER));
}

/** Gives `use` a temporary folder for clones of the stores of a stopped job. Ctrl-C removes it too. */
export async function withClones<T>(folder: string, use: (clones: string) => Promise<T>): Promise<T> {
  const clones = await mkdtemp(join(tmpdir(), "millrace-"));
  const leave = (signal: NodeJS.Signals): void => {
    rmSync(clones, { recursive: true, force: true, maxRetries: 3 });
    process.kill(process.pid, signal);
  };
  process.once("SIGINT", leave).once("SIGTERM", leave);
  try {
    return await use(clones);
  } catch (error) {
    // A job that has started meanwhile deletes tables that the clones share, which looks like damage.
    throw (await isRunning(folder)) ? lockedState(folder, error) : error;
  } finally {
    await rm(clones, { recursive: true, force: true });
    process.off("SIGINT", leave).off("SIGTERM", leave);
  }
}
