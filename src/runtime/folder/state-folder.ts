import { randomUUID } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { MillraceError } from "../../model/errors.js";
import { makeFolder } from "../../state/level/durable-files.js";
import { damagedState, stateFailure } from "../../state/level/failures.js";
import { takeLock } from "../../state/level/folder-lock.js";
import { createLevelStore, removeLevelStore, witnessedCommit } from "../../state/level/level-store.js";
import { manifestFor, type Undertaking } from "../undertaking.js";
import { settleStaging, storedJob } from "../upgrade/staging.js";
import type { UpgradeOptions } from "../upgrade/upgrade-folder.js";
import {
  CLUTTER,
  LOCK_FOLDER,
  MANIFEST_FILE,
  MOVE_FOLDER,
  RESTORING_FOLDER,
  SHARDS_FOLDER,
  shardPath,
} from "./folder-layout.js";
import { isSameJob, type Manifest, readManifest, writeManifest } from "./manifest.js";

// A state folder, in the order in which it is made. Each step is durable before the next, so whatever a crash
// leaves is recognised as ours, and every store is listed in the manifest.
//
//   millrace.lock/    held by the running job
//   millrace.json     the manifest
//   shards/NAME/      one store for each shard, and beside it NAME.witness
//   millrace.upgrade/ an upgrade that is under way
//   millrace.move/    a split or merge that is under way
//   address           where the running job listens, if it does

/** A state folder that no other run can open. */
export interface HeldFolder {
  readonly path: string;
  readonly manifest: Manifest;
  /** Replaces the manifest, all or nothing. */
  rewrite(manifest: Manifest): Promise<void>;
}

/** A job's place on disk, until `close`. */
export interface StateFolder extends HeldFolder {
  /** True when no earlier run got as far as `begin`. The stores are then empty. */
  readonly isNew: boolean;
  /** Binds the folder to this job and its settings, added stages included. Must end before the run's first commit. */
  begin(): Promise<void>;
  /** Frees the folder, and deletes it if it is temporary. Close the stores first. */
  close(): Promise<void>;
}

/**
 * Opens a job's state, or makes it with an empty store for each shard. Without a path it is temporary.
 * The state of a changed pipeline is upgraded, on the shards that it has. A folder that is locked, foreign, damaged or
 * newer is refused, and so is a change that would lose or misread its state.
 */
export async function openStateFolder(
  path: string | undefined,
  undertaking: Undertaking,
  options: UpgradeOptions = {},
): Promise<StateFolder> {
  if (path === "")
    throw new MillraceError("FIX_USAGE", "the state folder's path is empty; name a folder, or leave it out");
  const fresh = manifestFor(undertaking, randomUUID());
  try {
    return await (path === undefined ? openTemporary(fresh) : openLasting(resolve(path), fresh, undertaking, options));
  } catch (error) {
    if (options.signal?.aborted && error === options.signal.reason) throw error;
    throw stateFailure(path === undefined ? tmpdir() : resolve(path), error);
  }
}

/** No other run will ever look at it, so it needs no lock, and its manifest stays in memory. */
async function openTemporary(job: Manifest): Promise<StateFolder> {
  const folder = await mkdtemp(join(tmpdir(), "millrace-"));
  const close = (): Promise<void> => rm(folder, { recursive: true, force: true });
  try {
    await createStores(folder, job);
  } catch (error) {
    await close();
    throw error;
  }
  const held = heldFolder(folder, job, async () => {});
  return Object.assign(held, { isNew: true, begin: async () => {}, close });
}

async function openLasting(
  folder: string,
  fresh: Manifest,
  undertaking: Undertaking,
  options: UpgradeOptions,
): Promise<StateFolder> {
  // Looked at before the lock, so that nothing is written into a folder that is not ours, and again under it.
  await findManifest(folder);
  await makeFolder(folder);
  const lock = await takeLock(join(folder, LOCK_FOLDER));
  try {
    const found = await recoverFolder(folder, options.onWarning);
    let stored = found?.begun ? found : await startAfresh(folder, found, fresh);
    const wanted = stored === fresh ? fresh : manifestFor(undertaking, stored.jobId, stored);
    if (!isSameJob(stored, wanted)) {
      const { upgradeFolder } = await import("../upgrade/upgrade-folder.js");
      const { topology } = undertaking;
      stored = await upgradeFolder(folder, await storedJob(folder, stored), { manifest: wanted, topology }, options);
    }
    const held = heldFolder(folder, stored);
    let begun: Promise<void> | undefined;
    const begin = (): Promise<void> => (begun ??= markBegun(held));
    return Object.assign(held, { isNew: !stored.begun, begin, close: () => lock.release() });
  } catch (error) {
    await lock.release();
    throw error;
  }
}

/** Precondition: the folder's lock is held. */
export function heldFolder(path: string, manifest: Manifest, write = writeManifest): HeldFolder {
  const held = {
    path,
    manifest,
    async rewrite(next: Manifest): Promise<void> {
      await write(path, next).catch((error: unknown) => Promise.reject(stateFailure(path, error)));
      held.manifest = next;
    },
  };
  return held;
}

async function markBegun(folder: HeldFolder): Promise<void> {
  const { begun, stages } = folder.manifest;
  if (begun && !stages.some(({ untried }) => untried)) return;
  await folder.rewrite({ ...folder.manifest, begun: true, stages: stages.map(({ untried: _, ...stage }) => stage) });
}

/** Like `findManifest`, once any upgrade or move that a crash has left is finished or undone. Precondition: the lock is held. */
export async function recoverFolder(folder: string, tell?: (message: string) => void): Promise<Manifest | undefined> {
  await settleStaging(folder);
  const found = await findManifest(folder);
  if (!found?.begun) return found;
  requireStores(folder, found);
  if (existsSync(join(folder, MOVE_FOLDER))) {
    const outcome = await (await import("../moves/move-record.js")).recoverMove(folder, found);
    if (outcome !== undefined) tell?.(outcome);
  }
  return found;
}

/** Undefined when the folder is free for a new job. */
export async function findManifest(folder: string): Promise<Manifest | undefined> {
  const found = statSync(folder, { throwIfNoEntry: false });
  if (found === undefined) return undefined;
  if (!found.isDirectory()) throw foreign(folder, "it is a file");
  const names = (await readdir(folder)).filter((name) => !CLUTTER.has(name));
  const hasManifest = names.includes(MANIFEST_FILE);
  const manifest = hasManifest ? await readManifest(folder) : undefined;
  if (manifest !== undefined || names.length === 0) return manifest;
  if (names.includes(RESTORING_FOLDER) && names.includes(LOCK_FOLDER)) {
    throw new MillraceError("RESTORE_STATE", `a restore into ${folder} has not finished. Run "millrace restore" again`);
  }
  const isOurs = names.includes(LOCK_FOLDER) || (await hasCommits(folder));
  if (!isOurs) throw foreign(folder, `it holds other files, such as ${names.sort()[0]}`);
  if (hasManifest) throw damagedState(folder, `${MANIFEST_FILE} is garbled`);
  if (names.includes(SHARDS_FOLDER)) throw damagedState(folder, `${MANIFEST_FILE} is missing`);
  return undefined;
}

async function hasCommits(folder: string): Promise<boolean> {
  const shards = await readdir(join(folder, SHARDS_FOLDER)).catch(() => []);
  return shards.some((name) => (witnessedCommit(shardPath(folder, name)) ?? 0) > 0);
}

function foreign(folder: string, reason: string): MillraceError {
  const message = `${folder} is not a Millrace state folder: ${reason}. Name a new or empty folder for the state`;
  return new MillraceError("USE_OTHER_STATE", message);
}

function requireStores(folder: string, stored: Manifest): void {
  const missing = stored.shards.find((name) => !existsSync(shardPath(folder, name)));
  if (missing !== undefined) throw damagedState(folder, `${join(SHARDS_FOLDER, missing)} is missing`);
}

async function startAfresh(folder: string, abandoned: Manifest | undefined, job: Manifest): Promise<Manifest> {
  if (await hasCommits(folder)) throw damagedState(folder, `it holds commits, but ${MANIFEST_FILE} says it has none`);
  for (const name of abandoned?.shards ?? []) await removeLevelStore(shardPath(folder, name));
  await writeManifest(folder, job);
  await createStores(folder, job);
  return job;
}

async function createStores(folder: string, job: Manifest): Promise<void> {
  for (const name of job.shards) await createLevelStore(shardPath(folder, name));
}
