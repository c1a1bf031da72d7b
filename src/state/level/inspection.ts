import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { COMMIT_NUMBER_BYTES, COMMIT_NUMBER_KEY, decodeCommitNumber, WITNESS_FILE, Witness } from "./commit-number.js";
import { codeOf } from "./durable-files.js";
import { damagedState } from "./failures.js";
import { type LiveFiles, liveFiles, logNumbers, numberedFile } from "./live-files.js";
import { type LogContents, readLog } from "./log-file.js";
import { isTableIntact } from "./table-file.js";

/** How much of the newest tables is checked block by block. It bounds the time that a restart takes. */
const TABLE_BUDGET_BYTES = 256 * 2 ** 20;

/** A logged batch: sequence (8) | count (4) | then its first row: kind (1) | key length (1) | key | length (1). */
const COMMIT_NUMBER_OFFSET = 12 + 2 + COMMIT_NUMBER_KEY.length + 1;

/**
 * Looks for the damage that LevelDB would pass over, and would make permanent by opening. It only reads.
 * Returns the commit that the database must have reached. Its verdict holds only if no one is writing.
 */
export function inspectStore(folder: string, tableBudgetBytes: number = TABLE_BUDGET_BYTES): number {
  const live = readManifest(folder);
  const witnessed = Witness.read(folder);
  if (witnessed === undefined) throw damagedState(folder, `${WITNESS_FILE} is missing or garbled`);
  const logged = lastLoggedCommit(folder, live);
  if (logged !== undefined) requireCommit(folder, logged, witnessed);
  checkTables(folder, live, tableBudgetBytes);
  return logged ?? witnessed;
}

export function requireCommit(folder: string, reached: number, expected: number): void {
  if (reached < expected) throw damagedState(folder, `it ends at commit ${reached}, but ${expected} were made`);
}

function readManifest(folder: string): LiveFiles {
  const name = /^(MANIFEST-\d+)\n$/.exec(readPart(folder, "CURRENT").toString("latin1"))?.[1];
  if (name === undefined) throw damagedState(folder, "CURRENT is garbled");
  const edits = readEntries(folder, name);
  if (edits.length === 0) throw damagedState(folder, `${name} is empty or garbled`);
  return liveFiles(edits);
}

/** Checks that the logs hold an unbroken run of commits. Undefined when they hold none. */
function lastLoggedCommit(folder: string, { oldestLog }: LiveFiles): number | undefined {
  let last: number | undefined;
  for (const log of [oldestLog, ...logNumbers(folder).filter((number) => number > oldestLog)]) {
    const name = numberedFile(log, "log");
    for (const batch of readEntries(folder, name)) {
      const head = Buffer.concat(batch, COMMIT_NUMBER_OFFSET + COMMIT_NUMBER_BYTES);
      const commit = decodeCommitNumber(head.subarray(COMMIT_NUMBER_OFFSET));
      // Commits move on to a later log only when the one before is full, so that one cannot be empty.
      const follows = last === undefined ? log === oldestLog : commit === last + 1;
      if (!follows) throw damagedState(folder, `what came before commit ${commit} in ${name} is missing`);
      last = commit;
    }
  }
  return last;
}

function checkTables(folder: string, { tables }: LiveFiles, budgetBytes: number): void {
  let checkedBytes = 0;
  for (const { number, sizeBytes } of tables) {
    const name = numberedFile(number, "ldb");
    const found = statSync(join(folder, name), { throwIfNoEntry: false });
    if (found === undefined) throw damagedState(folder, `${name} is missing`);
    if (found.size !== sizeBytes) throw damagedState(folder, `${name} has ${found.size} bytes, not ${sizeBytes}`);
    if (checkedBytes >= budgetBytes) continue;
    if (!isTableIntact(readPart(folder, name))) throw damagedState(folder, `${name} fails its checksums`);
    checkedBytes += sizeBytes;
  }
}

function readEntries(folder: string, name: string): LogContents["entries"] {
  const { entries, damagedAt } = readLog(readPart(folder, name));
  if (damagedAt !== undefined) throw damagedState(folder, `${name} fails its checksum at byte ${damagedAt}`);
  return entries;
}

function readPart(folder: string, name: string): Buffer {
  try {
    return readFileSync(join(folder, name));
  } catch (error) {
    if (codeOf(error) === "ENOENT") throw damagedState(folder, `${name} is missing`, error);
    if (codeOf(error) === "EIO") throw damagedState(folder, `the disk cannot read ${name}`, error);
    throw error;
  }
}
