import { type Layout, planLayout, shardsOf } from "../../src/engine/layout.js";
import type { ShardPlan } from "../../src/engine/shard.js";
import { type AsyncComputation, asyncCallOf } from "../../src/model/async-call.js";
import type { Stage, Topology } from "../../src/model/topology.js";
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
  readonly machines: readonly Machine[];
  readonly disks: ReadonlyMap<string, Disk>;
  readonly destinations = new Map<string, Destination>();
  readonly wires: Wires;
  retiring = false;
  readonly #scenario: Scenario;
  readonly #topology: Topology;
  readonly #layout: Layout;
  readonly #broker: Broker;
  /** For each mapAsync stage, by shard. */
  readonly #services = new Map<string, Map<string, OutsideService>>();

  constructor(world: World, scenario: Scenario, topology: Topology, checksInvariants: boolean) {
    const { shards, placement, weather, sinkWriteMs } = scenario;
    const scatter = (stage: Stage): Stage => ({ ...stage, node: world.random.pick(["east", "west"]) });
    const stages = placement === "scattered" ? topology.stages.map(scatter) : topology.stages;
    this.#scenario = scenario;
    this.#topology = { ...topology, stages };
    this.#layout = planLayout(this.#topology, { shards, isolate: placement === "isolated" });
    const names = shardsOf(this.#layout);
    this.disks = new Map(names.map((name) => [name, new Disk()]));
    const monitor = new Monitor(world, this.disks, scenario, checksInvariants);
    this.wires = new Wires(world, weather, (...link) => monitor.watchLink(...link));
    this.#broker = new Broker(world, scenario, monitor);
    for (const { kind, name } of stages) {
      if (kind === "sink") this.destinations.set(name, new Destination(name, monitor, sinkWriteMs));
    }
    for (const stage of stages) {
      if (stage.kind !== "computation" || !asyncCallOf(stage.computation)) continue;
      const services = names.map((shard) => [shard, new OutsideService(stage.name, monitor, this.wires)] as const);
      this.#services.set(stage.name, new Map(services));
    }
    this.machines = names.map((name) => new Machine(world, name, (life, wall) => this.#planFor(life, wall)));
  }

  /** Stops every shard in good order, as the runtime does when the job has finished. */
  retire(): void {
    this.retiring = true;
    for (const machine of this.machines) machine.retire();
  }

  #planFor(life: Life, wall: WallClock): ShardPlan {
    return {
      name: life.shard,
      topology: { ...this.#topology, stages: this.#topology.stages.map((stage) => this.#connect(stage, life)) },
      layout: this.#layout,
      identity: { job: "simulated", graph: this.#scenario.pipeline },
      limits: this.#scenario.limits,
      store: new SimulatedStore(life, this.disks.get(life.shard)!, this.#scenario.syncMs),
      network: this.wires.networkOf(life),
      clock: simulatedClock(life, wall),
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
