import { type BigIntStats, closeSync, fstatSync, openSync, readSync, statSync } from "node:fs";
import { MillraceError, messageOf } from "../../model/errors.js";

/** A file as it was seen at one moment. */
export interface InputFile {
  /** Absolute, with the links among its folders resolved: the same from any working directory. `-` is stdin. */
  readonly path: string;
  /** As the user wrote it, for messages. */
  readonly shown: string;
  /** Stays the same when the file is renamed. */
  readonly id: string;
  readonly sizeBytes: number;
  readonly modifiedMs: number;
  /** Can be read only once: stdin or a named pipe. */
  readonly pipe: boolean;
}

export const STDIN: InputFile = { path: "-", shown: "stdin", id: "-", sizeBytes: 0, modifiedMs: 0, pipe: true };

/** Undefined if nothing is there. */
export function statInput(path: string, shown: string): InputFile | "folder" | undefined {
  let stats: BigIntStats;
  try {
    stats = statSync(path, { bigint: true });
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw unreadable(shown, error);
  }
  if (stats.isDirectory()) return "folder";
  const modifiedMs = Number(stats.mtimeNs / 1000n) / 1000;
  return { path, shown, id: idOf(stats), sizeBytes: Number(stats.size), modifiedMs, pipe: !stats.isFile() };
}

/** Changes whenever the file is written to. */
export function stampOf(file: InputFile): string {
  return `${file.sizeBytes}@${file.modifiedMs}`;
}

export function unreadable(shown: string, cause: unknown): MillraceError {
  if (MillraceError.is(cause)) return cause;
  return new MillraceError("FIX_INPUT", `cannot read ${shown}: ${messageOf(cause)}`, { cause });
}

export function isMissing(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === "ENOENT" || code === "ENOTDIR";
}

let birthTimesAreReal: boolean | undefined;

/**
 * A deleted file's inode is soon used again, so its birth time is part of its identity. Where Linux cannot tell Node
 * birth times, Node gives change times instead, which would make every write a new file; /proc shows which it is.
 */
function idOf({ dev, ino, birthtimeNs }: BigIntStats): string {
  birthTimesAreReal ??= process.platform !== "linux" || statSync("/proc", { throwIfNoEntry: false })?.birthtimeMs === 0;
  return `${dev.toString(36)}:${ino.toString(36)}:${birthTimesAreReal ? birthtimeNs.toString(36) : ""}`;
}

/** Descriptors that one reader may keep between reads. Any further file is opened for each read. */
export class DescriptorBudget {
  left = 64;
}

/** Reads one file by offset. While it keeps its descriptor, it can finish a file that was renamed or deleted. */
export class FileHandle {
  private kept: number | undefined;

  constructor(
    /** Updated when the file is found under a new name. */
    public file: InputFile,
    private readonly budget: DescriptorBudget,
  ) {}

  get isKept(): boolean {
    return this.kept !== undefined;
  }

  /** Fewer bytes than asked for at the end of the file. Undefined when it is no longer at its path. */
  read(offset: number, sizeBytes: number, scratch?: Buffer): Buffer | undefined {
    let descriptor = this.kept;
    try {
      descriptor ??= openSync(this.file.path, "r");
      if (descriptor !== this.kept && idOf(fstatSync(descriptor, { bigint: true })) !== this.file.id) return undefined;
      if (this.kept === undefined && this.budget.left > 0) {
        this.budget.left--;
        this.kept = descriptor;
      }
      const bytes =
        scratch && sizeBytes <= scratch.length
          ? scratch.subarray(0, sizeBytes)
          : Buffer.allocUnsafe(Math.max(0, Math.min(sizeBytes, fstatSync(descriptor).size - offset)));
      let filled = 0;
      for (let count = 1; count > 0 && filled < bytes.length; filled += count) {
        count = readSync(descriptor, bytes, filled, bytes.length - filled, offset + filled);
      }
      return bytes.subarray(0, filled);
    } catch (error) {
      if (isMissing(error)) return undefined;
      throw unreadable(this.file.shown, error);
    } finally {
      if (descriptor !== undefined && descriptor !== this.kept) closeSync(descriptor);
    }
  }

  close(): void {
    if (this.kept === undefined) return;
    closeSync(this.kept);
    this.kept = undefined;
    this.budget.left++;
  }
}
