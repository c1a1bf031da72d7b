import type { Clock } from "../engine/clock.js";
import type { CompactingStore } from "../state/store.js";
import { type Catalog, findLog, type LogAddress, type NewLog } from "./catalog.js";
import { LogCommitLoop } from "./commit-loop.js";
import { planMerge, planSplit } from "./lineage.js";
import type { Append, AppendAnswer, Log, LogView } from "./log.js";
import type { Producer, ProducerChanges } from "./producers.js";
import { type Page, type PageSize, readPage, type Start } from "./read.js";
import { LogRefusal } from "./refusal.js";
import { Sweeper } from "./sweeper.js";

export interface LogState extends LogView {
  readonly producers: readonly Producer[];
}

/** Appends that stand or fall in order: once one is refused, so are all after it. */
export interface AppendChain {
  refusal?: unknown;
}

/** The logs in one store. Whatever changes them resolves once that is committed, or rejects with a `LogRefusal`. */
export class Logs {
  readonly loop: LogCommitLoop;
  readonly #store: CompactingStore;
  readonly #clock: Clock;
  readonly #sweeper: Sweeper;

  constructor(store: CompactingStore, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
    this.loop = new LogCommitLoop(store, clock);
    this.#sweeper = new Sweeper(store, clock, this.loop);
  }

  create(request: NewLog): Promise<LogState> {
    return this.loop.submit((catalog, nowMs) => stateOf(catalog.create(request, this.#newId(), nowMs)));
  }

  /** By name. */
  list(): Promise<LogView[]> {
    return this.loop.submit(({ byName }) => [...byName.keys()].sort().map((name) => byName.get(name)!.view()));
  }

  describe(address: LogAddress): Promise<LogState> {
    return this.loop.submit(({ byName }) => stateOf(findLog(byName, address)));
  }

  delete(address: LogAddress): Promise<void> {
    return this.loop.submit((catalog) => catalog.delete(findLog(catalog.byName, address)));
  }

  split(address: LogAddress, shard: number, atSlot: number | undefined, requestId: string): Promise<LogState> {
    return this.#change(address, (log) => log.reshard(requestId, (settings) => planSplit(settings, shard, atSlot)));
  }

  merge(address: LogAddress, shards: readonly number[], requestId: string): Promise<LogState> {
    return this.#change(address, (log) => log.reshard(requestId, (settings) => planMerge(settings, shards)));
  }

  setProducers(address: LogAddress, changes: ProducerChanges): Promise<LogState> {
    return this.#change(address, (log, nowMs) => log.setProducers(changes, nowMs));
  }

  /** The records' bytes must not change until it is answered. */
  append(append: LogAddress & Append, chain: AppendChain = {}): Promise<AppendAnswer> {
    const operation = (catalog: Catalog, nowMs: number): AppendAnswer => {
      try {
        if (chain.refusal instanceof LogRefusal) throw chain.refusal;
        return catalog.change(findLog(catalog.byName, append)).append(append, nowMs);
      } catch (error) {
        chain.refusal = error;
        throw error;
      }
    };
    return this.loop.submit(operation, append.records.bytes.length);
  }

  read(address: LogAddress, shard: number, start: Start, size: PageSize): Page {
    return readPage(this.#store, this.loop.committed(address), shard, start, size);
  }

  /** Leaves the store open. */
  async stop(): Promise<void> {
    await Promise.all([this.loop.stop(), this.#sweeper.stop()]);
  }

  #change(address: LogAddress, change: (log: Log, nowMs: number) => void): Promise<LogState> {
    return this.loop.submit((catalog, nowMs) => {
      const log = catalog.change(findLog(catalog.byName, address));
      change(log, nowMs);
      return stateOf(log);
    });
  }

  #newId(): string {
    return Array.from({ length: 16 }, () => Math.floor(16 * this.#clock.random()).toString(16)).join("");
  }
}

function stateOf(log: Log): LogState {
  return { ...log.view(), producers: log.producers.all().map((producer) => ({ ...producer })) };
}
