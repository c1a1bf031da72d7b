import type { Shards } from "../cluster/shards.js";
import { CommitLoop, type Hold } from "../engine/commit-loop.js";
import type { KeyPage, KeyView } from "../engine/key-reader.js";
import type { ShardPlan } from "../engine/shard.js";
import type { ShardStatus } from "../engine/shard-status.js";

/** The shards of one process, started and stopped together. If one fails, all stop. */
export class ShardGroup implements Shards {
  readonly #loops: Map<string, CommitLoop>;
  #onSettled: (() => void) | undefined;
  #running: Promise<unknown> | undefined;
  #awaitingRest: ((shards: ShardStatus[]) => void)[] = [];

  constructor(plans: readonly ShardPlan[], warn: (message: string) => void) {
    const events = { warn, onSettled: (): void => this.#settled() };
    this.#loops = new Map(plans.map((plan) => [plan.name, new CommitLoop(plan, events)]));
  }

  async openSources(): Promise<void> {
    for (const { shard } of this.#loops.values()) await shard.openSources();
  }

  async openSinks(newJob: boolean): Promise<void> {
    for (const { shard } of this.#loops.values()) await shard.openSinks(newJob);
  }

  run(): Promise<unknown> {
    const runs = Array.from(this.#loops.values(), (loop) => loop.run());
    this.#running = Promise.allSettled(runs);
    return Promise.all(runs);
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

  readKeys(name: string, stage: string, keys: readonly string[]): Promise<KeyView[]> {
    const { shard } = this.#loops.get(name)!;
    return shard.reader.read(shard.computation(stage), keys);
  }

  listKeys(name: string, stage: string, after: string | undefined, limit: number): Promise<KeyPage> {
    const { shard } = this.#loops.get(name)!;
    return shard.reader.list(shard.computation(stage), after, limit);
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
    for (const { shard } of this.#loops.values()) shard.sourcesPaused = true;
    this.wake();
  }

  stop(): void {
    for (const loop of this.#loops.values()) loop.stop();
  }

  /** Whatever is still running is abandoned, as in a crash. The stores stay open. */
  async close(): Promise<void> {
    for (const loop of this.#loops.values()) loop.fail(new Error("the shard was closed"));
    await this.#running;
    await Promise.all(Array.from(this.#loops.values(), ({ shard }) => shard.close()));
  }

  #settled(): void {
    this.#onSettled?.();
    this.#announceRest();
  }

  #announceRest(): void {
    if (this.#awaitingRest.length === 0) return;
    for (const { settled, shard } of this.#loops.values()) {
      if (!settled || !(shard.sourcesPaused || shard.sourcesExhausted)) return;
    }
    const shards = this.status();
    for (const resolve of this.#awaitingRest.splice(0)) resolve(shards);
  }
}
