import type { Blobs, CommitLog, Lease, LogPage, StoredSnapshot } from "../../../src/cluster/commits/commit-log.js";
import type { Heartbeat, JobEntry, Registry, ShardEntry, View, Wish } from "../../../src/cluster/members/registry.js";
import type { NewJob } from "../../../src/cluster/postgres/jobs.js";

const FORGOTTEN_AFTER_MS = 600_000;
/** Few, so that catching up takes several reads. */
const PAGE_ENTRIES = 5;

type Mutable<T> = { -readonly [Field in keyof T]: T[Field] };

interface WorkerRow {
  heartbeat: Heartbeat;
  expiresAt: number;
  isDrained: boolean;
  outcome: readonly unknown[] | undefined;
}

/**
 * One job's tables. Each request takes effect whole, at the instant of the call. It passes the same contract tests as
 * the SQL in src/cluster/postgres.
 */
export class MemoryDatabase<Definition = unknown> implements Registry<Definition>, CommitLog, Blobs {
  readonly job: Mutable<JobEntry<Definition>>;
  readonly workers = new Map<string, WorkerRow>();
  readonly shards = new Map<string, Mutable<ShardEntry>>();
  readonly blobs = new Map<string, Uint8Array>();
  /** By shard, every entry that it has ever taken. Those that are trimmed are only hidden. */
  readonly logs = new Map<string, Uint8Array[]>();
  onAppend: (lease: Lease, entry: Uint8Array) => void = () => {};
  readonly #snapshots = new Map<string, StoredSnapshot>();
  readonly #now: () => number;

  constructor({ id, code, definition, shards }: NewJob & { readonly definition: Definition }, now: () => number) {
    this.job = { id, code, definition, revision: 1, hasStandbys: false, isPaused: false, leader: undefined };
    this.#now = now;
    const unplaced = { wanted: undefined, standby: undefined, owner: undefined, heldBy: undefined };
    const empty = { epoch: 0, sequence: 0, trimmedTo: 0, isDraft: false, hasHandover: false };
    for (const shard of shards.toSorted((one, other) => (one.name < other.name ? -1 : 1))) {
      this.shards.set(shard.id, { ...shard, ...unplaced, ...empty });
      this.logs.set(shard.id, []);
    }
  }

  async beat(heartbeat: Heartbeat, leaseMs: number, isFirst: boolean): Promise<void> {
    for (const [id, other] of this.workers) {
      if (isFirst && id !== heartbeat.id && other.heartbeat.disk === heartbeat.disk) this.workers.delete(id);
    }
    const row = this.workers.get(heartbeat.id) ?? { isDrained: false, outcome: undefined };
    this.workers.set(heartbeat.id, { ...row, heartbeat, expiresAt: this.#now() + leaseMs });
  }

  async view(): Promise<View<Definition> | undefined> {
    const workers = [...this.workers.keys()].sort().map((id) => {
      const { heartbeat, isDrained, outcome } = this.workers.get(id)!;
      return { ...heartbeat, isDrained, outcome, isLive: this.isLive(id) };
    });
    return { job: { ...this.job }, workers, shards: Array.from(this.shards.values(), (shard) => ({ ...shard })) };
  }

  async lead(worker: string): Promise<void> {
    if (!this.isLive(this.job.leader)) this.job.leader = worker;
  }

  async place(leader: string, wishes: readonly Wish[]): Promise<void> {
    for (const [id, { expiresAt }] of this.workers) {
      if (expiresAt < this.#now() - FORGOTTEN_AFTER_MS) this.workers.delete(id);
    }
    if (leader !== this.job.leader) return;
    for (const { id, wanted, standby } of wishes) Object.assign(this.shards.get(id) ?? {}, { wanted, standby });
  }

  async end(leader: string, outcome: readonly unknown[]): Promise<void> {
    if (leader === this.job.leader) for (const worker of this.workers.values()) worker.outcome = outcome;
  }

  async take(worker: string, { id, epoch }: Pick<ShardEntry, "id" | "epoch">): Promise<Lease | undefined> {
    const shard = this.#heldUnder({ shard: id, epoch });
    if (shard?.wanted !== worker || (shard.owner !== worker && this.isLive(shard.owner))) return undefined;
    shard.owner = worker;
    return { shard: id, epoch: ++shard.epoch };
  }

  async release(lease: Lease): Promise<boolean> {
    const shard = this.#heldUnder(lease);
    if (shard) shard.owner = undefined;
    return !!shard;
  }

  async leave(worker: string): Promise<void> {
    this.workers.delete(worker);
  }

  async pause(): Promise<void> {
    this.job.isPaused = true;
  }

  async append(lease: Lease, sequence: number, entry: Uint8Array): Promise<boolean> {
    const shard = this.#heldUnder(lease);
    if (shard?.sequence !== sequence - 1) return shard?.sequence === sequence;
    shard.sequence = this.logs.get(shard.id)!.push(entry);
    this.onAppend(lease, entry);
    return true;
  }

  async read(id: string, after: number): Promise<LogPage | undefined> {
    const shard = this.shards.get(id);
    if (!shard) return undefined;
    const entries = after < shard.trimmedTo ? [] : this.logs.get(id)!.slice(after, after + PAGE_ENTRIES);
    return { entries, last: shard.sequence, snapshot: this.#snapshots.get(id) };
  }

  async adopt(lease: Lease, snapshot: StoredSnapshot, trimmedTo: number): Promise<boolean> {
    const shard = this.#heldUnder(lease);
    if (!shard || snapshot.name < (this.#snapshots.get(shard.id)?.name ?? "")) return false;
    this.#snapshots.set(shard.id, snapshot);
    shard.trimmedTo = Math.max(shard.trimmedTo, trimmedTo);
    return true;
  }

  async put(name: string, bytes: Uint8Array): Promise<void> {
    if (!this.blobs.has(name)) this.blobs.set(name, bytes);
  }

  async get(name: string): Promise<Uint8Array | undefined> {
    return this.blobs.get(name);
  }

  async remove(shard: string, below = "~"): Promise<void> {
    for (const name of this.blobs.keys())
      if (name >= `${shard}/` && name < `${shard}/${below}`) this.blobs.delete(name);
  }

  isLive(worker: string | undefined): boolean {
    return (this.workers.get(worker ?? "")?.expiresAt ?? Number.NEGATIVE_INFINITY) > this.#now();
  }

  #heldUnder({ shard: id, epoch }: Lease): Mutable<ShardEntry> | undefined {
    const shard = this.shards.get(id);
    return shard?.epoch === epoch ? shard : undefined;
  }
}
