import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { CopyStore, Disk } from "../../cluster/commits/copy.js";
import { MillraceError } from "../../model/errors.js";
import { DRAFT_SUFFIX, makeFolder, replaceFile } from "../../state/level/durable-files.js";
import { stateFailure } from "../../state/level/failures.js";
import { takeLock } from "../../state/level/folder-lock.js";
import { createLevelStore, openLevelStore, removeLevelStore, witnessedCommit } from "../../state/level/level-store.js";
import { CLUTTER, MANIFEST_FILE } from "../folder/folder-layout.js";

// The state folder of a cluster's worker. All of it can be rebuilt from the database.
//
//   worker.lock/   held by the running worker
//   worker.json    the format's version, the job's id, and the folder's own
//   copies/ID/     a store for each shard that the worker runs, follows or has run
//   scratch/       what an upgrade or a move works on
//   address        where the running worker listens

const LOCK_FOLDER = "worker.lock";
const LABEL_FILE = "worker.json";
const COPIES_FOLDER = "copies";
const SCRATCH_FOLDER = "scratch";
const FORMAT_VERSION = 1;
const SHARD_ID = /^[\da-f-]{36}$/;

interface Label {
  readonly millraceWorker: number;
  readonly job: string;
  readonly disk: string;
}

export interface WorkerFolder extends Disk {
  readonly id: string;
  /** The ids of the shards that it had a copy of when it was opened. */
  readonly copies: readonly string[];
  /** An empty folder, or none yet. */
  readonly scratch: string;
  /** Frees the folder, and deletes it if it is temporary. Close the stores first. */
  close(): Promise<void>;
}

/** Opens the folder, or makes it. Without a path it is temporary. One that is locked, or not this job's, is refused. */
export async function openWorkerFolder(
  given: string | undefined,
  job: string,
  warn: (message: string) => void,
): Promise<WorkerFolder> {
  const path = given === undefined ? await mkdtemp(join(tmpdir(), "millrace-")) : resolve(given);
  try {
    await requireOurs(path);
    await makeFolder(path);
    const lock = await takeLock(join(path, LOCK_FOLDER));
    const close = async (): Promise<void> => {
      await lock.release();
      if (given === undefined) await rm(path, { recursive: true, force: true });
    };
    try {
      const { disk: id } = await labelOf(path, job);
      const copies = join(path, COPIES_FOLDER);
      const scratch = join(path, SCRATCH_FOLDER);
      await Promise.all([makeFolder(copies), rm(scratch, { recursive: true, force: true })]);
      return {
        ...diskIn((shard) => join(copies, shard), warn),
        id,
        scratch,
        copies: (await readdir(copies)).filter((name) => SHARD_ID.test(name)),
        close,
      };
    } catch (error) {
      await close();
      throw error;
    }
  } catch (error) {
    throw stateFailure(path, error);
  }
}

export function diskIn(pathOf: (shard: string) => string, warn?: (message: string) => void): Disk {
  const discard = async (shard: string): Promise<void> => {
    await removeLevelStore(pathOf(shard));
    await rm(pathOf(shard), { recursive: true, force: true });
  };
  const open = async (shard: string): Promise<CopyStore> => {
    const path = pathOf(shard);
    try {
      if (witnessedCommit(path) !== undefined) return await openLevelStore(path);
    } catch (error) {
      if (!MillraceError.is(error) || error.code !== "RESTORE_STATE") throw error;
      warn?.(`${path} is damaged, and is rebuilt from the database`);
    }
    await discard(shard);
    await createLevelStore(path);
    return openLevelStore(path);
  };
  return { open, discard };
}

async function requireOurs(path: string): Promise<void> {
  const names = existsSync(path) ? (await readdir(path)).filter((name) => !CLUTTER.has(name)).sort() : [];
  if (names.includes(MANIFEST_FILE)) {
    const wayOut = 'move it into the cluster with "millrace backup" and "millrace restore --cluster"';
    throw refusal(`${path} holds a job that runs on one machine; ${wayOut}, and give each worker an empty folder`);
  }
  const other = names.find((name) => name !== LOCK_FOLDER && name !== LABEL_FILE + DRAFT_SUFFIX);
  if (other !== undefined && !names.includes(LABEL_FILE)) {
    throw refusal(`${path} is not a worker's folder: it holds other files, such as ${other}. Name a new or empty one`);
  }
}

/** Copies of a job that the database does not know may be all that is left of it, so they are never deleted unasked. */
async function labelOf(path: string, job: string): Promise<Label> {
  const file = join(path, LABEL_FILE);
  if (!existsSync(file)) {
    await replaceFile(file, `${JSON.stringify({ millraceWorker: FORMAT_VERSION, job, disk: randomUUID() })}\n`);
  }
  const label = await readFile(file, "utf8")
    .then((text): Label | null => JSON.parse(text))
    .catch(() => null);
  if (label?.millraceWorker === FORMAT_VERSION && label.job === job) return label;
  const problem = `${path} belongs to another job, or to one that was removed or is in another database`;
  throw refusal(`${problem}; check --cluster and the pipeline's name, or delete the folder`);
}

function refusal(message: string): MillraceError {
  return new MillraceError("USE_OTHER_STATE", message);
}
