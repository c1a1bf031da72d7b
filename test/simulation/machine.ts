import { CommitLoop } from "../../src/engine/commit-loop.js";
import type { ShardPlan } from "../../src/engine/shard.js";
import type { WallClock } from "./clock.js";
import { InjectedError, Life } from "./life.js";
import type { World } from "./world.js";

/** Runs one shard's real commit loop, and starts it again whenever it has ended, as a supervisor would. */
export class Machine {
  readonly name: string;
  readonly wall: WallClock = { offsetMs: 0 };
  /** Undefined while the machine is down. */
  life: Life | undefined;
  /** Undefined until its shard is open. */
  loop: CommitLoop | undefined;
  readonly #world: World;
  readonly #planFor: (life: Life, wall: WallClock) => ShardPlan;
  #retiring = false;
  /** Set while it is not to be started: those who wait for its process to end. */
  #parked: (() => void)[] | undefined;

  constructor(world: World, name: string, planFor: (life: Life, wall: WallClock) => ShardPlan, isParked = false) {
    this.name = name;
    this.#world = world;
    this.#planFor = planFor;
    if (isParked) this.#parked = [];
    else world.after(world.random.delay(1), () => this.#start());
  }

  /** What the runtime asks of every shard, at one instant, before it calls the job finished. */
  get atRest(): boolean {
    return this.loop?.settled === true && this.loop.shard.sourcesExhausted;
  }

  /** As SIGTERM. */
  stop(): void {
    const loop = this.loop;
    this.life?.deliver(() => loop?.stop());
  }

  /** Halts the shard for a move, and resolves once its process has ended in any way. */
  park(): Promise<void> {
    const { life, loop } = this;
    if (!this.#parked) life?.deliver(() => loop?.halt());
    this.#parked ??= [];
    return new Promise((resolve) => (life ? this.#parked!.push(resolve) : resolve()));
  }

  unpark(): void {
    if (!this.#parked) return;
    this.#parked = undefined;
    this.#world.after(this.#world.random.delay(1), () => this.#start());
  }

  /** Stops for good, spared any fault that is still pending. */
  retire(): void {
    this.#retiring = true;
    this.life!.failing = undefined;
    this.life!.crashAfter(Number.POSITIVE_INFINITY);
    this.stop();
  }

  #start(): void {
    if (this.life || this.#parked || this.#retiring) return;
    const world = this.#world;
    const life = new Life(world, this.name);
    this.life = life;
    world.trace?.(this.name, "STARTS");
    life.onEnd(() => {
      this.life = this.loop = undefined;
      for (const resolve of this.#parked?.splice(0) ?? []) resolve();
      if (!this.#retiring) world.after(world.random.delay(world.random.pick([1, 30])), () => this.#start());
    });
    this.#run(life).catch((error) => life.alive && world.fail(this.name, `stopped with ${error.stack}`));
  }

  async #run(life: Life): Promise<void> {
    const warn = (message: string): void => this.#world.trace?.(this.name, `warns: ${message}`);
    const loop = new CommitLoop(this.#planFor(life, this.wall), { warn, onSettled() {} });
    await loop.shard.openSources();
    await loop.shard.openSinks(loop.shard.committed.commit === 0);
    this.loop = loop;
    if (this.#parked) loop.halt();
    let how = "stops";
    try {
      await loop.run();
    } catch (error) {
      if (!(error instanceof InjectedError)) throw error;
      how = `stops because ${error.message}`;
    }
    await loop.shard.close();
    life.end(how);
  }
}
