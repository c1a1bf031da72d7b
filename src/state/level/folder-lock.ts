import { mkdir } from "node:fs/promises";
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
