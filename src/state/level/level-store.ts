import { existsSync } from "node:fs";
import { readFile, rename, rm, rmdir } from "node:fs/promises";
import { join } from "node:path";
import { invariant, type MillraceError, messageOf } from "../../model/errors.js";
import { isEngineKey } from "../row-keys.js";
import type { CompactingStore, Row, RowChange, Snapshot, SnapshotStore } from "../store.js";
import { type CommitMark, decodeMark, encodeMark, MARK_KEY, markOfNewStore } from "./commit-mark.js";
import {
  compactRange,
  type Database,
  openDatabase,
  type ReusableBatch,
  removeDatabaseFiles,
  reusableBatch,
} from "./database.js";
import { codeOf, DRAFT_SUFFIX, makeFolder, replaceFile, syncFolder } from "./durable-files.js";
import { damagedState, lockedState, stateFailure } from "./failures.js";
import { isHeld } from "./folder-lock.js";
import { type Inspection, inspectStore, requireCommit } from "./inspection.js";
import { levelRows, levelSnapshot } from "./level-snapshot.js";
import { LogWatch } from "./log-watch.js";
import { limitMappedTables } from "./mapping-ballast.js";
import { RowSealer, unsealRow } from "./row.js";
import { RowFilter } from "./row-filter.js";
import { scrubSlowly } from "./scrub.js";
import { Witness, witnessPath } from "./witness.js";

const MIB = 2 ** 20;

/**
 * Memory: two write buffers, and each open table's index and filter, a small share of its size. Larger write buffers would
 * save compactions, and lengthen a restart. What is read twice is in the shard's cache, so blocks are hardly kept.
 */
const TUNING = { maxOpenFiles: 500, maxFileSize: 4 * MIB, blockSize: 2048, cacheSize: MIB, writeBufferSize: 16 * MIB };

/** Makes an empty store, durably. The folder must not hold one already. */
export async function createLevelStore(folder: string): Promise<void> {
  try {
    await makeFolder(folder);
    invariant(!existsSync(join(folder, "CURRENT")), `${folder} holds no store yet`);
    await (await openDatabase(folder, { createIfMissing: true, errorIfExists: true })).close();
    await Witness.create(folder, markOfNewStore());
  } catch (error) {
    throw stateFailure(folder, error);
  }
}

/** The last commit known to have ended, found without opening the store. Undefined where there is no whole store. */
export function witnessedCommit(folder: string): number | undefined {
  return Witness.read(folder)?.commit;
}

/** Deletes a store that is not open, whole or half made. Files that are not its own stay. */
export async function removeLevelStore(folder: string): Promise<void> {
  for (const suffix of ["", DRAFT_SUFFIX]) await rm(witnessPath(folder) + suffix, { force: true });
  if (!existsSync(folder)) return;
  await removeDatabaseFiles(folder);
  await rm(join(folder, "LOCK"), { force: true });
  await rmdir(folder).catch((error: unknown) => {
    if (codeOf(error) !== "ENOTEMPTY" && codeOf(error) !== "ENOTDIR") throw error;
  });
}

/** Moves a store that is not open. Its witness is copied first, so it has one wherever a crash leaves it. */
export async function moveLevelStore(from: string, to: string): Promise<void> {
  await replaceFile(witnessPath(to), await readFile(witnessPath(from)));
  await rename(from, to);
}

/**
 * Opens a store that `createLevelStore` made. One that is locked or damaged is refused. The older tables, beyond
 * `tableBudgetBytes`, are checked while it is in use, and damage to them fails the next commit.
 */
export async function openLevelStore(
  folder: string,
  tableBudgetBytes?: number,
): Promise<SnapshotStore & CompactingStore> {
  let database: Database | undefined;
  try {
    const inspection = await inspectAtRest(folder, tableBudgetBytes);
    await limitMappedTables(folder);
    // With `createIfMissing`, LevelDB answers a lost CURRENT by starting afresh and deleting every table.
    database = await openDatabase(folder, { ...TUNING, createIfMissing: false });
    return new LevelStore(folder, database, inspection);
  } catch (error) {
    await database?.close();
    throw stateFailure(folder, error);
  }
}

/** A store that is being written can look damaged, so a finding counts only if it holds with the lock seen free. */
async function inspectAtRest(folder: string, tableBudgetBytes?: number): Promise<Inspection> {
  try {
    return inspectStore(folder, tableBudgetBytes);
  } catch {
    if (await isHeld(folder)) throw lockedState(folder);
    return inspectStore(folder, tableBudgetBytes);
  }
}

class LevelStore implements SnapshotStore, CompactingStore {
  readonly #folder: string;
  readonly #database: Database;
  readonly #batch: ReusableBatch;
  readonly #sealer = new RowSealer();
  readonly #filter: RowFilter;
  readonly #log: LogWatch;
  readonly #witness: Witness;
  readonly #scrubbing = new AbortController();
  #mark: CommitMark;
  #inFlight: Promise<void> | undefined;
  /** After a failed write, LevelDB acknowledges further ones and then loses them. So the first failure is final. */
  #failure: MillraceError | undefined;
  #closing: Promise<void> | undefined;

  constructor(folder: string, database: Database, { mark, unchecked }: Inspection) {
    this.#folder = folder;
    this.#database = database;
    this.#filter = new RowFilter(folder, database);
    // The last owner may have committed between the inspection and the lock.
    this.#mark = decodeMark(this.get(MARK_KEY)) ?? { ...mark, commit: 0 };
    requireCommit(folder, this.#mark.commit, mark.commit);
    this.#batch = reusableBatch(database);
    this.#log = new LogWatch(folder);
    this.#witness = new Witness(folder);
    scrubSlowly(folder, unchecked, this.#scrubbing.signal).catch((error: unknown) => {
      this.#failure ??= stateFailure(folder, error);
    });
  }

  get(key: Uint8Array): Buffer | undefined {
    invariant(this.#closing === undefined, "a closed store is not read");
    if (this.#filter.rulesOut(key)) return undefined;
    let stored: Buffer | undefined;
    try {
      stored = this.#database.getSync(key);
    } catch (error) {
      throw this.#damaged(`a row cannot be read (${messageOf(error)})`, error);
    }
    if (stored === undefined) {
      this.#filter.noteMiss();
      return undefined;
    }
    const value = unsealRow(key, stored);
    if (value === undefined) throw this.#damaged("a row fails its checksum");
    return value;
  }

  async commit(changes: readonly RowChange[]): Promise<void> {
    if (this.#failure) throw this.#failure;
    invariant(this.#inFlight === undefined && this.#closing === undefined, "an open store commits one batch at a time");
    try {
      this.#inFlight = this.#write(changes, { ...this.#mark, commit: this.#mark.commit + 1 });
      await this.#inFlight;
    } catch (error) {
      this.#failure = stateFailure(this.#folder, error);
      throw this.#failure;
    } finally {
      this.#inFlight = undefined;
    }
  }

  /** The one seek. Passing deleted rows can take long, but it runs on another thread, and no turn waits for it. */
  async keys(from: Uint8Array, to: Uint8Array, limit: number): Promise<Uint8Array[]> {
    invariant(this.#closing === undefined, "a closed store is not read");
    try {
      const keys = await this.#database.keys({ gte: from, lt: to, limit }).all();
      return keys.filter(isEngineKey);
    } catch (error) {
      throw stateFailure(this.#folder, error);
    }
  }

  async compact(from: Uint8Array, to: Uint8Array): Promise<void> {
    try {
      await compactRange(this.#database, from, to);
    } catch (error) {
      throw stateFailure(this.#folder, error);
    }
  }

  rows(from: Uint8Array, to: Uint8Array): Promise<Row[]> {
    return levelRows(this.#folder, this.#database, from, to);
  }

  snapshot(): Snapshot {
    invariant(this.#closing === undefined, "a closed store is not read");
    return levelSnapshot(this.#folder, this.#database);
  }

  close(): Promise<void> {
    this.#scrubbing.abort();
    this.#closing ??= Promise.allSettled([this.#inFlight]).then(() => {
      this.#witness.close();
      return this.#database.close();
    });
    return this.#closing;
  }

  async #write(changes: readonly RowChange[], mark: CommitMark): Promise<void> {
    this.#filter.beforeCommit(changes);
    const batch = this.#batch;
    batch._clear();
    batch._put(MARK_KEY, this.#sealer.seal(MARK_KEY, encodeMark(mark)));
    for (const { key, value } of changes) {
      invariant(isEngineKey(key), "a row's key starts with a byte below 0xFF");
      if (value === undefined) batch._del(key);
      else batch._put(key, this.#sealer.seal(key, value));
    }
    await batch._write({ sync: true });
    if (this.#log.movedOn()) await Promise.all([syncFolder(this.#folder), limitMappedTables(this.#folder)]);
    this.#witness.record(mark);
    this.#mark = mark;
  }

  /** A handler may catch what `get` throws, so the damage also fails every later commit. */
  #damaged(finding: string, cause?: unknown): MillraceError {
    const damage = damagedState(this.#folder, finding, cause);
    this.#failure ??= damage;
    return damage;
  }
}
