import { type Layout, planLayout, shardsOf } from "../../src/engine/layout.js";
import type { ShardPlan } from "../../src/engine/shard.js";
import { XorTracker } from "../../src/engine/tracked/xor-tracker.js";
import { type AsyncComputation, asyncCallOf } from "../../src/model/async-call.js";
import type { Stage, Topology } from "../../src/model/topology.js";
import { type Move, rolesIn } from "../../src/reshard/move.js";
import { simulatedClock, type WallClock } from "./clock.js";
import { Disk, SimulatedStore } from "./disk.js";
import { USER_STAGES } from "./families/core.js";
import type { Life } from "./life.js";
import { Machine } from "./machine.js";
import { Monitor } from "./monitor.js";
import { Wires } from "./network.js";
import { OutsideService } from "./outside-service.js";
import type { Scenario } from "./scenario.js";
import { served } from "./service.js";
import { Destination } from "./sink.js";
import { Broker } from "./source.js";
import type { World } from "./world.js";

/** A job's machines, one for each shard, and everything that outlives their processes. */
export class Cluster {
  readonly machines: Machine[] = [];
  readonly disks = new Map<string, Disk>();
  readonly topology: Topology;
  readonly destinations = new Map<string, Destination>();
  readonly wires: Wires;
  retiring = false;
  readonly #scenario: Scenario;
  readonly #world: World;
  /** By version. */
  readonly #layouts: Layout[];
  readonly #monitor: Monitor;
  readonly #broker: Broker;
  /** For each mapAsync stage, by shard. */
  readonly #services = new Map<string, Map<string, OutsideService>>();

  constructor(world: World, scenario: Scenario, topology: Topology, checksInvariants: boolean) {
    const { shards, placement, weather, sinkWriteMs } = scenario;
    const scatter = (stage: Stage): Stage => ({ ...stage, node: world.random.pick(["east", "west"]) });
    const stages = placement === "scattered" ? topology.stages.map(scatter) : topology.stages;
    this.#scenario = scenario;
    this.#world = world;
    this.topology = { ...topology, stages };
    this.#layouts = [planLayout(this.topology, { shards, isolate: placement === "isolated" })];
    const monitor = new Monitor(world, scenario, checksInvariants, topology.guarantee);
    this.#monitor = monitor;
    this.wires = new Wires(world, weather, (...link) => monitor.watchLink(...link));
    this.#broker = new Broker(world, scenario, monitor);
    for (const { kind, name } of stages) {
      if (kind === "sink") this.destinations.set(name, new Destination(name, monitor, sinkWriteMs));
    }
    for (const stage of stages) {
      if (stage.kind === "computation" && asyncCallOf(stage.computation)) this.#services.set(stage.name, new Map());
    }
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
    this.#monitor.checkMove(move, this.topology);
  }

  /** Stops every shard in good order, as the runtime does when the job has finished. */
  retire(): void {
    this.retiring = true;
    for (const machine of this.machines) machine.retire();
  }

  #add(name: string, disk: Disk, isParked: boolean): void {
    this.disks.set(name, disk);
    this.#monitor.watchDisk(name, disk);
    for (const [stage, services] of this.#services)
      services.set(name, new OutsideService(stage, this.#monitor, this.wires));
    this.machines.push(new Machine(this.#world, name, (life, wall) => this.#planFor(life, wall), isParked));
  }

  #planFor(life: Life, wall: WallClock): ShardPlan {
    const disk = this.disks.get(life.shard)!;
    return {
      name: life.shard,
      topology: { ...this.topology, stages: this.topology.stages.map((stage) => this.#connect(stage, life)) },
      layout: this.#layouts[disk.head.layoutVersion]!,
      identity: { job: "simulated", graph: this.#scenario.pipeline },
      limits: this.#scenario.limits,
      store: new SimulatedStore(life, disk, this.#scenario.syncMs),
      network: this.wires.networkOf(life),
      clock: simulatedClock(life, wall),
      Tracker: XorTracker,
    };
  }

  #connect(stage: Stage, life: Life): Stage {
    if (stage.kind === "source") return { ...stage, source: this.#broker.connect(life, stage.source) };
    if (stage.kind === "sink") return { ...stage, sink: this.destinations.get(stage.name)!.connect(life) };
    const service = this.#services.get(stage.name)?.get(life.shard);
    if (service) return { ...stage, computation: service.connect(life, stage.computation as AsyncComputation) };
    if (!this.#scenario.remote || !USER_STAGES.includes(stage.name)) return stage;
    return { ...stage, computation: served(stage.computation, life, this.wires) };
  }
}
