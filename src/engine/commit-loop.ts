import type { RowChange, Store } from "../state/store.js";
import type { Clock } from "./clock.js";
import { Shard, type ShardPlan } from "./shard.js";
import type { Turn } from "./turn.js";

/** Under load, a turn that has not filled up is committed after this long. */
const LONGEST_TURN_MS = 1000;
/** How long acknowledged output may stay stored while there is no other reason to commit. */
const TIDY_DELAY_MS = 200;

export interface LoopEvents {
  warn(message: string): void;
  /** The loop has nothing left to do for now: see `settled` and `idle`. */
  onSettled(): void;
}

/** A pause in a shard's commits. It goes on taking input meanwhile, until its turn is full. */
export interface Hold {
  /** Resolves when the commit that was in flight has ended. */
  readonly still: Promise<void>;
  release(): void;
}

/** Whoever keeps a copy of a shard's store. */
export interface Follower {
  /** A commit has been synced. */
  onCommit(changes: readonly RowChange[]): void;
  onEnd(): void;
}

/**
 * Drives one shard: take input, store, and only then send and acknowledge. One commit is in flight at a time, and
 * the next turn gathers work meanwhile, so turns are small when the shard is idle and large under load.
 */
export class CommitLoop {
  readonly shard: Shard;
  /** Everything taken is committed, and everything committed is acknowledged. */
  settled = false;
  /** The same, but that trees may be pending, which only another shard or the clock can change. */
  idle = false;
  follower: Follower | undefined;
  hasEnded = false;
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #events: LoopEvents;
  #inFlight: Promise<void> | undefined;
  readonly #holds = new Set<object>();
  #failure: { readonly error: unknown } | undefined;
  #stopping = false;
  #woken = false;
  #resume: (() => void) | undefined;

  constructor(plan: ShardPlan, events: LoopEvents) {
    this.#store = plan.store;
    this.#clock = plan.clock;
    this.#events = events;
    this.shard = new Shard(plan, { wake: () => this.wake(), fail: (error) => this.fail(error), warn: events.warn });
  }

  /** Resolves after `stop`. After a failure it rejects, and nothing of the turn that was open is kept. */
  async run(): Promise<void> {
    try {
      await this.#takeTurns();
      await this.#finish();
    } finally {
      await this.#inFlight;
      this.hasEnded = true;
      this.follower?.onEnd();
    }
  }

  wake(): void {
    this.settled = this.idle = false;
    this.#woken = true;
    this.#resume?.();
  }

  stop(): void {
    this.#stopping = true;
    this.wake();
  }

  /** Stops for a move. Unlike `stop`, it leaves the sinks' backlogs unwritten, and works on until they are at rest. */
  halt(): void {
    void this.shard.haltSinks().then(() => this.stop());
  }

  fail(error: unknown): void {
    this.#failure ??= { error };
    this.wake();
  }

  /** Starts no commit until the hold is released, or has lapsed after `leaseMs`. Stopping does not wait for it. */
  hold(leaseMs: number): Hold {
    const release = (): void => {
      cancelLease();
      if (this.#holds.delete(hold)) this.wake();
    };
    const cancelLease = this.#clock.after(leaseMs, release);
    const hold = { still: this.#inFlight ?? Promise.resolve(), release };
    this.#holds.add(hold);
    return hold;
  }

  get #mayCommit(): boolean {
    return !this.#inFlight && this.#holds.size === 0;
  }

  async #takeTurns(): Promise<void> {
    const { shard } = this;
    // The first commit is not put off, since channels connect only after it.
    let committedAt = Number.NEGATIVE_INFINITY;
    while (!this.#stopping) {
      this.#throwIfFailed();
      this.#woken = false;
      const hasMore = shard.work();
      const sinceCommitMs = Math.abs(this.#clock.now() - committedAt);
      if (this.#mayCommit && (!hasMore || shard.turnFull || sinceCommitMs >= LONGEST_TURN_MS)) {
        if (this.#startCommit(sinceCommitMs >= TIDY_DELAY_MS)) committedAt = this.#clock.now();
      }
      if (hasMore && !shard.turnFull) this.#woken = true;
      await this.#rest();
    }
  }

  #startCommit(tidy: boolean): boolean {
    const turn = this.shard.endTurn(tidy);
    if (turn) this.#inFlight = this.#commit(turn);
    return turn !== undefined;
  }

  async #commit(turn: Turn): Promise<void> {
    try {
      await this.#store.commit(turn.changes);
      this.follower?.onCommit(turn.changes);
      for (const sendOrAcknowledge of turn.afterCommit) sendOrAcknowledge();
    } catch (error) {
      this.fail(error);
    }
    this.#inFlight = undefined;
    this.wake();
  }

  /** Lets I/O run, and then waits until there is a reason to go on. */
  async #rest(): Promise<void> {
    const { shard } = this;
    if (!this.#woken) {
      const tidyMs = shard.untidy ? TIDY_DELAY_MS : Number.POSITIVE_INFINITY;
      const delayMs = this.#mayCommit
        ? Math.min(tidyMs, shard.nextWakeTime - this.#clock.now())
        : Number.POSITIVE_INFINITY;
      // The wall clock may jump, so it is looked at again at least every second.
      const cancel = Number.isFinite(delayMs) && this.#clock.after(Math.min(delayMs, 1000), () => this.wake());
      await new Promise<void>((resolve) => {
        this.#resume = resolve;
        this.idle = this.#mayCommit && shard.drained && delayMs > 0;
        this.settled = this.idle && !shard.awaitsTrees;
        if (this.idle) this.#events.onSettled();
      });
      if (cancel) cancel();
    }
    await new Promise<void>((resolve) => this.#clock.soon(resolve));
  }

  /** Commits the open turn, lets the sinks write it, and commits that they have. */
  async #finish(): Promise<void> {
    this.shard.hurrySinks();
    for (let round = 0; round < 2; round++) {
      await this.#inFlight;
      this.#throwIfFailed();
      this.#startCommit(true);
      await this.#inFlight;
      await this.shard.flushSinks();
    }
    this.#throwIfFailed();
  }

  #throwIfFailed(): void {
    if (this.#failure) throw this.#failure.error;
  }
}
