import type { World } from "./world.js";

/** An error that the simulator causes on purpose. A shard must stop on it, and is then started again. */
export class InjectedError extends Error {}

/** One run of a shard's process. Once it has ended it hears nothing, and nothing that it still does has an effect. */
export class Life {
  readonly world: World;
  readonly shard: string;
  /** Where it runs, as far as the network is concerned. */
  readonly host: string;
  alive = true;
  /** Makes the next write to the store, or to a sink, fail. */
  failing: "store" | "sink" | undefined;
  readonly #atEnd: (() => void)[] = [];
  /** What has come while the process was frozen, in order. */
  readonly #mailbox: (() => void)[] = [];
  #frozen = false;
  #actsLeft = Number.POSITIVE_INFINITY;

  constructor(world: World, shard: string, host = shard) {
    this.world = world;
    this.shard = shard;
    this.host = host;
  }

  /** In a cluster, its shard may have been given to another while it lives on. */
  get isReplaced(): boolean {
    return false;
  }

  /** Comes before each thing that the outside could see. False when the process has died first. */
  act(): boolean {
    if (this.#actsLeft-- === 0) this.end("crashes in the middle of a step");
    return this.alive;
  }

  /** Sets up a crash that no event boundary could give, such as between the sends that follow one commit. */
  crashAfter(acts: number): void {
    this.#actsLeft = acts;
  }

  /** As SIGSTOP, and later SIGCONT. */
  freeze(durationMs: number): void {
    if (this.#frozen) return;
    this.#frozen = true;
    this.world.after(durationMs, () => this.#thaw());
  }

  deliver(callback: () => void): void {
    if (this.#frozen) this.#mailbox.push(callback);
    else if (this.alive) callback();
  }

  after(delayMs: number, callback: () => void): void {
    this.world.after(delayMs, () => this.deliver(callback));
  }

  /** Never resolves if the process dies meanwhile. */
  wait(typicalMs: number): Promise<void> {
    return new Promise((resolve) => this.after(this.world.random.delay(typicalMs), resolve));
  }

  onEnd(callback: () => void): void {
    this.#atEnd.push(callback);
  }

  end(how: string): void {
    if (!this.alive) return;
    this.alive = false;
    this.world.trace?.(this.shard, how.toUpperCase());
    this.world.count(`shard ${how}`);
    for (const callback of this.#atEnd) callback();
  }

  #thaw(): void {
    const callback = this.#mailbox.shift();
    this.#frozen = callback !== undefined;
    if (!callback || !this.alive) return;
    callback();
    this.world.after(0, () => this.#thaw());
  }
}
