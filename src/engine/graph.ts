import type { Source } from "../model/source.js";
import type { Flow, Stage, Topology } from "../model/topology.js";

function stagesFeeding(flow: Flow): string[] {
  if (flow.kind === "output") return [flow.stage];
  return flow.kind === "union" ? flow.inputs.flatMap(stagesFeeding) : stagesFeeding(flow.input);
}

/** Questions about a topology's shape. Every list is in the topology's order. */
export class Graph {
  readonly stages: readonly Stage[];
  readonly #feeders = new Map<Stage, readonly Stage[]>();

  constructor(topology: Topology) {
    this.stages = topology.stages;
    for (const stage of this.stages) {
      const names = stage.kind === "source" ? [] : stagesFeeding(stage.input);
      this.#feeders.set(
        stage,
        this.stages.filter(({ name }) => names.includes(name)),
      );
    }
  }

  feedersOf(stage: Stage): readonly Stage[] {
    return this.#feeders.get(stage)!;
  }

  readersOf(stage: Stage): Stage[] {
    return this.stages.filter((reader) => this.feedersOf(reader).includes(stage));
  }

  /** The stage and everything that its records can reach. */
  downstreamFrom(stage: Stage): Stage[] {
    const reached = [stage];
    for (const other of this.stages) {
      if (this.feedersOf(other).some((feeder) => reached.includes(feeder))) reached.push(other);
    }
    return reached;
  }

  sourcesOf(stage: Stage): Source<unknown>[] {
    return this.stages.flatMap((other) =>
      other.kind === "source" && this.downstreamFrom(other).includes(stage) ? [other.source] : [],
    );
  }

  /** True when records that reach this stage may be put in order, here or later, and so need their origins. */
  needsOrigins(stage: Stage): boolean {
    return this.downstreamFrom(stage).some((other) => other.kind === "computation" && !!other.computation.ordered);
  }
}
