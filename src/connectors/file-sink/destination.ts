import { MillraceError, messageOf } from "../../model/errors.js";
import { codeOf } from "../../state/level/durable-files.js";

/** Where a file sink's bytes end up. */
export interface Destination {
  /** Adds whole lines after those of the call before. */
  append(lines: Uint8Array): Promise<void>;
  close(): Promise<void>;
}

const NO_ROOM = new Set<string | undefined>(["ENOSPC", "EDQUOT", "EFBIG", "EIO"]);

/** Names the remedy for a system error, which stays as the `cause`. */
export function outputFailure(name: string, cause: unknown): MillraceError {
  if (MillraceError.is(cause)) return cause;
  const problem = `cannot write ${name} (${messageOf(cause)})`;
  if (NO_ROOM.has(codeOf(cause))) {
    const wayOut = "Free some disk space, or mend the disk, and run the job again: with a state folder, it resumes";
    return new MillraceError("FREE_DISK", `${problem}. ${wayOut}`, { cause });
  }
  const wayOut = codeOf(cause) === "EPIPE" ? "Its reader has gone" : "Check the path and its permissions";
  return new MillraceError("FIX_OUTPUT", `${problem}. ${wayOut}`, { cause });
}

export function notAsLeft(path: string, finding: string): MillraceError {
  const wayOut = "Put back the file that the job wrote, or start over with a new state folder";
  return new MillraceError("FIX_OUTPUT", `${path} is not this job's output as it left it: ${finding}. ${wayOut}`);
}

export function aheadOfBackup(path: string, sizeBytes: number, backupBytes: number): MillraceError {
  const sizes = `it has ${sizeBytes} bytes, and the job had made ${backupBytes} by then`;
  const problem = `${path} is ahead of the backup that the job was restored from: ${sizes}`;
  const wayOut = `cut the file back with "truncate -s ${backupBytes}", or restore with --rewind-outputs`;
  return new MillraceError("FIX_OUTPUT", `${problem}. The job will make the rest again from its input, so ${wayOut}`);
}

export function behindBackup(path: string, finding: string): MillraceError {
  const wayOut = "Put back a copy made after the backup; or move any such file away, and restore with --new-outputs";
  return new MillraceError("FIX_OUTPUT", `${path} is not the output of the job in the backup: ${finding}. ${wayOut}`);
}
