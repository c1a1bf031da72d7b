import { deferred } from "../../model/deferred.js";
import { messageOf } from "../../model/errors.js";
import type { Lease } from "../commits/commit-log.js";
import { type Copy, LostCommits } from "../commits/copy.js";
import { LeaseLost, LoggedStore } from "../commits/logged-store.js";
import { persistUntil } from "../outage.js";
import { shouldKeep } from "./duties.js";
import { catchUpOrPause, originalUntil, type Premises } from "./premises.js";
import type { JobEntry, ShardEntry, View } from "./registry.js";
import type { Tenancy } from "./tenant.js";

/** One worker's hold on a shard, for one epoch: take it, catch up, run it, release it. */
export class Tenure<Definition> {
  /** Set while the shard runs. */
  tenancy: Tenancy | undefined;
  readonly #shard: ShardEntry;
  readonly #job: JobEntry<Definition>;
  readonly #premises: Premises<Definition>;
  /** Aborts when the shard has another owner, or may have. Nothing more is asked of the database then. */
  readonly #holding = new AbortController();
  /** Aborts no later. It ends catching up, commits and snapshots, none of which should keep the next owner waiting. */
  readonly #working = new AbortController();
  /** Ends the wait of a shard that runs. */
  readonly #ending = deferred();

  /** Both come from one view, so whoever sees the shard's new epoch sees a job at least as recent as the one it runs. */
  constructor(shard: ShardEntry, job: JobEntry<Definition>, premises: Premises<Definition>) {
    this.#shard = shard;
    this.#job = job;
    this.#premises = premises;
  }

  /** Whatever goes wrong for an owner that has been replaced is no fault of the job's, and does not make it reject. */
  async run(copy: Copy): Promise<void> {
    const { registry, worker, clock } = this.#premises;
    const persist = persistUntil(this.#holding.signal, clock);
    try {
      // If the reply is lost, the next view shows this worker as the owner. It then takes the shard again, or frees it.
      const lease = await persist(() => registry.take(worker, this.#shard));
      if (!lease) return;
      const failure = await this.#work(copy, lease).catch((error: unknown) => ({ error }));
      const wasOwner = await persist(() => registry.release(lease));
      if (failure && (wasOwner || failure.error instanceof LostCommits)) throw failure.error;
    } catch (error) {
      if (!(error instanceof LeaseLost)) throw error;
    }
  }

  /** With undefined, the worker is cut off from the database, or is closing. */
  update(view: View<Definition> | undefined): void {
    const shard = view?.shards.find(({ id }) => id === this.#shard.id);
    const ownEpoch = this.#shard.epoch + 1;
    const isLost = !view || !shard || shard.epoch > ownEpoch;
    if (!isLost && view.job.revision === this.#job.revision && shouldKeep(this.#premises.worker, shard, view)) return;
    if (isLost) this.#holding.abort(new LeaseLost());
    if (isLost || !this.tenancy) this.#working.abort(new LeaseLost());
    this.#ending.resolve();
  }

  async #work(copy: Copy, lease: Lease): Promise<undefined> {
    const { registry, tenant, snapshotEveryBytes } = this.#premises;
    const { signal } = this.#working;
    const original = originalUntil(signal, this.#premises);
    // Only now is the log's end final: until the epoch rose, the last owner could still commit.
    if (!(await catchUpOrPause(copy, original, registry))) return;
    signal.throwIfAborted();
    const store = new LoggedStore(copy, lease, { ...original, snapshotEveryBytes, warn: this.#warnOfSnapshot });
    try {
      this.tenancy = await tenant.start(this.#shard, store, this.#job);
      this.tenancy.watchForEnd?.(this.#premises.hurry);
      await Promise.race([this.tenancy.failure, this.#ending.promise]);
      if (!signal.aborted) await Promise.race([this.tenancy.failure, this.tenancy.stop()]);
    } finally {
      const { tenancy } = this;
      this.tenancy = undefined;
      this.#working.abort(new LeaseLost());
      await tenancy?.close();
      await store.close();
    }
  }

  readonly #warnOfSnapshot = (error: unknown): void => {
    if (error instanceof LeaseLost) return;
    this.#premises.warn(`shard ${this.#shard.name} could not take a snapshot: ${messageOf(error)}`);
  };
}
