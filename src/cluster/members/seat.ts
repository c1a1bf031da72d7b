import { MillraceError } from "../../model/errors.js";
import { Copy, LostCommits } from "../commits/copy.js";
import { type Duty, dutyOf } from "./duties.js";
import { catchUpOrPause, originalUntil, type Premises } from "./premises.js";
import type { CopyReport, JobEntry, ShardEntry, View } from "./registry.js";
import { Tenure } from "./tenure.js";

interface Orders<Definition> {
  readonly duty: Exclude<Duty, "none">;
  readonly shard: ShardEntry;
  readonly job: JobEntry<Definition>;
}

/** One worker's dealings with one shard: it owns it, follows its log, or merely has an old copy. */
export class Seat<Definition> {
  /** Resolves when it has no duty left, and its copy is closed. Undefined if that is so already. */
  working: Promise<void> | undefined;
  readonly #id: string;
  readonly #premises: Premises<Definition>;
  /** What the last view asks of it, if anything. */
  #orders: Orders<Definition> | undefined;
  #onView = (): void => {};
  #tenure: Tenure<Definition> | undefined;
  #following: AbortController | undefined;
  #copy: Copy | undefined;
  /** How far its copy had come when it was last closed. */
  #closedAt: number;

  constructor(id: string, sequence: number, premises: Premises<Definition>) {
    this.#id = id;
    this.#closedAt = sequence;
    this.#premises = premises;
  }

  /** True from when it is to take the shard until it has given it up. */
  get isOwning(): boolean {
    return this.#tenure !== undefined || this.#orders?.duty === "own";
  }

  get report(): CopyReport {
    const [copy, tenancy] = [this.#copy, this.#tenure?.tenancy];
    const sequence = copy?.position.sequence ?? this.#closedAt;
    return { sequence, isWarm: !!copy?.hasCaughtUp, resting: tenancy?.resting(), load: tenancy?.load?.() };
  }

  /** With undefined, the worker is cut off from the database, or is closing. */
  update(view: View<Definition> | undefined): void {
    this.#orders = view && this.#ordersIn(view);
    this.#tenure?.update(view);
    this.#onView();
    if (this.#orders) this.working ??= this.#work().catch(this.#premises.fail);
    else this.#following?.abort();
  }

  #ordersIn(view: View<Definition>): Orders<Definition> | undefined {
    const shard = view.shards.find(({ id }) => id === this.#id);
    if (!shard) return undefined;
    const duty = dutyOf(this.#premises.worker, shard, view);
    return duty === "none" ? undefined : { duty, shard, job: view.job };
  }

  async #work(): Promise<void> {
    try {
      // New orders may come while the copy is being closed.
      while (this.#orders) await this.#serve();
    } catch (error) {
      if (mayBeDamage(error)) await this.#premises.disk.discard(this.#id);
      throw error;
    } finally {
      this.working = undefined;
    }
  }

  /** Acts on each view at most once, so that a request which is refused is not repeated until there is news. */
  async #serve(): Promise<void> {
    const copy = await Copy.open(this.#id, this.#premises.disk);
    this.#copy = copy;
    try {
      while (this.#orders) {
        const nextView = new Promise<void>((resolve) => {
          this.#onView = resolve;
        });
        await (this.#orders.duty === "own" ? this.#own(copy, this.#orders) : this.#follow(copy, this.#orders));
        await nextView;
      }
    } finally {
      this.#closedAt = copy.position.sequence;
      this.#copy = undefined;
      await copy.store.close();
    }
  }

  async #own(copy: Copy, { shard, job }: Orders<Definition>): Promise<void> {
    this.#tenure = new Tenure(shard, job, this.#premises);
    try {
      await this.#tenure.run(copy);
    } finally {
      this.#tenure = undefined;
      this.#premises.hurry();
    }
  }

  async #follow(copy: Copy, { shard }: Orders<Definition>): Promise<void> {
    const wasWarm = copy.hasCaughtUp;
    if (wasWarm && copy.position.sequence >= shard.sequence) return;
    this.#following = new AbortController();
    const { signal } = this.#following;
    try {
      await catchUpOrPause(copy, originalUntil(signal, this.#premises), this.#premises.registry);
      if (copy.hasCaughtUp && !wasWarm) this.#premises.hurry();
    } catch (error) {
      if (error !== signal.reason) throw error;
    }
  }
}

/** Such a copy is deleted, so that the worker rebuilds it when it is started again. */
function mayBeDamage(error: unknown): boolean {
  return MillraceError.is(error) && error.code === "RESTORE_STATE" && !(error instanceof LostCommits);
}
