import { chmod, copyFile, link, open, symlink } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { compactRange, openDatabase } from "./database.js";
import { makeFolder, syncFolder } from "./durable-files.js";
import { stateFailure } from "./failures.js";
import { inspectStore, readLiveFiles } from "./inspection.js";
import { logNumbers, numberedFile } from "./live-files.js";
import { witnessPath } from "./witness.js";

/**
 * Makes a store that starts as a copy of another and shares its tables, which LevelDB never changes. So it costs
 * little time or space, and nothing done to it reaches the original. A `"lasting"` clone is synced, and outlives the
 * original. Precondition: nobody has the original open.
 */
export async function cloneLevelStore(from: string, to: string, life: "lasting" | "temporary"): Promise<void> {
  try {
    // Opening the clone would find the same, but would name the clone.
    inspectStore(from);
    await makeFolder(to);
    const { manifest, tables } = readLiveFiles(from);
    const logs = logNumbers(from).map((number) => numberedFile(number, "log"));
    const copy = life === "lasting" ? copySynced : copyWritable;
    for (const name of ["CURRENT", manifest, ...logs]) await copy(join(from, name), join(to, name));
    await copy(witnessPath(from), witnessPath(to));
    // Only those in use: the clone would write over a leftover that has the number of its next table.
    for (const { name } of tables) {
      const [table, shared] = [resolve(from, name), join(to, name)];
      await (life === "lasting" ? link : symlink)(table, shared).catch(() => copy(table, shared));
    }
    if (life === "lasting") for (const folder of [to, dirname(to)]) await syncFolder(folder);
  } catch (error) {
    throw stateFailure(to, error);
  }
}

/** The original may be read-only. */
async function copyWritable(from: string, to: string): Promise<void> {
  await copyFile(from, to);
  await chmod(to, 0o600);
}

async function copySynced(from: string, to: string): Promise<void> {
  await copyFile(from, to);
  const file = await open(to, "r+");
  await file.datasync().finally(() => file.close());
}

/** Rewrites a closed store without its deleted rows, which would otherwise stay on disk for a long time. */
export async function compactLevelStore(folder: string): Promise<void> {
  try {
    const database = await openDatabase(folder, { createIfMissing: false });
    await compactRange(database, Uint8Array.of(0), Uint8Array.of(0xff)).finally(() => database.close());
  } catch (error) {
    throw stateFailure(folder, error);
  }
}
