import { backoffMs } from "../model/backoff.js";
import { invariant } from "../model/errors.js";
import type { ReplayPolicy } from "../model/guarantee.js";
import { Heap } from "../timers/heap.js";
import { PendingCap } from "./pending-cap.js";
import { BLOCK_TREES, blockOf, lowestBit, MAX_ROOTS, nthBlock } from "./tree-ids.js";
import type { Verdicts } from "./update.js";

/** Whoever reads the source. Each message, named by its batch and an index, ends in either `done` or `giveUp`. */
export interface Root<Batch> {
  /** Unique in the job, and below `MAX_ROOTS`. */
  readonly index: number;
  /** Differs from that of the root's last runs. */
  readonly epoch: number;
  /** Uniform in [0, 1). */
  random(): number;
  done(batch: Batch, index: number): void;
  giveUp(batch: Batch, index: number, tries: number, reason: string): void;
  /** A try has failed, and is not the last. */
  failed?(batch: Batch, index: number, reason: string): void;
}

/** A message to be sent again, as the root of a new tree. */
export interface Replay<Batch> {
  readonly batch: Batch;
  readonly index: number;
  readonly tree: number;
}

/** The trees of one block: neighbouring messages that were begun at one time. So a message costs no object. */
interface Run<Batch> {
  readonly block: number;
  readonly batch: Batch;
  readonly firstIndex: number;
  readonly tries: number;
  readonly begunAt: number;
  count: number;
  /** A bit for each tree with no verdict yet. */
  open: number;
}

interface Retry<Batch> {
  readonly batch: Batch;
  readonly index: number;
  /** So far. */
  readonly tries: number;
  readonly dueAt: number;
}

/**
 * The root's side of tracking: which messages are out, which wait to be replayed, and whether there is room for more.
 * Time stands still but for `advance`.
 *
 * Invariant: a replay begins only while inFlight < cap, and new messages should only while inFlight + waiting < cap.
 */
export class PendingTrees<Batch> {
  readonly #policy: ReplayPolicy;
  readonly #root: Root<Batch>;
  readonly #cap: PendingCap;
  /** By block, the oldest first. */
  readonly #runs = new Map<number, Run<Batch>>();
  readonly #retries = new Heap<Retry<Batch>>((a, b) => a.dueAt - b.dueAt);
  #latest: Run<Batch> | undefined;
  #blocksUsed = 0;
  #inFlight = 0;
  #waiting = 0;
  /** Counts only the wall clock's forward steps, so that setting it back puts no timeout off. */
  #now = 0;
  #wallTime: number;

  constructor(policy: ReplayPolicy, root: Root<Batch>, wallTime: number) {
    invariant(root.index < MAX_ROOTS, `a job has at most ${MAX_ROOTS} roots`);
    this.#policy = policy;
    this.#root = root;
    this.#cap = new PendingCap(policy.minPending, policy.maxPending, policy.timeoutMs);
    this.#wallTime = wallTime;
  }

  /** The messages that are neither done nor given up. */
  get size(): number {
    return this.#inFlight + this.#waiting;
  }

  get cap(): number {
    return this.#cap.value;
  }

  /** How many new messages may begin. */
  get room(): number {
    return Math.max(0, this.#cap.value - this.size);
  }

  /** The wall time of the next timeout, or of the next replay that there is room for. Infinite if there is none. */
  get nextWakeTime(): number {
    const oldest: Run<Batch> | undefined = this.#runs.values().next().value;
    const timeoutAt = oldest ? oldest.begunAt + this.#policy.timeoutMs : Number.POSITIVE_INFINITY;
    return Math.min(timeoutAt, this.#nextRetry?.dueAt ?? Number.POSITIVE_INFINITY) - this.#now + this.#wallTime;
  }

  /** Moves time on, hears what the ackers have said meanwhile, and only then fails what has timed out. */
  advance(wallTime: number, verdicts: readonly Verdicts[] = []): void {
    this.#cap.noteUse(this.size, this.#now);
    this.#now += Math.max(0, wallTime - this.#wallTime);
    this.#wallTime = wallTime;
    for (const { done, failed } of verdicts) {
      for (const [tree, reason] of failed) this.#fail(tree, reason);
      for (let at = 0; at < done.length; at += 2) this.#finish(done[at]!, done[at + 1]!);
    }
    const { timeoutMs } = this.#policy;
    for (const run of this.#runs.values()) {
      if (this.#now - run.begunAt < timeoutMs) break;
      while (run.open !== 0) {
        this.#cap.noteTimeout();
        this.#failTry(run, lowestBit(run.open), `not fully acknowledged within ${timeoutMs} ms`);
      }
    }
  }

  /** Returns the new tree, which is then to be begun in the ledger. */
  begin(batch: Batch, index: number, tries = 1): number {
    let run = this.#latest;
    const continues = run?.batch === batch && run.firstIndex + run.count === index && run.tries === tries;
    if (!run || !continues || run.count === BLOCK_TREES || run.begunAt !== this.#now) {
      const block = nthBlock(this.#root.index, this.#root.epoch, this.#blocksUsed++);
      run = this.#latest = { block, batch, firstIndex: index, tries, begunAt: this.#now, count: 0, open: 0 };
      this.#runs.set(block, run);
    }
    run.open |= 1 << run.count;
    this.#inFlight++;
    return run.block * BLOCK_TREES + run.count++;
  }

  /** The next message whose backoff is over, if there is room for it. Its tree is then to be begun in the ledger. */
  takeReplay(): Replay<Batch> | undefined {
    const retry = this.#nextRetry;
    if (!retry || retry.dueAt > this.#now) return undefined;
    this.#retries.pop();
    this.#waiting--;
    const { batch, index, tries } = retry;
    return { batch, index, tree: this.begin(batch, index, tries + 1) };
  }

  /** Replays the blocks that will get no verdict, as when their acker has died. It does not count as a try. */
  abandon(isLost: (block: number) => boolean): void {
    for (const run of this.#runs.values()) {
      if (isLost(run.block)) while (run.open !== 0) this.#retry(run, lowestBit(run.open), run.tries - 1);
    }
  }

  get #nextRetry(): Retry<Batch> | undefined {
    return this.#inFlight < this.#cap.value ? this.#retries.peek() : undefined;
  }

  #finish(block: number, mask: number): void {
    const run = this.#runs.get(block);
    if (!run) return;
    let count = 0;
    for (let rest = mask & run.open; rest !== 0; rest &= rest - 1, count++) {
      this.#root.done(run.batch, run.firstIndex + lowestBit(rest));
    }
    if (count === 0) return;
    this.#close(run, mask, count);
    this.#cap.noteDone(count, run.begunAt, this.#now);
  }

  #fail(tree: number, reason: string): void {
    const run = this.#runs.get(blockOf(tree));
    const offset = tree % BLOCK_TREES;
    if (run && run.open & (1 << offset)) this.#failTry(run, offset, reason);
  }

  #failTry(run: Run<Batch>, offset: number, reason: string): void {
    if (run.tries < this.#policy.maxTries) {
      this.#retry(run, offset, run.tries);
      this.#root.failed?.(run.batch, run.firstIndex + offset, reason);
    } else {
      this.#close(run, 1 << offset, 1);
      this.#root.giveUp(run.batch, run.firstIndex + offset, run.tries, reason);
    }
  }

  #retry(run: Run<Batch>, offset: number, tries: number): void {
    this.#close(run, 1 << offset, 1);
    const dueAt = this.#now + Math.ceil(backoffMs(this.#policy, Math.max(1, tries), this.#root.random()));
    this.#retries.push({ batch: run.batch, index: run.firstIndex + offset, tries, dueAt });
    this.#waiting++;
  }

  #close(run: Run<Batch>, mask: number, count: number): void {
    run.open &= ~mask;
    this.#inFlight -= count;
    if (run.open !== 0) return;
    this.#runs.delete(run.block);
    if (run === this.#latest) this.#latest = undefined;
  }
}
