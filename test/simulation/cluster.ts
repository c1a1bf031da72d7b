import { type Layout, planLayout, shardsOf } from "../../src/engine/layout.js";
import type { ShardPlan } from "../../src/engine/shard.js";
import { XorTracker } from "../../src/engine/tracked/xor-tracker.js";
import type { Topology } from "../../src/model/topology.js";
import { type Move, rolesIn } from "../../src/reshard/move.js";
import { simulatedClock, type WallClock } from "./clock.js";
import { Disk, SimulatedStore } from "./disk.js";
import type { Life } from "./life.js";
import { Machine } from "./machine.js";
import type { Scenario } from "./scenario.js";
import { Surroundings } from "./surroundings.js";
import type { World } from "./world.js";

/** A job's machines, one for each shard, and everything that outlives their processes. */
export class Cluster extends Surroundings {
  readonly machines: Machine[] = [];
  retiring = false;
  readonly #scenario: Scenario;
  readonly #world: World;
  /** By version. */
  readonly #layouts: Layout[];

  constructor(world: World, scenario: Scenario, topology: Topology, checksInvariants: boolean) {
    super(world, scenario, topology, checksInvariants);
    this.#scenario = scenario;
    this.#world = world;
    this.#layouts = [this.firstLayout];
    for (const name of shardsOf(this.layout)) this.#add(name, new Disk(), false);
  }

  get layout(): Layout {
    return this.#layouts.at(-1)!;
  }

  machine(shard: string): Machine {
    return this.machines.find(({ name }) => name === shard)!;
  }

  /** Puts a move's children, parked, in the place of its parents. */
  reshard(move: Move, children: ReadonlyMap<string, Disk>): void {
    const { shards, placement } = this.#scenario;
    this.#layouts.push(planLayout(this.topology, { shards, isolate: placement === "isolated", sharding: move.after }));
    for (const parent of rolesIn(move).parents) this.machines.splice(this.machines.indexOf(this.machine(parent)), 1);
    for (const [name, disk] of children) this.#add(name, disk, true);
    this.monitor.checkMove(move, this.topology);
  }

  /** Stops every shard in good order, as the runtime does when the job has finished. */
  retire(): void {
    this.retiring = true;
    for (const machine of this.machines) machine.retire();
  }

  #add(name: string, disk: Disk, isParked: boolean): void {
    this.addShard(name, disk);
    this.machines.push(new Machine(this.#world, name, (life, wall) => this.#planFor(life, wall), isParked));
  }

  #planFor(life: Life, wall: WallClock): ShardPlan {
    const disk = this.disks.get(life.shard)!;
    return {
      name: life.shard,
      topology: this.topologyFor(life),
      layout: this.#layouts[disk.head.layoutVersion]!,
      identity: { job: "simulated", graph: this.#scenario.pipeline },
      limits: this.#scenario.limits,
      store: new SimulatedStore(life, disk, this.#scenario.syncMs),
      network: this.wires.networkOf(life),
      clock: simulatedClock(life, wall),
      Tracker: XorTracker,
    };
  }
}
