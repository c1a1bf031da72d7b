import { closeSync, openSync, readFileSync, writeSync } from "node:fs";
import { type CommitMark, decodeMark, encodeMark, MARK_KEY } from "./commit-mark.js";
import { codeOf, replaceFile } from "./durable-files.js";
import { sealRow, unsealRow } from "./row.js";

// Once a commit is synced, its mark is written again to the witness: a file that LevelDB knows nothing of. The
// witness is not synced, so at every instant
//
//   commit in the witness <= commit in the database
//
// and a database that is behind its witness has lost commits. It lies beside the store's folder and not in it, so
// that it also tells when an older copy, or another store, has taken that folder's place.

export function witnessPath(folder: string): string {
  return `${folder}.witness`;
}

export class Witness {
  readonly #fd: number;

  static create(folder: string, mark: CommitMark): Promise<void> {
    return replaceFile(witnessPath(folder), sealRow(MARK_KEY, encodeMark(mark)));
  }

  /** Undefined when the witness is missing or garbled. */
  static read(folder: string): CommitMark | undefined {
    try {
      return decodeMark(unsealRow(MARK_KEY, readFileSync(witnessPath(folder))));
    } catch (error) {
      if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return undefined;
      throw error;
    }
  }

  constructor(folder: string) {
    this.#fd = openSync(witnessPath(folder), "r+");
  }

  /** Overwrites a few bytes of one sector, which a crash cannot tear. */
  record(mark: CommitMark): void {
    const stored = sealRow(MARK_KEY, encodeMark(mark));
    writeSync(this.#fd, stored, 0, stored.length, 0);
  }

  close(): void {
    closeSync(this.#fd);
  }
}
