import { PipelineBuilder } from "../pipeline/builder.js";
import type { JobReport } from "./report.js";
import type { RunOptions } from "./run-options.js";

/** A named graph of sources, computations and sinks. Make one with `pipeline`. */
export class Pipeline extends PipelineBuilder {
  /**
   * Runs the job until its input ends or `options.signal` stops it. With `options.state`, it goes on from
   * wherever the last run on that folder stopped or was killed.
   *
   * @example
   * const report = await app.run({ state: "./state" });
   */
  async run(options: RunOptions = {}): Promise<JobReport> {
    // Loaded on use, so that building or testing a pipeline does not load LevelDB.
    const { runTopology } = await import("./run.js");
    return runTopology(this.topology(), options);
  }
}

/**
 * Starts a pipeline.
 *
 * @example
 * const app = pipeline("clicks");
 * app.read("clicks", fileSource<Click>("clicks.ndjson")).write("copy", fileSink("copy.csv"));
 * await app.run();
 */
export function pipeline(name: string): Pipeline {
  return new Pipeline(name);
}
