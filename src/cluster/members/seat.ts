import type { Clock } from "../../engine/clock.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import type { Blobs, CommitLog, Lease } from "../commits/commit-log.js";
import { Copy, type Disk, LostCommits, type Original } from "../commits/copy.js";
import { LeaseLost, LoggedStore } from "../commits/logged-store.js";
import { persistUntil } from "../outage.js";
import {
  type CopyReport,
  canRun,
  isHalted,
  type JobEntry,
  liveWorker,
  type Registry,
  type ShardEntry,
  type View,
} from "./registry.js";
import type { Tenancy, Tenant } from "./tenant.js";

/** What a worker's seats share. */
export interface Premises<Definition> {
  readonly worker: string;
  readonly registry: Registry<Definition>;
  readonly log: CommitLog;
  readonly blobs: Blobs;
  readonly disk: Disk;
  readonly clock: Clock;
  readonly tenant: Tenant<Definition>;
  readonly snapshotEveryBytes: number;
  /** Something has changed that other workers are waiting to hear. */
  hurry(): void;
  warn(message: string): void;
}

interface Tenure<Definition> {
  readonly lease: Lease;
  readonly entry: ShardEntry;
  readonly job: JobEntry<Definition>;
}

type Duty = "own" | "follow" | "none";

/** One worker's dealings with one shard: it owns it, follows its log, or merely has an old copy. */
export class Seat<Definition> {
  /** True from when it asks for the lease until it has given that up. */
  isOwning = false;
  readonly #id: string;
  readonly #premises: Premises<Definition>;
  /** Undefined while the worker is cut off from the database, or has closed. */
  #view: View<Definition> | undefined;
  #onNews = (): void => {};
  /** Ends whatever the seat is waiting for. */
  #interrupt = new AbortController();
  #lease: Lease | undefined;
  #tenancy: Tenancy | undefined;
  #copy: Copy | undefined;
  #sequence: number;
  #isWarm = false;
  #working: Promise<void> | undefined;

  constructor(id: string, sequence: number, premises: Premises<Definition>) {
    this.#id = id;
    this.#sequence = sequence;
    this.#premises = premises;
  }

  get report(): CopyReport {
    const sequence = this.#copy?.position.sequence ?? this.#sequence;
    return { sequence, isWarm: this.#isWarm, resting: this.#tenancy?.resting(), load: this.#tenancy?.load?.() };
  }

  /** Resolves when it has no duty left, and its copy is closed. Undefined if that is so already. */
  get working(): Promise<void> | undefined {
    return this.#working;
  }

  /** `fail` is called if the worker cannot go on. */
  update(view: View<Definition> | undefined, fail: (error: unknown) => void): void {
    this.#view = view;
    const entry = this.#entry;
    const isOver = this.isOwning ? !entry || entry.epoch > (this.#lease?.epoch ?? entry.epoch) : this.#duty === "none";
    if (isOver) this.#interrupt.abort(new LeaseLost());
    this.#onNews();
    if (this.#duty !== "none") this.#working ??= this.#work().catch(fail);
  }

  get #entry(): ShardEntry | undefined {
    return this.#view?.shards.find(({ id }) => id === this.#id);
  }

  get #duty(): Duty {
    const [view, entry, { worker }] = [this.#view, this.#entry, this.#premises];
    const self = view && liveWorker(view, worker);
    if (!entry || !self || self.outcome || !canRun(self, entry, view.job)) return "none";
    const isFree = entry.owner === worker || !liveWorker(view, entry.owner);
    if (entry.wanted === worker) return isFree && !isHalted(entry, view) ? "own" : "follow";
    return entry.standby === worker ? "follow" : "none";
  }

  async #work(): Promise<void> {
    try {
      do {
        await this.#serve().finally(() => this.#closeCopy());
      } while (this.#duty !== "none");
    } catch (error) {
      const isCopyDamaged =
        MillraceError.is(error) && error.code === "RESTORE_STATE" && !(error instanceof LostCommits);
      if (isCopyDamaged) await this.#premises.disk.discard(this.#id);
      throw error;
    } finally {
      this.#working = undefined;
    }
  }

  async #serve(): Promise<void> {
    const { log, blobs, disk, clock } = this.#premises;
    const copy = await Copy.open(this.#id, disk);
    this.#copy = copy;
    while (this.#duty !== "none") {
      const news = this.#nextNews();
      this.#interrupt = new AbortController();
      const original = { log, blobs, persist: persistUntil(this.#interrupt.signal, clock) };
      try {
        await (this.#duty === "own" ? this.#own(copy, original) : this.#follow(copy, original));
      } catch (error) {
        if (!(error instanceof LeaseLost)) throw error;
        this.#isWarm = false;
      }
      await news;
    }
  }

  async #follow(copy: Copy, original: Original): Promise<void> {
    if (copy.position.sequence < this.#entry!.sequence) await copy.catchUp(original);
    if (!this.#isWarm) this.#premises.hurry();
    this.#isWarm = true;
  }

  async #own(copy: Copy, original: Original): Promise<void> {
    const { registry, worker } = this.#premises;
    // The shard runs as this one view has it, so whoever sees its new epoch sees a job at least as recent.
    const [entry, { job }] = [this.#entry!, this.#view!];
    this.isOwning = true;
    try {
      // If the reply is lost, the next view shows this worker as the owner, and it takes the shard again.
      const lease = await original.persist(() => registry.take(worker, entry));
      if (!lease) return;
      this.#lease = lease;
      const failure = await this.#run(copy, { lease, entry, job }, original).catch((error: unknown) => ({ error }));
      if (failure?.error instanceof LeaseLost) throw failure.error;
      // Whatever goes wrong for an owner that has been replaced is no fault of the job's.
      const wasOwner = await original.persist(() => registry.release(lease));
      if (failure && wasOwner) throw failure.error;
    } finally {
      this.isOwning = false;
      this.#lease = undefined;
      this.#premises.hurry();
    }
  }

  async #run(copy: Copy, { lease, entry, job }: Tenure<Definition>, original: Original): Promise<undefined> {
    const { tenant, clock, snapshotEveryBytes, warn } = this.#premises;
    if (!(await copy.catchUp(original))) throw new LeaseLost();
    this.#interrupt.signal.throwIfAborted();
    this.#isWarm = true;
    // A snapshot is not worth keeping the next owner waiting, so it ends with the tenancy.
    const tenure = new AbortController();
    const end = (): void => tenure.abort(new LeaseLost());
    this.#interrupt.signal.addEventListener("abort", end);
    const store = new LoggedStore(copy, lease, {
      ...{ ...original, snapshotEveryBytes },
      persist: persistUntil(tenure.signal, clock),
      warn(error): void {
        if (!(error instanceof LeaseLost)) warn(`shard ${entry.name} could not take a snapshot: ${messageOf(error)}`);
      },
    });
    try {
      this.#tenancy = await tenant.start(entry, store, job);
      await Promise.race([this.#tenancy.failure, this.#stopWhenDue(this.#tenancy, job.revision, tenure.signal)]);
    } finally {
      const tenancy = this.#tenancy;
      this.#tenancy = undefined;
      end();
      await tenancy?.close();
      await store.close();
    }
  }

  async #stopWhenDue(tenancy: Tenancy, revision: number, tenure: AbortSignal): Promise<void> {
    while (!tenure.aborted && this.#keeps(revision)) await this.#nextNews();
    tenure.throwIfAborted();
    await tenancy.stop();
  }

  /** An owner goes on until the worker that is to have the shard has caught up, so that a handover is a short pause. */
  #keeps(revision: number): boolean {
    const [view, entry] = [this.#view, this.#entry];
    const self = view?.workers.find(({ id }) => id === this.#premises.worker);
    if (!view || !entry || !self || self.outcome || isHalted(entry, view) || view.job.revision !== revision)
      return false;
    const heir = entry.wanted === self.id ? undefined : liveWorker(view, entry.wanted);
    if (heir?.copies.get(entry.id)?.isWarm && canRun(heir, entry, view.job)) return false;
    return !self.isLeaving || view.workers.some((worker) => canRun(worker, entry, view.job));
  }

  #nextNews(): Promise<void> {
    const earlier = this.#onNews;
    return new Promise((resolve) => {
      this.#onNews = (): void => {
        this.#onNews = (): void => {};
        earlier();
        resolve();
      };
    });
  }

  async #closeCopy(): Promise<void> {
    const copy = this.#copy;
    this.#sequence = copy?.position.sequence ?? this.#sequence;
    this.#copy = undefined;
    this.#isWarm = false;
    await copy?.store.close();
  }
}
