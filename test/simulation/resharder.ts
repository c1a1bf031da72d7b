import { adopt } from "../../src/reshard/adopt.js";
import { LocalParent } from "../../src/reshard/local-parent.js";
import { type Move, planMerge, planScale, planSplit, rolesIn } from "../../src/reshard/move.js";
import { finishMove, runMove } from "../../src/reshard/run-move.js";
import type { Handovers, MoveSite, ParentShard } from "../../src/reshard/site.js";
import type { ScannableStore } from "../../src/state/store.js";
import type { Cluster } from "./cluster.js";
import { Disk } from "./disk.js";
import { InjectedError, Life } from "./life.js";
import type { World } from "./world.js";

/** Each is a point at which the supervisor may crash. */
export const STEPS = [
  "before making a child",
  "while copying",
  "while a parent halts",
  "while handing over",
  "before the decision",
  "after the decision",
  "before a child starts",
  "before a bystander adopts",
  "after a bystander has adopted",
  "before the parents are deleted",
  "while undoing",
] as const;

type Step = (typeof STEPS)[number];

const MAX_SHARDS_OF_NODE = 5;

/** The supervisor's part in moves: it makes them one after another, crashes at any step, and recovers. */
export class Resharder {
  readonly #world: World;
  readonly #cluster: Cluster;
  /** These three outlive a crash. */
  #decision: { readonly move: Move; readonly handovers: Handovers } | undefined;
  readonly #children = new Map<string, Disk>();
  readonly #followed: ParentShard[] = [];
  #life: Life;
  #wanted = 0;
  #isBusy = false;
  #isHalted = false;
  #crashesAt: Step | undefined;
  #failsAt: Step | undefined;

  constructor(world: World, cluster: Cluster) {
    this.#world = world;
    this.#cluster = cluster;
    this.#life = new Life(world, "supervisor");
  }

  get isIdle(): boolean {
    return !this.#isBusy && this.#wanted === 0;
  }

  moveAt(time: number): void {
    this.#wanted++;
    const begin = (): void => {
      if (this.#isBusy) this.#world.after(5, begin);
      else this.#work(() => this.#move());
    };
    this.#world.at(time, begin);
  }

  #work(task: () => Promise<void>): void {
    const life = this.#life;
    this.#isBusy = true;
    const done = (): void => {
      for (const machine of this.#cluster.machines) machine.unpark();
      this.#isBusy = false;
    };
    task().then(done, (error) => life.alive && this.#world.fail("supervisor", `stopped with ${error.stack}`));
  }

  async #move(): Promise<void> {
    const world = this.#world;
    const { random } = world;
    const { machines, topology } = this.#cluster;
    this.#wanted--;
    const [kind, move] = this.#draw();
    const isLive = random.chance(0.75);
    this.#isHalted = false;
    this.#crashesAt = random.chance(0.4) ? random.pick(STEPS) : undefined;
    this.#failsAt =
      this.#crashesAt === "while undoing" || random.chance(0.05) ? random.pick(STEPS.slice(0, 4)) : undefined;
    const { parents, children } = rolesIn(move);
    world.trace?.("supervisor", `MOVES ${parents} TO ${children}${isLive ? "" : " WITH THE JOB STOPPED"}`);
    if (!isLive) {
      const stopped = machines.map((machine) => machine.park());
      if (random.chance(0.5)) for (const { life } of machines) life?.end("crashes");
      await Promise.all(stopped);
    }
    try {
      await runMove(move, topology.stages, this.#siteOf(this.#life, isLive));
      world.count(`move: ${kind}, ${isLive ? "running" : "stopped"}`);
    } catch (error) {
      if (!(error instanceof InjectedError) && !/was given up/.test((error as Error).message)) throw error;
      world.count("move is given up");
    }
  }

  #draw(): [kind: string, move: Move] {
    const { random } = this.#world;
    const { layout, topology } = this.#cluster;
    const { sharding } = layout;
    const nodes = topology.stages.filter(({ kind }) => kind !== "sink").map(({ name }) => layout.places.get(name)!);
    const { name, shards } = random.pick(nodes);
    const kind = random.pick(["split", "split", "merge", "merge", "scale"]);
    if (kind === "scale") {
      const names = random.chance(0.5) ? [name] : nodes.map((node) => node.name);
      const move = planScale(sharding, names, random.between(1, 4));
      if (move) return [kind, move];
    }
    if (shards.length === MAX_SHARDS_OF_NODE || (kind === "merge" && shards.length > 1)) {
      const index = random.between(1, shards.length - 1);
      return ["merge", planMerge(sharding, shards[index - 1]!.name, shards[index]!.name)];
    }
    return ["split", planSplit(sharding, random.pick(shards).name)];
  }

  #siteOf(life: Life, isLive: boolean): MoveSite {
    const cluster = this.#cluster;
    return {
      create: async (child) => {
        await this.#step(life, "before making a child");
        const disk = new Disk();
        this.#children.set(child, disk);
        return this.#storeOn(life, disk);
      },
      follow: (parent) => this.#follow(life, parent, isLive),
      undo: () => this.#undo(life),
      decide: async (move, handovers) => {
        await this.#step(life, "before the decision");
        this.#decision = { move, handovers };
        cluster.reshard(move, this.#children);
        this.#children.clear();
        await this.#step(life, "after the decision");
      },
      start: async (child) => {
        await this.#step(life, "before a child starts");
        if (isLive) cluster.machine(child).unpark();
      },
      adopt: async (bystander, handover) => {
        const machine = cluster.machine(bystander);
        await life.wait(this.#world.random.pick([0.1, 20]));
        await machine.park();
        await this.#step(life, "before a bystander adopts");
        await adopt(this.#storeOn(life, cluster.disks.get(bystander)!), bystander, handover);
        await this.#step(life, "after a bystander has adopted");
        if (isLive) machine.unpark();
      },
      finish: async (move) => {
        await this.#step(life, "before the parents are deleted");
        for (const parent of rolesIn(move).parents) cluster.disks.delete(parent);
        this.#decision = undefined;
      },
    };
  }

  async #follow(life: Life, name: string, isLive: boolean): Promise<ParentShard> {
    const machine = this.#cluster.machine(name);
    while (isLive && !machine.loop) await life.wait(2);
    const halt = async (): Promise<void> => {
      await Promise.all([machine.park(), this.#step(life, "while a parent halts")]);
      this.#isHalted = true;
    };
    const store = this.#storeOn(life, this.#cluster.disks.get(name)!);
    const running = machine.loop!;
    const parent = new LocalParent(store, isLive ? { loop: running, halt } : undefined);
    this.#followed.push(parent);
    // As when a worker is lost: whoever waits for its next commit is told.
    if (isLive)
      machine.life!.onEnd(() => running.hasEnded || Object.assign(running, { hasEnded: true }).follower?.onEnd());
    return parent;
  }

  /** Its pages are a few rows, so that the parent commits between them. */
  #storeOn(life: Life, disk: Disk): ScannableStore {
    const { random } = this.#world;
    const step = (): Promise<void> =>
      this.#decision ? life.wait(1) : this.#step(life, this.#isHalted ? "while handing over" : "while copying");
    return {
      get: (key) => disk.get(key),
      keys: (from, to, limit) => disk.synced.keys(from, to, limit),
      async rows(from, to) {
        await step();
        const keys = await disk.synced.keys(from, to, random.pick([1, 3, 100]));
        const rows = keys.map((key) => ({ key, value: disk.synced.get(key)! }));
        await step();
        return rows;
      },
      async commit(changes) {
        await step();
        disk.write(changes);
        disk.sync();
        await step();
      },
      close: async () => {},
    };
  }

  async #undo(life: Life): Promise<void> {
    for (const parent of this.#followed.splice(0)) await parent.close();
    await this.#step(life, "while undoing");
    this.#children.clear();
  }

  /** Never resolves if the supervisor crashes. */
  async #step(life: Life, step: Step): Promise<void> {
    const { random } = this.#world;
    await life.wait(0.5);
    const strikes = step !== "while copying" || random.chance(0.3);
    if (strikes && step === this.#failsAt) throw new InjectedError(`a write failed ${step}`);
    if (strikes && step === this.#crashesAt) this.#crash(step);
    if (!life.alive) await life.wait(0);
  }

  /** Often the whole job goes with it. Recovery may then crash in its turn. */
  #crash(step: Step): void {
    const world = this.#world;
    const { random } = world;
    world.count(`move crashes ${step}`);
    this.#life.end("crashes");
    if (random.chance(0.5)) for (const { life } of this.#cluster.machines) life?.end("crashes");
    const life = new Life(world, "supervisor");
    this.#life = life;
    this.#failsAt = undefined;
    this.#crashesAt = random.chance(0.3) ? random.pick(STEPS) : undefined;
    const recover = async (): Promise<void> => {
      await life.wait(10);
      const decision = this.#decision;
      await (decision ? finishMove(decision.move, decision.handovers, this.#siteOf(life, true)) : this.#undo(life));
      world.count(`move is ${decision ? "finished" : "undone"} after a crash`);
    };
    this.#work(recover);
  }
}
