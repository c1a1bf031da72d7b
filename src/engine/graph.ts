import { asyncCallOf } from "../model/async-call.js";
import type { Source } from "../model/source.js";
import type { Flow, Stage, Topology } from "../model/topology.js";

function stagesFeeding(flow: Flow): string[] {
  if (flow.kind === "output") return [flow.stage];
  return flow.kind === "union" ? flow.inputs.flatMap(stagesFeeding) : stagesFeeding(flow.input);
}

/** One way into a stage: its records, or the changes to one of its broadcast tables. */
export interface Input {
  readonly stage: Stage;
  readonly table: string | undefined;
  /** The stage as the end of this input's flow. For a table it is a stand-in, so that `Flows` tells the two apart. */
  readonly reader: Stage;
  readonly feeders: readonly Stage[];
}

/** Questions about a topology's shape. Every list is in the topology's order. */
export class Graph {
  readonly stages: readonly Stage[];
  readonly #inputs = new Map<Stage, readonly Input[]>();
  readonly #feeders = new Map<Stage, readonly Stage[]>();

  constructor(topology: Topology) {
    this.stages = topology.stages;
    for (const stage of this.stages) {
      const inputs = this.#findInputs(stage);
      this.#inputs.set(stage, inputs);
      const feeds = (other: Stage): boolean => inputs.some(({ feeders }) => feeders.includes(other));
      this.#feeders.set(stage, this.stages.filter(feeds));
    }
  }

  inputsOf(stage: Stage): readonly Input[] {
    return this.#inputs.get(stage)!;
  }

  /** Through any of its inputs. */
  feedersOf(stage: Stage): readonly Stage[] {
    return this.#feeders.get(stage)!;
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

  /** True when records that reach this stage may be put in order or named, here or later, and so need their origins. */
  needsOrigins(stage: Stage): boolean {
    return this.downstreamFrom(stage).some((other) =>
      other.kind === "computation"
        ? !!other.computation.ordered || !!asyncCallOf(other.computation) || this.inputsOf(other).length > 1
        : other.kind === "sink" && !!other.sink.carriesTime,
    );
  }

  #findInputs(stage: Stage): Input[] {
    if (stage.kind === "source") return [];
    const tables = stage.kind === "computation" ? Object.entries(stage.broadcast ?? {}) : [];
    return [[undefined, stage.input] as const, ...tables].map(([table, input]) => {
      const names = stagesFeeding(input);
      const reader = table === undefined ? stage : { ...stage, input };
      return { stage, table, reader, feeders: this.stages.filter(({ name }) => names.includes(name)) };
    });
  }
}
