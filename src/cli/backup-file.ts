import { randomBytes } from "node:crypto";
import { createReadStream, rmSync, statSync } from "node:fs";
import { open, rename } from "node:fs/promises";
import { dirname } from "node:path";
import { MAGIC } from "../backup/frames.js";
import { type BackupContents, verifyBackup } from "../backup/read-backup.js";
import { refuseOtherUrl } from "../connectors/archive/open-store.js";
import { isS3Url } from "../connectors/s3/location.js";
import { MillraceError, messageOf } from "../model/errors.js";
import { makeFolder, syncFolder } from "../state/level/durable-files.js";
import { signalStatus, usageError } from "./exit.js";

const READ_BYTES = 1 << 20;

type Chunks = AsyncIterable<Uint8Array>;

export function backupName(path: string): string {
  return path === "-" ? "on stdin" : path;
}

export async function* readBackupFile(path: string): Chunks {
  if (path === "-" && process.stdin.isTTY) throw usageError("stdin is a terminal; pipe a backup in, or name its file");
  if (isS3Url(path)) return yield* (await import("./backup-object.js")).readBackupObject(path);
  refuseOtherUrl(path);
  try {
    yield* path === "-" ? process.stdin : createReadStream(path, { highWaterMark: READ_BYTES });
  } catch (cause) {
    throw new MillraceError("FIX_INPUT", `cannot read the backup ${backupName(path)} (${messageOf(cause)})`, { cause });
  }
}

/** Verifies a backup as it is written. A file gets its name only once it is whole and synced. */
export async function saveBackup(path: string, chunks: Chunks): Promise<BackupContents> {
  try {
    if (isS3Url(path)) return await saveToS3(path, chunks);
    refuseOtherUrl(path);
    return await (path === "-" ? saveToStdout(chunks) : saveToFile(path, chunks));
  } catch (error) {
    if (MillraceError.is(error)) throw error;
    // With no cause, so that a closed pipe is not taken for a reader that has seen enough.
    throw new MillraceError(
      "FIX_OUTPUT",
      `cannot write the backup to ${path === "-" ? "stdout" : path} (${messageOf(error)})`,
    );
  }
}

function saveToStdout(chunks: Chunks): Promise<BackupContents> {
  if (process.stdout.isTTY) throw usageError("stdout is a terminal; pipe the backup somewhere, or name a file");
  const write = (chunk: Uint8Array): Promise<void> =>
    new Promise((resolve, reject) => process.stdout.write(chunk, (error) => (error ? reject(error) : resolve())));
  return copyVerified(chunks, write);
}

async function saveToFile(path: string, chunks: Chunks): Promise<BackupContents> {
  await requireReplaceable(path);
  await makeFolder(dirname(path));
  // Two backups to one name must not write into each other.
  const partial = `${path}.${randomBytes(4).toString("hex")}.partial`;
  process.on("exit", () => rmSync(partial, { force: true }));
  for (const signal of ["SIGINT", "SIGTERM"] as const) process.on(signal, () => process.exit(signalStatus(signal)));
  // It holds all of the job's data, so it is for its owner alone.
  const file = await open(partial, "wx", 0o600);
  try {
    const contents = await copyVerified(chunks, (chunk) => file.writeFile(chunk));
    await file.datasync();
    await rename(partial, path);
    await syncFolder(dirname(path));
    return contents;
  } finally {
    await file.close();
  }
}

async function saveToS3(url: string, chunks: Chunks): Promise<BackupContents> {
  const { saveBackupObject } = await import("./backup-object.js");
  return saveBackupObject(url, (write) => copyVerified(chunks, write));
}

function copyVerified(chunks: Chunks, write: (chunk: Uint8Array) => Promise<void>): Promise<BackupContents> {
  async function* copied(): Chunks {
    for await (const chunk of chunks) {
      await write(chunk);
      yield chunk;
    }
  }
  return verifyBackup("that was being made", copied());
}

/** A slip of the hand must not cost an input or an output. */
async function requireReplaceable(path: string): Promise<void> {
  if (path === "") throw usageError('the path is empty; name a file, or "-" for stdout');
  const found = statSync(path, { throwIfNoEntry: false });
  if (found === undefined) return;
  if (!found.isFile()) throw usageError(`${path} is not a plain file; name one, or "-" for stdout`);
  for await (const start of createReadStream(path, { end: MAGIC.length - 1 })) {
    if (!MAGIC.equals(start)) throw usageError(`${path} exists, and is not a backup; name another file`);
  }
}
