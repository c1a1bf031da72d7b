import type { Clock } from "../engine/clock.js";
import type { CompactingStore } from "../state/store.js";
import { type Catalog, findLog, type LogAddress, type NewLog } from "./catalog.js";
import { LogCommitLoop } from "./commit-loop.js";
import type { GroupView } from "./groups/group.js";
import type { Groups, Leases, Renewal } from "./groups/groups.js";
import { planMerge, planSplit } from "./lineage.js";
import type { Append, AppendAnswer, Log } from "./log.js";
import type { Producer, ProducerChanges } from "./producers.js";
import { locate, type Page, type PageSize, readPage, type Start } from "./read.js";
import { LogRefusal } from "./refusal.js";
import type { LogView } from "./rows.js";
import { Sweeper } from "./sweeper.js";

export interface LogState extends LogView {
  readonly producers: readonly Producer[];
  readonly groups: readonly GroupView[];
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
    return this.loop.submit((catalog, nowMs) => stateOf(catalog.create(request, this.#newId(), nowMs), nowMs));
  }

  /** By name. */
  list(): Promise<LogView[]> {
    return this.loop.submit(({ byName }) => [...byName.keys()].sort().map((name) => byName.get(name)!.view()));
  }

  describe(address: LogAddress): Promise<LogState> {
    return this.loop.submit((catalog, nowMs) => stateOf(findLog(catalog.byName, address), nowMs));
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

  /** `start` is where the group begins if it is new. */
  renewLeases(address: LogAddress, renewal: Renewal, start: Start): Promise<Leases> {
    const checkpoints = (): Map<number, number> => {
      const view = this.loop.committed(address);
      return new Map(view.settings.shards.map((shard) => [shard.id, locate(this.#store, view, shard, start)]));
    };
    return this.#inGroups(address, (groups, view, nowMs) => groups.renew(renewal, checkpoints, view, nowMs));
  }

  checkpoint(address: LogAddress, group: string, lease: number, sequence: number): Promise<void> {
    return this.#inGroups(address, (groups, view, nowMs) => groups.checkpoint(group, lease, sequence, view, nowMs));
  }

  deleteGroup(address: LogAddress, group: string): Promise<void> {
    return this.#inGroups(address, (groups, view, nowMs) => groups.delete(group, view, nowMs));
  }

  /** Leaves the store open. */
  async stop(): Promise<void> {
    await Promise.all([this.loop.stop(), this.#sweeper.stop()]);
  }

  #change(address: LogAddress, change: (log: Log, nowMs: number) => void): Promise<LogState> {
    return this.loop.submit((catalog, nowMs) => {
      const log = catalog.change(findLog(catalog.byName, address));
      change(log, nowMs);
      return stateOf(log, nowMs);
    });
  }

  /** Most renewals change nothing that is stored, and then cost no commit. */
  #inGroups<Result>(
    address: LogAddress,
    use: (groups: Groups, view: LogView, nowMs: number) => Result,
  ): Promise<Result> {
    return this.loop.submit((catalog, nowMs) => {
      const log = findLog(catalog.byName, address);
      try {
        return use(log.groups, log.view(), nowMs);
      } finally {
        if (log.groups.hasChanged) catalog.change(log);
      }
    });
  }

  #newId(): string {
    return Array.from({ length: 16 }, () => Math.floor(16 * this.#clock.random()).toString(16)).join("");
  }
}

function stateOf(log: Log, nowMs: number): LogState {
  const view = log.view();
  const producers = log.producers.all().map((producer) => ({ ...producer }));
  return { ...view, producers, groups: log.groups.views(view, nowMs) };
}
