import { closeSync, openSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { codeOf, replaceFile } from "./durable-files.js";
import { RowSealer, unsealRow } from "./row.js";

// Commits are numbered from 1. Each writes its number as its first row, and once it is synced, again to the
// witness: a file that LevelDB knows nothing of. The witness is not synced, so at every instant
//
//   number in the witness <= number in the database
//
// and a database that is behind its witness has lost commits.

/** Keys that start with 0xFF are the store's own. */
export const COMMIT_NUMBER_KEY = Buffer.from([0xff, 0x01]);
export const COMMIT_NUMBER_BYTES = 6;
export const WITNESS_FILE = "WITNESS";

export function encodeCommitNumber(commit: number): Buffer {
  const bytes = Buffer.allocUnsafe(COMMIT_NUMBER_BYTES);
  bytes.writeUIntLE(commit, 0, COMMIT_NUMBER_BYTES);
  return bytes;
}

export function decodeCommitNumber(bytes: Buffer): number {
  return bytes.readUIntLE(0, COMMIT_NUMBER_BYTES);
}

export class Witness {
  readonly #fd: number;
  readonly #sealer = new RowSealer();

  static create(folder: string): Promise<void> {
    return replaceFile(join(folder, WITNESS_FILE), new RowSealer().seal(COMMIT_NUMBER_KEY, encodeCommitNumber(0)));
  }

  /** Undefined when the witness is missing or garbled. */
  static read(folder: string): number | undefined {
    try {
      const value = unsealRow(COMMIT_NUMBER_KEY, readFileSync(join(folder, WITNESS_FILE)));
      return value?.length === COMMIT_NUMBER_BYTES ? decodeCommitNumber(value) : undefined;
    } catch (error) {
      if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return undefined;
      throw error;
    }
  }

  constructor(folder: string) {
    this.#fd = openSync(join(folder, WITNESS_FILE), "r+");
  }

  /** Overwrites a few bytes of one sector, which a crash cannot tear. */
  record(commit: number): void {
    const stored = this.#sealer.seal(COMMIT_NUMBER_KEY, encodeCommitNumber(commit));
    writeSync(this.#fd, stored, 0, stored.length, 0);
  }

  close(): void {
    closeSync(this.#fd);
  }
}
