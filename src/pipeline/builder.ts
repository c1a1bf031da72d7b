import { MillraceError } from "../model/errors.js";
import type { Source } from "../model/source.js";
import { MAIN_OUTPUT, REJECTS_OUTPUT, type Topology } from "../model/topology.js";
import { FlowStream } from "./flow-stream.js";
import { checkName, StageList } from "./stage-list.js";
import type { NodeOptions, SourceStream } from "./stream.js";

/** Collects a pipeline's stages. It does no I/O: its product is a plain `Topology`. */
export class PipelineBuilder {
  private readonly stages = new StageList();

  constructor(readonly name: string) {
    checkName(name, "the pipeline");
  }

  /**
   * Adds a source. Its name is its identity on disk.
   *
   * @example
   * const clicks = app.read("clicks", fileSource<Click>("clicks.ndjson", { time: "ts" }));
   */
  read<T>(name: string, source: Source<T>, options?: NodeOptions): SourceStream<T> {
    checkName(name, "a source");
    if (typeof source?.open !== "function") {
      throw new MillraceError("FIX_USAGE", `"${name}" needs a source, like read("${name}", fileSource("in.ndjson"))`);
    }
    this.stages.add({ kind: "source", name, source }, options?.node);
    const traits = { keyed: false, finite: source.finite, lagMs: 0, revisedBy: undefined, unordered: [] };
    const stream = (output: string): FlowStream =>
      new FlowStream(this.stages, { kind: "output", stage: name, output }, traits);
    // The one place where the untyped streams take on their types, which the type tests check.
    return Object.assign(stream(MAIN_OUTPUT), { rejects: stream(REJECTS_OUTPUT) }) as unknown as SourceStream<T>;
  }

  /** The stages added so far, for the runtime. */
  topology(): Topology {
    const stages = this.stages.toArray();
    if (stages.length === 0) {
      throw new MillraceError(
        "FIX_USAGE",
        `pipeline "${this.name}" reads nothing; add a source with read(name, source)`,
      );
    }
    return { name: this.name, stages };
  }
}
