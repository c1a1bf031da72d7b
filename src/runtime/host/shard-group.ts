import type { Shards } from "../../cluster/shards.js";
import { CallingStage } from "../../engine/calling-stage.js";
import { CommitLoop, type Hold, type LoopEvents } from "../../engine/commit-loop.js";
import type { KeyPage, KeyView } from "../../engine/key-reader.js";
import type { Shard, ShardPlan } from "../../engine/shard.js";
import type { ShardStatus } from "../../engine/shard-status.js";
import { deferred } from "../../model/deferred.js";
import type { ShardReading } from "../../vitals/shard-vitals.js";
import type { KeyDetails } from "../../vitals/vitals.js";

/** The shards of one process, started and stopped together but for a move. If one fails, all stop. */
export class ShardGroup implements Shards {
  readonly #loops = new Map<string, CommitLoop>();
  readonly #events: LoopEvents;
  /** By shard, the run of its loop. */
  readonly #runs = new Map<string, Promise<void>>();
  /** The shards that a move has halted, or is halting. They still show how far they came. */
  readonly #halts = new Map<string, Promise<void>>();
  readonly #stopped = deferred();
  #onSettled: (() => void) | undefined;
  #awaitingRest: ((shards: ShardStatus[]) => void)[] = [];
  #failure: { readonly error: unknown } | undefined;
  #sourcesPaused = false;

  constructor(plans: readonly ShardPlan[], warn: (message: string) => void) {
    this.#events = { warn, onSettled: (): void => this.#settled() };
    for (const plan of plans) this.#loops.set(plan.name, new CommitLoop(plan, this.#events));
  }

  async openSources(): Promise<void> {
    for (const { shard } of this.#loops.values()) await shard.openSources();
  }

  async openSinks(newJob: boolean): Promise<void> {
    for (const { shard } of this.#loops.values()) await shard.openSinks(newJob);
  }

  async run(): Promise<void> {
    for (const name of this.#loops.keys()) this.#run(name);
    await this.#stopped.promise;
    if (this.#failure) throw this.#failure.error;
    await Promise.all(this.#runs.values());
  }

  /** Precondition: the shard is here. */
  loopOf(name: string): CommitLoop {
    return this.#loops.get(name)!;
  }

  isRunning(name: string): boolean {
    return this.#loops.has(name) && !this.#halts.has(name);
  }

  /** Resolves once the shard has made its last commit, and is closed. Its store stays open. */
  halt(name: string): Promise<void> {
    const halting = async (): Promise<void> => {
      const loop = this.loopOf(name);
      loop.halt();
      await this.#runs.get(name);
      await loop.shard.close();
    };
    if (!this.#halts.has(name)) this.#halts.set(name, halting());
    return this.#halts.get(name)!;
  }

  /** Runs one more shard, or one that is halted, beside those that run. */
  async start(plan: ShardPlan): Promise<void> {
    if (this.#failure) throw this.#failure.error;
    const loop = new CommitLoop(plan, this.#events);
    loop.shard.sourcesPaused = this.#sourcesPaused;
    this.#loops.set(plan.name, loop);
    this.#halts.delete(plan.name);
    await loop.shard.openSources();
    await loop.shard.openSinks(false);
    this.#run(plan.name);
  }

  /** Precondition: the others are halted. */
  keepOnly(names: readonly string[]): void {
    for (const name of this.#loops.keys()) {
      if (!names.includes(name)) for (const entries of [this.#loops, this.#runs, this.#halts]) entries.delete(name);
    }
  }

  status(): ShardStatus[] {
    return Array.from(this.#loops, ([name, { shard, settled }]) => {
      const { commit, epoch, stages, outboxes } = shard.committed;
      return {
        name,
        commit,
        epoch,
        outboxes,
        settled,
        sourcesExhausted: shard.sourcesExhausted,
        stages,
        fractionsRead: shard.fractionsRead,
      };
    });
  }

  /** Of the shards that run, or are about to. */
  readings(): ShardReading[] {
    const open = [...this.#loops].filter(([name]) => this.isRunning(name));
    return open.flatMap(([, { shard }]) => shard.monitor?.read(shard.committed) ?? []);
  }

  describeKey(name: string, stage: string, key: string): Promise<KeyDetails> {
    const shard = this.#shard(name);
    return shard.reader.describe(shard.computation(stage), key);
  }

  readKeys(name: string, stage: string, keys: readonly string[]): Promise<KeyView[]> {
    const shard = this.#shard(name);
    return shard.reader.read(shard.computation(stage), keys);
  }

  listKeys(name: string, stage: string, after: string | undefined, limit: number): Promise<KeyPage> {
    const shard = this.#shard(name);
    return shard.reader.list(shard.computation(stage), after, limit);
  }

  awaitsCalls(name: string, stage: string): boolean {
    const computation = this.#shard(name).computation(stage);
    return computation instanceof CallingStage && !computation.drained;
  }

  hold(leaseMs: number): Hold[] {
    return Array.from(this.#loops.values(), (loop) => loop.hold(leaseMs));
  }

  /** Calls back whenever a shard comes to rest. */
  watch(onSettled: () => void): void {
    this.#onSettled = onSettled;
  }

  atRest(): Promise<ShardStatus[]> {
    return new Promise((resolve) => {
      this.#awaitingRest.push(resolve);
      this.#announceRest();
    });
  }

  wake(): void {
    for (const loop of this.#loops.values()) loop.wake();
  }

  pauseSources(): void {
    this.#sourcesPaused = true;
    for (const { shard } of this.#loops.values()) shard.sourcesPaused = true;
    this.wake();
  }

  stop(): void {
    for (const loop of this.#loops.values()) loop.stop();
    this.#stopped.resolve();
  }

  /** Whatever is still running is abandoned, as in a crash. The stores stay open. */
  async close(): Promise<void> {
    for (const loop of this.#loops.values()) loop.fail(new Error("the shard was closed"));
    await Promise.allSettled(this.#runs.values());
    const close = ([name, { shard }]: [string, CommitLoop]): Promise<void> =>
      this.#halts.get(name)?.catch(() => shard.close()) ?? shard.close();
    await Promise.all(Array.from(this.#loops, close));
  }

  #run(name: string): void {
    const running = this.loopOf(name).run();
    this.#runs.set(name, running);
    running.catch((error: unknown) => {
      this.#failure ??= { error };
      this.#stopped.resolve();
    });
  }

  #shard(name: string): Shard {
    const loop = this.#loops.get(name);
    if (!loop) throw new Error(`shard ${name} is being split or merged`);
    return loop.shard;
  }

  #settled(): void {
    this.#onSettled?.();
    this.#announceRest();
  }

  #announceRest(): void {
    if (this.#awaitingRest.length === 0 || this.#halts.size > 0) return;
    for (const { settled, shard } of this.#loops.values()) {
      if (!settled || !(shard.sourcesPaused || shard.sourcesExhausted)) return;
    }
    const shards = this.status();
    for (const resolve of this.#awaitingRest.splice(0)) resolve(shards);
  }
}
