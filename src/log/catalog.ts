import { millrace } from "../generated/log.js";
import type { RowChange, Store } from "../state/store.js";
import { Arena } from "./arena.js";
import { DEFAULT_RETENTION_MS, MAX_LOGS } from "./limits.js";
import { firstShards } from "./lineage.js";
import { Log } from "./log.js";
import { LogRefusal, quoted, requireName } from "./refusal.js";
import type { LogView } from "./rows.js";
import { CATALOG_KEY, headKey, producerKey, settingsKey } from "./rows.js";

const { StoredCatalog } = millrace.stored.v1;

const NAMES_IN_A_REFUSAL = 10;

/** A log's name, and unless it is `""`, the id that the log must have. */
export interface LogAddress {
  readonly log: string;
  readonly logId: string;
}

/** A number that is 0 takes its default. */
export interface NewLog {
  readonly log: string;
  readonly shards: number;
  readonly retentionMs: number;
  readonly retentionBytes: number;
  readonly producers: readonly string[];
  readonly requestId: string;
}

export function findLog<Found extends Pick<LogView, "settings">>(
  byName: ReadonlyMap<string, Found>,
  { log, logId }: LogAddress,
): Found {
  const found = byName.get(log);
  if (found === undefined) {
    requireName(log, "log");
    const names = [...byName.keys()].sort().slice(0, NAMES_IN_A_REFUSAL).map(quoted).join(", ");
    const others = byName.size === 0 ? "none" : byName.size > NAMES_IN_A_REFUSAL ? `${names} and more` : names;
    throw new LogRefusal("NOT_FOUND", `there is no log ${quoted(log)}; the server has ${others}`);
  }
  if (logId === "" || logId === found.settings.id) return found;
  const problem = `the log ${quoted(log)} has the id ${found.settings.id}, not ${quoted(logId)}`;
  throw new LogRefusal("NOT_FOUND", `${problem}: it was deleted and made again, or the id or cursor is another log's`);
}

/** The server's logs as the commit loop has them, and which of them the next commit must write. */
export class Catalog {
  readonly byName = new Map<string, Log>();
  /** Also those that are deleted and still have rows. */
  readonly byNumber = new Map<number, Log>();
  readonly #store: Store;
  readonly #arena = new Arena();
  readonly #changed = new Set<Log>();
  readonly #erased: Uint8Array[] = [];
  #nextLog: number;
  #isListChanged = false;

  constructor(store: Store) {
    this.#store = store;
    const stored = StoredCatalog.decode(store.get(CATALOG_KEY) ?? new Uint8Array());
    this.#nextLog = stored.nextLog;
    for (const number of stored.logs) this.#enter(Log.load(store, this.#arena, number));
  }

  /** The log, which the next commit will write. */
  change(log: Log): Log {
    this.#changed.add(log);
    return log;
  }

  create(request: NewLog, id: string, nowMs: number): Log {
    const { log: name, retentionBytes, requestId } = request;
    requireName(name, "log");
    const existing = this.byName.get(name);
    if (existing && requestId !== "" && existing.settings.requestId === requestId) return existing;
    if (existing) throw new LogRefusal("ALREADY_EXISTS", `there is a log ${quoted(name)} already`);
    if (this.byName.size === MAX_LOGS) {
      throw new LogRefusal("RESOURCE_EXHAUSTED", `a server has at most ${MAX_LOGS} logs; delete some`);
    }
    const retention = { retentionMs: request.retentionMs || DEFAULT_RETENTION_MS, retentionBytes };
    if (!Object.values(retention).every(Number.isSafeInteger)) {
      throw new LogRefusal("INVALID_ARGUMENT", "a log's retention is less than 2^53 milliseconds and bytes");
    }
    const shards = firstShards(request.shards || 1);
    const settings = { name, id, requestId, createTimeMs: nowMs, ...retention, shards, deleted: false };
    const log = Log.create(this.#store, this.#arena, this.#nextLog, settings);
    log.setProducers({ declare: request.producers, release: [], forget: [] }, nowMs);
    this.#nextLog++;
    this.#isListChanged = true;
    this.#enter(log);
    return this.change(log);
  }

  delete(log: Log): void {
    this.change(log).delete();
    this.byName.delete(log.settings.name);
  }

  erase(key: Uint8Array): void {
    this.#erased.push(key);
  }

  /** Removes the last rows of a deleted log, whose blocks are gone. */
  purge(log: Log): void {
    for (let row = 0; row < log.producers.rows; row++) this.erase(producerKey(log.number, row));
    for (const key of log.groups.keys()) this.erase(key);
    this.erase(headKey(log.number));
    this.erase(settingsKey(log.number));
    this.#changed.delete(log);
    this.byNumber.delete(log.number);
    this.#isListChanged = true;
  }

  /** What to commit, and the changed logs as that will leave them. Nothing may change until that commit ends. */
  flush(): { readonly changes: RowChange[]; readonly views: LogView[] } {
    const changes: RowChange[] = this.#erased.splice(0).map((key) => ({ key, value: undefined }));
    const views = [...this.#changed].map((log) => log.flush(changes));
    this.#changed.clear();
    this.#arena.reset();
    if (this.#isListChanged) {
      const stored = { logs: [...this.byNumber.keys()], nextLog: this.#nextLog };
      changes.push({ key: CATALOG_KEY, value: StoredCatalog.encode(stored).finish() });
      this.#isListChanged = false;
    }
    return { changes, views };
  }

  #enter(log: Log): void {
    this.byNumber.set(log.number, log);
    if (!log.settings.deleted) this.byName.set(log.settings.name, log);
  }
}
