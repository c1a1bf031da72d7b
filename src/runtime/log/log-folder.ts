import { existsSync, statSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { MillraceError } from "../../model/errors.js";
import { DRAFT_SUFFIX, makeFolder, replaceFile } from "../../state/level/durable-files.js";
import { damagedState, stateFailure } from "../../state/level/failures.js";
import { takeLock } from "../../state/level/folder-lock.js";
import { createLevelStore, openLevelStore, removeLevelStore, witnessedCommit } from "../../state/level/level-store.js";
import { witnessPath } from "../../state/level/witness.js";
import type { CompactingStore } from "../../state/store.js";
import { CLUTTER } from "../folder/folder-layout.js";

// A log server's folder, in the order in which it is made. The names differ from those of a job's state, so that
// neither takes the other's folder for its own.
//
//   logs.lock/    held by the running server
//   logs/         the store, and beside it logs.witness
//   logs.json     the format's version; it says that the store is whole
//   address       where the running server listens

const LOCK_FOLDER = "logs.lock";
const STORE_FOLDER = "logs";
const WITNESS_FILE = witnessPath(STORE_FOLDER);
const MANIFEST_FILE = "logs.json";
const FORMAT_VERSION = 1;

/** The logs' place on disk, which no other server can open until `close`. */
export interface LogFolder {
  readonly path: string;
  readonly store: CompactingStore;
  close(): Promise<void>;
}

/** Opens the folder, or makes it. One that is locked, foreign, damaged or newer is refused. */
export async function openLogFolder(given: string): Promise<LogFolder> {
  const path = resolve(given);
  try {
    // Looked at before the lock, so that nothing is written into a folder that is not ours, and again under it.
    await holdsLogs(path);
    await makeFolder(path);
    const lock = await takeLock(join(path, LOCK_FOLDER));
    try {
      if (!(await holdsLogs(path))) await initialise(path);
      const store = await openLevelStore(join(path, STORE_FOLDER));
      return { path, store, close: () => store.close().finally(() => lock.release()) };
    } catch (error) {
      await lock.release();
      throw error;
    }
  } catch (error) {
    throw stateFailure(path, error);
  }
}

/** False when the folder is free for a new server. */
async function holdsLogs(path: string): Promise<boolean> {
  const found = statSync(path, { throwIfNoEntry: false });
  if (found === undefined) return false;
  if (!found.isDirectory()) throw foreign(path, "it is a file");
  const hasCommits = (witnessedCommit(join(path, STORE_FOLDER)) ?? 0) > 0;
  const names = (await readdir(path)).filter((name) => !CLUTTER.has(name)).sort();
  const isOurs = hasCommits || names.includes(LOCK_FOLDER);
  const version = names.includes(MANIFEST_FILE) ? await versionIn(join(path, MANIFEST_FILE)) : undefined;
  if (version === undefined) {
    if (isOurs && names.includes(MANIFEST_FILE)) throw damagedState(path, `${MANIFEST_FILE} is garbled`);
    if (hasCommits) throw damagedState(path, `${MANIFEST_FILE} is missing`);
    const unfinished = isOurs
      ? [LOCK_FOLDER, STORE_FOLDER, WITNESS_FILE, WITNESS_FILE + DRAFT_SUFFIX, MANIFEST_FILE + DRAFT_SUFFIX]
      : [];
    const other = names.find((name) => !unfinished.includes(name));
    if (other !== undefined) throw foreign(path, `it holds other files, such as ${other}`);
    return false;
  }
  if (version > FORMAT_VERSION) {
    const problem = `the logs in ${path} have format ${version}, and this Millrace reads up to ${FORMAT_VERSION}`;
    throw new MillraceError("UPGRADE_MILLRACE", `${problem}. Upgrade Millrace`);
  }
  if (!existsSync(join(path, STORE_FOLDER))) throw damagedState(path, `${STORE_FOLDER} is missing`);
  return true;
}

async function versionIn(manifest: string): Promise<number | undefined> {
  const text = await readFile(manifest, "utf8");
  try {
    const { millraceLogs } = JSON.parse(text) as { millraceLogs?: unknown };
    return Number.isInteger(millraceLogs) && (millraceLogs as number) >= 1 ? (millraceLogs as number) : undefined;
  } catch {
    return undefined;
  }
}

async function initialise(path: string): Promise<void> {
  await removeLevelStore(join(path, STORE_FOLDER));
  await createLevelStore(join(path, STORE_FOLDER));
  await replaceFile(join(path, MANIFEST_FILE), `${JSON.stringify({ millraceLogs: FORMAT_VERSION })}\n`);
}

function foreign(path: string, reason: string): MillraceError {
  const message = `${path} is not a log server's folder: ${reason}. Name a new or empty folder for the logs`;
  return new MillraceError("USE_OTHER_STATE", message);
}
