import { existsSync } from "node:fs";
import { rm, rmdir } from "node:fs/promises";
import { join } from "node:path";
import { invariant, type MillraceError, messageOf } from "../../model/errors.js";
import { isEngineKey } from "../row-keys.js";
import type { CompactingStore, Row, RowChange, Snapshot, SnapshotStore } from "../store.js";
import { COMMIT_NUMBER_KEY, decodeCommitNumber, encodeCommitNumber, WITNESS_FILE, Witness } from "./commit-number.js";
import { type Database, openDatabase, type ReusableBatch, removeDatabaseFiles, reusableBatch } from "./database.js";
import { codeOf, DRAFT_SUFFIX, makeFolder, syncFolder } from "./durable-files.js";
import { damagedState, isLocked, stateFailure } from "./failures.js";
import { inspectStore, requireCommit } from "./inspection.js";
import { levelRows, levelSnapshot } from "./level-snapshot.js";
import { LogWatch } from "./log-watch.js";
import { limitMappedTables } from "./mapping-ballast.js";
import { RowSealer, unsealRow } from "./row.js";

const MIB = 2 ** 20;

/** Memory: two write buffers, the cache, and each open table's index and filter, about 4% of its size. */
const TUNING = { maxOpenFiles: 500, maxFileSize: 4 * MIB, cacheSize: 8 * MIB, writeBufferSize: 8 * MIB };

/** Makes an empty store, durably. The folder must not hold one already. */
export async function createLevelStore(folder: string): Promise<void> {
  try {
    await makeFolder(folder);
    invariant(!existsSync(join(folder, WITNESS_FILE)), `${folder} holds no store yet`);
    await (await openDatabase(folder, { createIfMissing: true, errorIfExists: true })).close();
    await Witness.create(folder);
  } catch (error) {
    throw stateFailure(folder, error);
  }
}

/** The last commit known to have ended, found without opening the store. Undefined where there is no whole store. */
export function witnessedCommit(folder: string): number | undefined {
  return Witness.read(folder);
}

/** Deletes a store that is not open, whole or half made. Files that are not its own stay. */
export async function removeLevelStore(folder: string): Promise<void> {
  if (!existsSync(folder)) return;
  await removeDatabaseFiles(folder);
  for (const name of [WITNESS_FILE, WITNESS_FILE + DRAFT_SUFFIX, "LOCK"]) await rm(join(folder, name), { force: true });
  await rmdir(folder).catch((error: unknown) => {
    if (codeOf(error) !== "ENOTEMPTY") throw error;
  });
}

/** Opens a store that `createLevelStore` made. One that is locked or damaged is refused. */
export async function openLevelStore(folder: string): Promise<SnapshotStore & CompactingStore> {
  let database: Database | undefined;
  try {
    const expectedCommit = await inspectAtRest(folder);
    await limitMappedTables(folder);
    // With `createIfMissing`, LevelDB answers a lost CURRENT by starting afresh and deleting every table.
    database = await openDatabase(folder, { ...TUNING, createIfMissing: false });
    return new LevelStore(folder, database, expectedCommit);
  } catch (error) {
    await database?.close();
    throw stateFailure(folder, error);
  }
}

/** A store that is being written can look damaged, so a finding counts only if it holds with the lock seen free. */
async function inspectAtRest(folder: string): Promise<number> {
  try {
    return inspectStore(folder);
  } catch {
    // These options always fail, just after trying the lock and before touching any data.
    await openDatabase(folder, { createIfMissing: false, errorIfExists: true }).catch((error: unknown) => {
      if (isLocked(error)) throw error;
    });
    return inspectStore(folder);
  }
}

class LevelStore implements SnapshotStore, CompactingStore {
  readonly #folder: string;
  readonly #database: Database;
  readonly #batch: ReusableBatch;
  readonly #sealer = new RowSealer();
  readonly #log: LogWatch;
  readonly #witness: Witness;
  #lastCommit: number;
  #lastCommitCompacted: number;
  #inFlight: Promise<void> | undefined;
  /** After a failed write, LevelDB acknowledges further ones and then loses them. So the first failure is final. */
  #failure: MillraceError | undefined;
  #closing: Promise<void> | undefined;

  constructor(folder: string, database: Database, expectedCommit: number) {
    this.#folder = folder;
    this.#database = database;
    const stored = this.get(COMMIT_NUMBER_KEY);
    this.#lastCommit = stored === undefined ? 0 : decodeCommitNumber(stored);
    this.#lastCommitCompacted = this.#lastCommit;
    requireCommit(folder, this.#lastCommit, expectedCommit);
    this.#batch = reusableBatch(database);
    this.#log = new LogWatch(folder);
    this.#witness = new Witness(folder);
  }

  get(key: Uint8Array): Buffer | undefined {
    invariant(this.#closing === undefined, "a closed store is not read");
    let stored: Buffer | undefined;
    try {
      stored = this.#database.getSync(key);
    } catch (error) {
      throw this.#damaged(`a row cannot be read (${messageOf(error)})`, error);
    }
    if (stored === undefined) return undefined;
    const value = unsealRow(key, stored);
    if (value === undefined) throw this.#damaged("a row fails its checksum");
    return value;
  }

  async commit(changes: readonly RowChange[]): Promise<void> {
    if (this.#failure) throw this.#failure;
    invariant(this.#inFlight === undefined && this.#closing === undefined, "an open store commits one batch at a time");
    try {
      this.#inFlight = this.#write(changes, this.#lastCommit + 1);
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

  /** It moves on to a new write-ahead log, and a log that is left empty would look like damage after a crash. */
  async compact(from: Uint8Array, to: Uint8Array): Promise<void> {
    invariant(this.#lastCommit > this.#lastCommitCompacted, "a commit comes before each compaction");
    const database = this.#database as unknown as { compactRange(from: Uint8Array, to: Uint8Array): Promise<void> };
    this.#lastCommitCompacted = this.#lastCommit;
    try {
      await database.compactRange(from, to);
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
    this.#closing ??= Promise.allSettled([this.#inFlight]).then(() => {
      this.#witness.close();
      return this.#database.close();
    });
    return this.#closing;
  }

  async #write(changes: readonly RowChange[], commit: number): Promise<void> {
    const batch = this.#batch;
    batch._clear();
    batch._put(COMMIT_NUMBER_KEY, this.#sealer.seal(COMMIT_NUMBER_KEY, encodeCommitNumber(commit)));
    for (const { key, value } of changes) {
      invariant(isEngineKey(key), "a row's key starts with a byte below 0xFF");
      if (value === undefined) batch._del(key);
      else batch._put(key, this.#sealer.seal(key, value));
    }
    await batch._write({ sync: true });
    if (this.#log.movedOn()) await Promise.all([syncFolder(this.#folder), limitMappedTables(this.#folder)]);
    this.#witness.record(commit);
    this.#lastCommit = commit;
  }

  /** A handler may catch what `get` throws, so the damage also fails every later commit. */
  #damaged(finding: string, cause?: unknown): MillraceError {
    const damage = damagedState(this.#folder, finding, cause);
    this.#failure ??= damage;
    return damage;
  }
}
