import { MillraceError } from "../../model/errors.js";
import type { Trouble } from "../../model/trouble.js";
import { Copy } from "../commits/copy.js";
import { Outage } from "../outage.js";
import { Grace } from "./grace.js";
import { lead } from "./leader.js";
import type { Premises } from "./premises.js";
import { type Heartbeat, liveWorker, type View } from "./registry.js";
import { Seat } from "./seat.js";

const BEAT_MS = 250;
/** While a shard is on its way to another worker, each step of which waits for a heartbeat. */
const HURRIED_BEAT_MS = 50;
/** How many hurried beats follow a worker's own news, since the others are likely to answer it. */
const BEATS_AFTER_NEWS = 10;

export interface MemberPlan<Definition> extends Omit<Premises<Definition>, "worker" | "hurry" | "fail"> {
  readonly identity: Omit<Heartbeat, "isLeaving" | "copies">;
  readonly leaseMs: number;
  /** The ids of the shards that its disk has a copy of. */
  readonly copies: readonly string[];
  /** Called with each view, before anything is done about it. With undefined, the worker has been cut off. */
  onView?(view: View<Definition> | undefined): void;
}

/** One worker of a cluster. It renews its lease, leads if nobody does, and keeps the seats that the leader gives it. */
export class Member<Definition> {
  /** Undefined until it has joined, and while it is cut off. */
  view: View<Definition> | undefined;
  /** Set while its heartbeats fail. */
  outage: Trouble | undefined;
  readonly #plan: MemberPlan<Definition>;
  readonly #premises: Premises<Definition>;
  readonly #seats = new Map<string, Seat<Definition>>();
  /** By shard, the deletion of a copy that is of no more use. */
  readonly #discarding = new Map<string, Promise<void>>();
  readonly #grace: Grace;
  #cancelLapse = (): void => {};
  #beatNow = (): void => {};
  #beatsSinceNews = 0;
  #hasJoined = false;
  #isLeaving = false;
  #failure: { readonly error: unknown } | undefined;

  constructor(plan: MemberPlan<Definition>) {
    this.#plan = plan;
    this.#premises = { ...plan, worker: plan.identity.id, hurry: (): void => this.#hurry(), fail: this.fail };
    this.#grace = new Grace(plan.clock, plan.leaseMs / 2);
  }

  /** Resolves with each shard's last status once the job's input has ended, or with nothing after `leave`. */
  async run(): Promise<readonly unknown[] | undefined> {
    const { registry, identity, clock } = this.#plan;
    try {
      await this.#findCopies();
      for (;;) {
        this.#beatsSinceNews++;
        await this.#beat();
        if (this.#failure) throw this.#failure.error;
        const outcome = this.view?.workers.find(({ id }) => id === identity.id)?.outcome;
        if ((outcome || this.#isLeaving) && ![...this.#seats.values()].some(({ isOwning }) => isOwning)) return outcome;
        if (this.#beatsSinceNews === 0 && !this.outage) continue;
        await new Promise<void>((resolve) => {
          const cancel = clock.after(this.#isSettled ? BEAT_MS : HURRIED_BEAT_MS, resolve);
          this.#beatNow = (): void => resolve(cancel());
        });
      }
    } finally {
      this.#cancelLapse();
      this.#grace.end();
      this.#show(undefined);
      await Promise.all([...Array.from(this.#seats.values(), ({ working }) => working), ...this.#discarding.values()]);
      // If this does not get through, the others wait for the lease to run out.
      if (!this.outage) await registry.leave(identity.id).catch(() => {});
    }
  }

  /** Hands its shards over, each once the next owner has caught up, and then ends. */
  leave(): void {
    this.#isLeaving = true;
    this.#hurry();
  }

  /** Ends at once, and has `run` reject. */
  readonly fail = (error: unknown): void => {
    this.#failure ??= { error };
    this.#hurry();
  };

  async #findCopies(): Promise<void> {
    for (const id of this.#plan.copies) {
      const { store, position } = await Copy.open(id, this.#plan.disk);
      await store.close();
      this.#seats.set(id, new Seat(id, position.sequence, this.#premises));
    }
  }

  async #beat(): Promise<void> {
    const { registry, identity, leaseMs, clock } = this.#plan;
    const copies = new Map(Array.from(this.#seats, ([id, { report }]) => [id, report]));
    try {
      await registry.beat({ ...identity, isLeaving: this.#isLeaving, copies }, leaseMs, !this.#hasJoined);
      this.#hasJoined = true;
      const found = await registry.view();
      if (!found) throw new MillraceError("USE_OTHER_STATE", "the job has been removed from the cluster");
      this.#noteReturn();
      this.#cancelLapse();
      // Others may have its shards by then. It could commit nothing more, and its clients are better off elsewhere.
      this.#cancelLapse = clock.after(leaseMs, () => this.#show(undefined));
      const view = this.#grace.applyTo(found);
      if (this.#failure) return;
      this.#show(view);
      await Promise.all([this.#leadIfDue(view), this.#releaseStrays(view)]);
    } catch (error) {
      if (!(error instanceof Outage)) throw error;
      this.#noteOutage(error);
    }
  }

  async #leadIfDue(view: View<Definition>): Promise<void> {
    const { registry, identity } = this.#plan;
    if (view.job.leader === identity.id) {
      if (await lead(registry, identity.id, view)) this.#hurry();
    } else if (!liveWorker(view, view.job.leader)) {
      await registry.lead(identity.id);
      this.#hurry();
    }
  }

  /**
   * The database may name this worker as the owner of a shard that it does not run: the reply to a take was lost, or it
   * gave the shard up while it was cut off. Nobody else could take that shard for as long as this worker lives.
   */
  async #releaseStrays({ shards }: View<Definition>): Promise<void> {
    const { registry, worker } = this.#premises;
    const strays = shards.filter(({ id, owner }) => owner === worker && !this.#seats.get(id)?.isOwning);
    await Promise.all(strays.map(({ id, epoch }) => registry.release({ shard: id, epoch })));
  }

  #show(view: View<Definition> | undefined): void {
    this.view = view;
    this.#plan.onView?.(view);
    const { worker } = this.#premises;
    for (const { id, wanted, standby } of view?.shards ?? []) {
      const isNew = !this.#seats.has(id) && !this.#discarding.has(id) && (wanted === worker || standby === worker);
      if (isNew) this.#seats.set(id, new Seat(id, 0, this.#premises));
    }
    for (const [id, seat] of this.#seats) {
      seat.update(view);
      if (!view || seat.working) continue;
      const shard = view.shards.find((entry) => entry.id === id);
      if (!shard || seat.report.sequence < shard.trimmedTo) this.#discard(id);
    }
  }

  #discard(id: string): void {
    this.#seats.delete(id);
    const forget = (): void => void this.#discarding.delete(id);
    this.#discarding.set(id, this.#plan.disk.discard(id).then(forget, this.fail));
  }

  get #isSettled(): boolean {
    const { view } = this;
    if (!view || this.outage || view.job.isPaused) return true;
    if (this.#beatsSinceNews < BEATS_AFTER_NEWS) return false;
    // A move ends with several steps in a row, during which its keys wait.
    if (view.shards.some(({ isDraft, hasHandover }) => isDraft || hasHandover)) return false;
    if (view.workers.some(({ isLive, isLeaving }) => isLive && isLeaving)) return false;
    return !!liveWorker(view, view.job.leader) && view.shards.every(({ wanted, owner }) => !wanted || wanted === owner);
  }

  #hurry(): void {
    this.#beatsSinceNews = 0;
    this.#beatNow();
  }

  #noteOutage({ message }: Outage): void {
    const { clock, warn } = this.#plan;
    if (!this.outage) warn(`the cluster's database is away (${message}); nothing is acknowledged until it is back`);
    this.outage = { sinceMs: this.outage?.sinceMs ?? clock.now(), message };
  }

  #noteReturn(): void {
    if (!this.outage) return;
    this.outage = undefined;
    this.#grace.begin();
    this.#plan.warn("the cluster's database is back");
  }
}
