import { type Layout, planLayout } from "../../src/engine/layout.js";
import { type AsyncComputation, asyncCallOf } from "../../src/model/async-call.js";
import type { Stage, Topology } from "../../src/model/topology.js";
import type { Disk } from "./disk.js";
import { USER_STAGES } from "./families/core.js";
import type { Life } from "./life.js";
import { Monitor } from "./monitor.js";
import { Wires } from "./network.js";
import { OutsideService } from "./outside-service.js";
import type { Scenario } from "./scenario.js";
import { served } from "./service.js";
import { Destination } from "./sink.js";
import { Broker } from "./source.js";
import type { World } from "./world.js";

/** Everything that outlives a job's processes, wherever those run. */
export class Surroundings {
  /** By shard, what it has committed. */
  readonly disks = new Map<string, Disk>();
  readonly topology: Topology;
  readonly firstLayout: Layout;
  readonly destinations = new Map<string, Destination>();
  readonly wires: Wires;
  readonly monitor: Monitor;
  readonly #isRemote: boolean;
  readonly #broker: Broker;
  /** For each mapAsync stage, by shard. */
  readonly #services = new Map<string, Map<string, OutsideService>>();

  constructor(world: World, scenario: Scenario, topology: Topology, checksInvariants: boolean) {
    const { shards, placement, weather, sinkWriteMs } = scenario;
    const scatter = (stage: Stage): Stage => ({ ...stage, node: world.random.pick(["east", "west"]) });
    const stages = placement === "scattered" ? topology.stages.map(scatter) : topology.stages;
    this.#isRemote = scenario.remote;
    this.topology = { ...topology, stages };
    this.firstLayout = planLayout(this.topology, { shards, isolate: placement === "isolated" });
    const monitor = new Monitor(world, scenario, checksInvariants, topology.guarantee);
    this.monitor = monitor;
    this.wires = new Wires(world, weather, (...link) => monitor.watchLink(...link));
    this.#broker = new Broker(world, scenario, monitor);
    for (const { kind, name } of stages) {
      if (kind === "sink") this.destinations.set(name, new Destination(name, monitor, sinkWriteMs));
    }
    for (const stage of stages) {
      if (stage.kind === "computation" && asyncCallOf(stage.computation)) this.#services.set(stage.name, new Map());
    }
  }

  addShard(name: string, disk: Disk): void {
    this.disks.set(name, disk);
    this.monitor.watchDisk(name, disk);
    for (const [stage, services] of this.#services)
      services.set(name, new OutsideService(stage, this.monitor, this.wires));
  }

  /** The pipeline as one process has it. */
  topologyFor(life: Life): Topology {
    return { ...this.topology, stages: this.topology.stages.map((stage) => this.#connect(stage, life)) };
  }

  #connect(stage: Stage, life: Life): Stage {
    if (stage.kind === "source") return { ...stage, source: this.#broker.connect(life, stage.source) };
    if (stage.kind === "sink") return { ...stage, sink: this.destinations.get(stage.name)!.connect(life) };
    const service = this.#services.get(stage.name)?.get(life.shard);
    if (service) return { ...stage, computation: service.connect(life, stage.computation as AsyncComputation) };
    if (!this.#isRemote || !USER_STAGES.includes(stage.name)) return stage;
    return { ...stage, computation: served(stage.computation, life, this.wires) };
  }
}
