import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rm, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { type Database, openDatabase, removeDatabaseFiles } from "./database.js";
import { isLocked } from "./failures.js";

export interface FolderLock {
  release(): Promise<void>;
}

/**
 * Takes a lock that the system frees when the process dies, however it dies. Node has no call for that, and
 * LevelDB has, so the lock is an empty database in a folder of its own.
 */
export async function takeLock(folder: string): Promise<FolderLock> {
  await mkdir(folder, { recursive: true });
  let database: Database;
  try {
    database = await openDatabase(folder, { createIfMissing: true });
  } catch (error) {
    if (isLocked(error)) throw error;
    // It holds no data, so damage to it must not stop a job.
    await removeDatabaseFiles(folder);
    database = await openDatabase(folder, { createIfMissing: true });
  }
  return { release: () => database.close() };
}

/** Whether any process has a database open. Trying its lock rewrites LevelDB's diary, but touches no data. */
export function isHeld(folder: string): Promise<boolean> {
  // These options always fail, just after trying the lock.
  return openDatabase(folder, { createIfMissing: false, errorIfExists: true }).then(() => false, isLocked);
}

/**
 * Like `isHeld`, but writes nothing in the folder, since the lock is tried from an empty one. Precondition: this
 * process does not hold it, since trying would let go of it.
 */
export async function isHeldElsewhere(folder: string): Promise<boolean> {
  const lock = resolve(folder, "LOCK");
  if (!existsSync(lock)) return false;
  const probe = await mkdtemp(join(tmpdir(), "millrace-"));
  try {
    return await symlink(lock, join(probe, "LOCK")).then(
      () => isHeld(probe),
      () => isHeld(folder),
    );
  } finally {
    await rm(probe, { recursive: true, force: true });
  }
}
