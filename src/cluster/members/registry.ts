import type { ShardLoad } from "../autoscale/load.js";
import type { Lease } from "../commits/commit-log.js";

/** A job, as the database has it. */
export interface JobEntry<Definition = unknown> {
  readonly id: string;
  /** Grows whenever the definition changes. Shards are then opened again. */
  readonly revision: number;
  readonly definition: Definition;
  /** A digest of its stages and settings. Only workers with the same one may run its shards. */
  readonly code: string;
  readonly hasStandbys: boolean;
  readonly isPaused: boolean;
  /** The worker that last took the lead. It leads for as long as its own lease lasts. */
  readonly leader: string | undefined;
}

/** What a worker says of itself at each heartbeat. */
export interface Heartbeat {
  /** New for each process. */
  readonly id: string;
  /** For people. */
  readonly name: string;
  readonly host: string;
  /** Names its state folder, which only one process can hold. */
  readonly disk: string;
  readonly address: string;
  readonly code: string;
  readonly isLeaving: boolean;
  /** By shard id, for each that it has a copy of. */
  readonly copies: ReadonlyMap<string, CopyReport>;
}

export interface CopyReport {
  readonly sequence: number;
  /** It follows the log and has caught up, or runs the shard. */
  readonly isWarm: boolean;
  /** The shard's status, if this worker runs it, and it had nothing more to do at `sequence`. */
  readonly resting?: unknown;
  /** What it has lately spent its time on, if the job autoscales. */
  readonly load?: ShardLoad | undefined;
}

export interface WorkerEntry extends Heartbeat {
  /** Its lease has not run out, by the database's clock. */
  readonly isLive: boolean;
  /** An operator has asked that it run nothing. */
  readonly isDrained: boolean;
  /** Once the job's input has ended, the last status of each shard. */
  readonly outcome: readonly unknown[] | undefined;
}

/** Where the leader wants a shard. */
export interface Wish {
  readonly id: string;
  readonly wanted: string | undefined;
  readonly standby: string | undefined;
}

export interface ShardEntry extends Wish {
  readonly name: string;
  readonly node: string;
  /** The only host that it can run on, if it reads or writes that host's files. */
  readonly pinnedTo: string | undefined;
  /** It is being filled, by a move or an upgrade, and may be followed but not run. */
  readonly isDraft: boolean;
  /** The worker that is filling it, or has halted it to hand it to its children. That lasts as its lease does. */
  readonly heldBy: string | undefined;
  /** It has yet to adopt the last move. */
  readonly hasHandover: boolean;
  /** It holds the shard for as long as its own lease lasts. */
  readonly owner: string | undefined;
  readonly epoch: number;
  /** The number of its last commit. */
  readonly sequence: number;
  /** Its log no longer has the entries up to this one. */
  readonly trimmedTo: number;
}

/** All of one job, at one instant. */
export interface View<Definition = unknown> {
  readonly job: JobEntry<Definition>;
  /** In the order of their ids. */
  readonly workers: readonly WorkerEntry[];
  /** In the order of their names. */
  readonly shards: readonly ShardEntry[];
}

/**
 * Who belongs to a job, and who owns what. Any method may reject with an `Outage`, and may be repeated. Leases decide
 * only when a shard may be taken: that it has one writer rests on its epoch alone.
 */
export interface Registry<Definition = unknown> {
  /** Registers a worker, or renews its lease. With `isFirst`, any earlier worker on its disk is dead from now on. */
  beat(heartbeat: Heartbeat, leaseMs: number, isFirst: boolean): Promise<void>;
  /** Undefined when the job has been removed. */
  view(): Promise<View<Definition> | undefined>;
  /** Takes the lead, unless a live worker has it. */
  lead(worker: string): Promise<void>;
  /** Like the next, it does nothing unless `leader` still leads. Also forgets workers that are long dead. */
  place(leader: string, wishes: readonly Wish[]): Promise<void>;
  /** Tells every worker that the job's input has ended. */
  end(leader: string, outcome: readonly unknown[]): Promise<void>;
  /** Undefined unless the shard is still at this epoch, is wanted at this worker, and has no other live owner. */
  take(worker: string, shard: Pick<ShardEntry, "id" | "epoch">): Promise<Lease | undefined>;
  /** False if someone has taken the shard since. */
  release(lease: Lease): Promise<boolean>;
  leave(worker: string): Promise<void>;
  /** Stops all shards, until an operator resumes the job. */
  pause(): Promise<void>;
}

/** Whether a worker may be given a shard. */
export function canRun(worker: WorkerEntry, shard: ShardEntry, job: JobEntry): boolean {
  const isWilling = worker.isLive && !worker.isLeaving && !worker.isDrained;
  return isWilling && worker.code === job.code && (shard.pinnedTo ?? worker.host) === worker.host;
}

/** Whether the job is paused, or this shard is not to run for now. */
export function isHalted(shard: ShardEntry, view: View): boolean {
  return view.job.isPaused || shard.isDraft || !!liveWorker(view, shard.heldBy);
}

export function liveWorker({ workers }: View, id: string | undefined): WorkerEntry | undefined {
  return workers.find((worker) => worker.id === id && worker.isLive);
}
