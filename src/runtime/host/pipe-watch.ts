import { isPipe } from "../../connectors/file-source/is-pipe.js";
import type { Source } from "../../model/source.js";
import type { Topology } from "../../model/topology.js";

/** Notices when a process reads an input that cannot be read twice, which rules out both a restart and a move. */
export class PipeWatch {
  /** The one to run. */
  readonly topology: Topology;
  #unchecked: string[] = [];
  #pipe: string | undefined;

  constructor(topology: Topology) {
    const stages = topology.stages.map((stage) =>
      stage.kind === "source" && [undefined, "iterable"].includes(stage.source.settings.connector)
        ? { ...stage, source: this.#watched(stage.source) }
        : stage,
    );
    this.topology = { ...topology, stages };
  }

  /** As messages show it. The partitions of a file source are named by their paths. */
  get pipe(): string | undefined {
    const path = this.#unchecked.find(isPipe);
    this.#unchecked = [];
    this.#pipe ??= path === "-" ? "stdin" : path;
    return this.#pipe;
  }

  #watched(source: Source<unknown>): Source<unknown> {
    const open: Source<unknown>["open"] = async (context) => {
      const reader = await source.open(context);
      const names = reader.partitions();
      if (source.settings.connector === undefined) this.#unchecked = [...new Set([...this.#unchecked, ...names])];
      else if (source.readsOnce && names.length > 0) this.#pipe ??= "an iterable with no `position`";
      return reader;
    };
    return new Proxy(source, { get: (_, field) => (field === "open" ? open : Reflect.get(source, field)) });
  }
}
