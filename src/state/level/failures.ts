import { MillraceError, messageOf } from "../../model/errors.js";
import { REMEDY_FOR_DAMAGE } from "../store.js";
import { codeOf } from "./durable-files.js";

export function damagedState(folder: string, finding: string, cause?: unknown): MillraceError {
  return new MillraceError("RESTORE_STATE", `the state in ${folder} is damaged: ${finding}. ${REMEDY_FOR_DAMAGE}`, {
    cause,
  });
}

export function lockedState(folder: string, cause?: unknown): MillraceError {
  return new MillraceError(
    "STOP_OTHER_RUN",
    `the state in ${folder} is locked: another run is using it. Stop that run, or use another state folder`,
    { cause },
  );
}

/** `level` wraps the reason for a failed open in an error that says only that it failed. */
function levelReason(error: unknown): unknown {
  return codeOf(error) === "LEVEL_DATABASE_NOT_OPEN" ? ((error as Error).cause ?? error) : error;
}

export function isLocked(error: unknown): boolean {
  return codeOf(error) === "STOP_OTHER_RUN" || codeOf(levelReason(error)) === "LEVEL_LOCKED";
}

/** LevelDB gives no error numbers, only the system's words for them. */
const UNUSABLE = /permission denied|not permitted|read-only file|not a directory|name too long|symbolic links/i;

/** Names the remedy for an error that LevelDB or the file system gave while working on the state in `folder`. */
export function stateFailure(folder: string, error: unknown): MillraceError {
  const cause = levelReason(error);
  if (isLocked(error)) return lockedState(folder, cause);
  if (MillraceError.is(error)) return error;
  const words = messageOf(cause);
  if (codeOf(cause) === "LEVEL_CORRUPTION") return damagedState(folder, words, cause);
  if (UNUSABLE.test(words) || codeOf(cause) === "ENOENT") {
    const wayOut = "Check its path and permissions, or use another state folder";
    return new MillraceError("USE_OTHER_STATE", `cannot keep state in ${folder} (${words}). ${wayOut}`, { cause });
  }
  const wayOut = "Nothing committed is lost: free some disk space, or mend the disk, and run the job again";
  return new MillraceError("FREE_DISK", `cannot write the state in ${folder} (${words}). ${wayOut}`, { cause });
}
