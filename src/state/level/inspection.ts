import { readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { type CommitMark, decodeMark, MARK_BYTES, MARK_KEY } from "./commit-mark.js";
import { codeOf } from "./durable-files.js";
import { damagedState } from "./failures.js";
import { type LiveFiles, type LiveTable, liveFiles, logNumbers, numberedFile } from "./live-files.js";
import { type LogContents, readLog } from "./log-file.js";
import { CHECKSUM_BYTES, unsealRow } from "./row.js";
import { isTableIntact, latestValueIn } from "./table-file.js";
import { Witness, witnessPath } from "./witness.js";

/** How much of the newest tables is checked block by block. It bounds the time that a restart takes. */
const TABLE_BUDGET_BYTES = 256 * 2 ** 20;

/** A logged batch: sequence (8) | count (4) | then its first row: kind (1) | key length (1) | key | length (1) | value. */
const MARK_OFFSET = 12 + 2 + MARK_KEY.length + 1;

export interface Inspection {
  /** The last commit in the files. */
  readonly mark: CommitMark;
  /** The tables beyond the budget, of which only the sizes are known to be right. */
  readonly unchecked: readonly LiveTable[];
}

/**
 * Looks for the damage that LevelDB would pass over, and would make permanent by opening: there must be an unbroken
 * run of commits from the tables, through the logs, to the witness. It only reads. Its verdict holds only if no one
 * is writing.
 */
export function inspectStore(folder: string, tableBudgetBytes: number = TABLE_BUDGET_BYTES): Inspection {
  const live = readLiveFiles(folder);
  const witnessed = Witness.read(folder);
  const witness = basename(witnessPath(folder));
  if (witnessed === undefined) throw damagedState(folder, `${witness}, beside it, is missing or garbled`);
  const unchecked = checkTables(folder, live.tables, tableBudgetBytes);
  const mark = lastLoggedMark(folder, live, lastFiledMark(folder, live) ?? { ...witnessed, commit: 0 });
  if (mark.storeId !== witnessed.storeId) {
    throw damagedState(folder, `it is another shard's or another job's, and not the store that ${witness} knows`);
  }
  requireCommit(folder, mark.commit, witnessed.commit);
  return { mark, unchecked };
}

export function requireCommit(folder: string, reached: number, expected: number): void {
  if (reached < expected) throw damagedState(folder, `it ends at commit ${reached}, but ${expected} were made`);
}

export function readLiveFiles(folder: string): LiveFiles {
  const manifest = /^(MANIFEST-\d+)\n$/.exec(readPart(folder, "CURRENT").toString("latin1"))?.[1];
  if (manifest === undefined) throw damagedState(folder, "CURRENT is garbled");
  const edits = readEntries(folder, manifest);
  if (edits.length === 0) throw damagedState(folder, `${manifest} is empty or garbled`);
  return liveFiles(manifest, edits);
}

export function rottenTable(folder: string, { name }: LiveTable): Error {
  return damagedState(folder, `${name} fails its checksums`);
}

/** Returns those that the budget did not reach. */
function checkTables(folder: string, tables: readonly LiveTable[], budgetBytes: number): LiveTable[] {
  const unchecked: LiveTable[] = [];
  let checkedBytes = 0;
  for (const table of tables) {
    const { name, sizeBytes } = table;
    const found = statSync(join(folder, name), { throwIfNoEntry: false });
    if (found === undefined) throw damagedState(folder, `${name} is missing`);
    if (found.size !== sizeBytes) throw damagedState(folder, `${name} has ${found.size} bytes, not ${sizeBytes}`);
    if (checkedBytes >= budgetBytes) unchecked.push(table);
    else if (!isTableIntact(readPart(folder, name))) throw rottenTable(folder, table);
    checkedBytes += sizeBytes;
  }
  return unchecked;
}

/** The mark has the last of all keys, so each table that holds one ends with one. Undefined when none does. */
function lastFiledMark(folder: string, { tables }: LiveFiles): CommitMark | undefined {
  const [latest] = tables
    .filter(({ last }) => last.key.equals(MARK_KEY))
    .sort((a, b) => b.last.sequence - a.last.sequence);
  if (latest === undefined) return undefined;
  const stored = latestValueIn(readPart(folder, latest.name), MARK_KEY);
  const mark = stored && decodeMark(unsealRow(MARK_KEY, stored));
  if (mark === undefined) throw rottenTable(folder, latest);
  return mark;
}

function lastLoggedMark(folder: string, { oldestLog }: LiveFiles, filed: CommitMark): CommitMark {
  let last = filed;
  for (const log of [oldestLog, ...logNumbers(folder).filter((number) => number > oldestLog)]) {
    const name = numberedFile(log, "log");
    for (const batch of readEntries(folder, name)) {
      const start = Buffer.concat(batch, MARK_OFFSET + MARK_BYTES + CHECKSUM_BYTES);
      const mark = decodeMark(unsealRow(MARK_KEY, start.subarray(MARK_OFFSET)));
      if (mark === undefined || (last.commit > 0 && mark.storeId !== last.storeId)) {
        throw damagedState(folder, `${name} holds a write by another program, or to another store`);
      }
      if (mark.commit !== last.commit + 1) {
        throw damagedState(folder, `commit ${mark.commit} in ${name} comes after commit ${last.commit}`);
      }
      last = mark;
    }
  }
  return last;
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
