import { canRun, liveWorker, type ShardEntry, type View, type Wish, type WorkerEntry } from "./registry.js";

type Ranking<T> = (candidate: T) => readonly number[];

/**
 * Where each shard should run, and where its standby should be. It follows from the view alone, so any worker can take
 * over as leader, and wishes that have been stored come out unchanged. A shard moves only when its worker cannot keep
 * it, or has two shards more than another.
 */
export function planWishes(view: View): Wish[] {
  const plan = new Plan(view);
  plan.houseTheHomeless();
  // While a move is under way, its parents and children would count twice.
  if (!view.shards.some(({ isDraft }) => isDraft)) plan.evenOut();
  return plan.withStandbys();
}

class Plan {
  readonly #view: View;
  readonly #wanted = new Map<ShardEntry, WorkerEntry>();

  constructor(view: View) {
    this.#view = view;
    for (const shard of view.shards) {
      const wanted = this.#candidatesFor(shard).find(({ id }) => id === shard.wanted);
      // A shard that nobody runs is better off at once with a standby than later with a host that is still copying.
      const isStranded = !liveWorker(view, shard.owner) && wanted && this.#hasWarmerCopyThan(wanted, shard);
      if (wanted && !isStranded) this.#wanted.set(shard, wanted);
    }
  }

  houseTheHomeless(): void {
    for (const shard of this.#view.shards) {
      if (this.#wanted.has(shard)) continue;
      const home = best(this.#candidatesFor(shard), (worker) => [
        Number(worker.id === shard.owner),
        warmth(worker, shard),
        shard.isDraft ? -this.#load(worker, ({ isDraft }) => isDraft) : 0,
        -this.#load(worker),
        -this.#load(worker, ofNodeOf(shard)),
      ]);
      if (home) this.#wanted.set(shard, home);
    }
  }

  /** A shard that is down stays with the host that can start it soonest, and may be handed over once it runs. */
  evenOut(): void {
    for (;;) {
      const loads = new Map(this.#view.workers.map((worker) => [worker, this.#load(worker)]));
      const moves = [...this.#wanted].flatMap(([shard, from]) =>
        this.#candidatesFor(shard)
          .filter((to) => loads.get(from)! - loads.get(to)! >= 2)
          .filter((to) => liveWorker(this.#view, shard.owner) || warmth(to, shard) >= warmth(from, shard))
          .map((to) => ({ shard, from, to })),
      );
      const move = best(moves, ({ shard, from, to }) => [
        loads.get(from)! - loads.get(to)!,
        Number(to.id === shard.owner) - Number(from.id === shard.owner),
        this.#load(from, ofNodeOf(shard)) - this.#load(to, ofNodeOf(shard)),
        warmth(to, shard),
      ]);
      if (!move) return;
      this.#wanted.set(move.shard, move.to);
    }
  }

  withStandbys(): Wish[] {
    const duties = new Map<string | undefined, number>();
    for (const { standby } of this.#view.shards) duties.set(standby, (duties.get(standby) ?? 0) + 1);
    return this.#view.shards.map((shard) => {
      const wanted = this.#wanted.get(shard);
      const others = this.#view.job.hasStandbys ? this.#candidatesFor(shard).filter((other) => other !== wanted) : [];
      const standby = best(others, (worker) => [
        Number(worker.host !== wanted?.host),
        Number(worker.id === shard.standby),
        warmth(worker, shard),
        -(duties.get(worker.id) ?? 0),
      ])?.id;
      if (standby !== shard.standby) duties.set(standby, (duties.get(standby) ?? 0) + 1);
      return { id: shard.id, wanted: wanted?.id, standby };
    });
  }

  #candidatesFor(shard: ShardEntry): WorkerEntry[] {
    return this.#view.workers.filter((worker) => canRun(worker, shard, this.#view.job));
  }

  #hasWarmerCopyThan(worker: WorkerEntry, shard: ShardEntry): boolean {
    return this.#candidatesFor(shard).some((other) => warmth(other, shard) > warmth(worker, shard));
  }

  /** How many shards are wanted at a worker. */
  #load(worker: WorkerEntry, counts: (shard: ShardEntry) => boolean = () => true): number {
    let load = 0;
    for (const [shard, wanted] of this.#wanted) if (wanted === worker && counts(shard)) load++;
    return load;
  }
}

function ofNodeOf({ node }: ShardEntry): (other: ShardEntry) => boolean {
  return (other) => other.node === node;
}

/** 2 for a copy that follows the log, 1 for one that can catch up without a snapshot, and otherwise 0. */
function warmth({ copies }: WorkerEntry, { id, trimmedTo }: ShardEntry): number {
  const copy = copies.get(id);
  if (!copy || copy.sequence < trimmedTo) return 0;
  return copy.isWarm ? 2 : Number(copy.sequence > 0);
}

/** The first with the highest rank, where earlier numbers of a rank outweigh later ones. */
function best<T>(candidates: readonly T[], rankOf: Ranking<T>): T | undefined {
  let found: { readonly candidate: T; readonly rank: readonly number[] } | undefined;
  for (const candidate of candidates) {
    const rank = rankOf(candidate);
    const differs = rank.findIndex((number, index) => number !== found?.rank[index]);
    if (!found || (differs >= 0 && rank[differs]! > found.rank[differs]!)) found = { candidate, rank };
  }
  return found?.candidate;
}
