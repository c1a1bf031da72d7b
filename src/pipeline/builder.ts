import { MillraceError } from "../model/errors.js";
import type { KeyedSource, Source } from "../model/source.js";
import type { Topology } from "../model/topology.js";
import type { Backfill, BackfillStream, KeyedBackfill } from "./backfill.js";
import { readSource } from "./read.js";
import { checkName, StageList } from "./stage-list.js";
import type { NodeOptions, SourceStream } from "./stream.js";

/** Collects a pipeline's stages. It does no I/O: its product is a plain `Topology`. */
export class PipelineBuilder {
  readonly name: string;
  /** @internal */
  protected readonly stages = new StageList();

  /** @internal */
  constructor(name: string) {
    checkName(name, "the pipeline");
    this.name = name;
  }

  /** Adds history and a live source as one. See `backfill`. */
  read<T>(name: string, source: KeyedBackfill<T>, options?: NodeOptions): BackfillStream<T, true>;
  read<T>(name: string, source: Backfill<T>, options?: NodeOptions): BackfillStream<T>;
  /** Adds a source whose records come with keys. */
  read<T>(name: string, source: KeyedSource<T>, options?: NodeOptions): SourceStream<T, true>;
  /**
   * Adds a source. Its name is its identity on disk.
   *
   * @example
   * const clicks = app.read("clicks", fileSource<Click>("clicks.ndjson", { time: "ts" }));
   */
  read<T>(name: string, source: Source<T>, options?: NodeOptions): SourceStream<T>;
  read<T>(name: string, source: Source<T> | Backfill<T>, options?: NodeOptions): SourceStream<T, boolean> {
    // The one place where the untyped streams take on their types, which the type tests check.
    return readSource(this.stages, name, source, options) as unknown as SourceStream<T, boolean>;
  }

  /** @internal The stages added so far, for the runtime. */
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
