import { realpathSync } from "node:fs";
import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { type DatabaseOptions, Level } from "level";
import { lockedState } from "./failures.js";

/** Keys are bytes: `getSync` can cut a string key short, and answer with another key's value. */
export type Database = Level<Uint8Array, Buffer>;

/** Node's `level` has this beyond the interface that it shares with browsers. */
export function compactRange(database: Database, from: Uint8Array, to: Uint8Array): Promise<void> {
  return (database as unknown as { compactRange(from: Uint8Array, to: Uint8Array): Promise<void> }).compactRange(
    from,
    to,
  );
}

/**
 * The folders that this process has open, shared by all installed copies of Millrace. LevelDB refuses a second
 * open too, but in doing so closes the LOCK file, and that makes the system drop the first one's lock.
 */
const shared = globalThis as Record<symbol, Set<string> | undefined>;
const OPEN_FOLDERS = Symbol.for("millrace.open-databases");
shared[OPEN_FOLDERS] ??= new Set();
const openFolders = shared[OPEN_FOLDERS];

/** Opens LevelDB in an existing folder, and holds its lock until it is closed or the process dies. */
export async function openDatabase(folder: string, options: DatabaseOptions<Uint8Array, Buffer>): Promise<Database> {
  const path = realpathSync(folder);
  if (openFolders.has(path)) throw lockedState(folder);
  openFolders.add(path);
  try {
    const database: Database = new Level(path, { ...options, keyEncoding: "view", valueEncoding: "buffer" });
    await database.open();
    database.once("closed", () => openFolders.delete(path));
    return database;
  } catch (error) {
    openFolders.delete(path);
    throw error;
  }
}

/** Deletes only what LevelDB wrote. LOCK stays, since a lock on a deleted file keeps no one out. */
export async function removeDatabaseFiles(folder: string): Promise<void> {
  for (const name of await readdir(folder)) {
    if (/^(CURRENT|LOG(\.old)?|MANIFEST-\d+|\d+\.(log|ldb|dbtmp))$/.test(name))
      await rm(join(folder, name), { force: true });
  }
}

/**
 * The batch beneath `level`'s chained batch, as its implementers' interface gives it. Each call copies its bytes.
 *
 * The public forms do not serve: an array of operations is several times slower for small rows, and a chained
 * batch is used once and keeps its native memory until a full garbage collection. This one is cleared and reused.
 */
export interface ReusableBatch {
  _put(key: Uint8Array, value: Uint8Array): void;
  _del(key: Uint8Array): void;
  _clear(): void;
  _write(options: { readonly sync: true }): Promise<void>;
}

export function reusableBatch(database: Database): ReusableBatch {
  return database.batch() as unknown as ReusableBatch;
}
