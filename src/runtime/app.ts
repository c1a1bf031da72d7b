import { MillraceError } from "../model/errors.js";
import { checkedGuarantee, DEFAULT_GUARANTEE, type Guarantee } from "../model/guarantee.js";
import type { Retirement } from "../model/migration.js";
import { checkOptionNames } from "../model/options.js";
import type { Topology } from "../model/topology.js";
import { PipelineBuilder } from "../pipeline/builder.js";
import { checkGuarantee } from "../pipeline/check-guarantee.js";
import { checkName } from "../pipeline/stage-list.js";
import type { JobReport } from "./report.js";
import type { RunOptions } from "./run-options.js";
import { checkRunOptions } from "./run-options.js";
import { checkRetirements } from "./upgrade/retirements.js";

/**
 * @example
 * const app = pipeline("clicks", { guarantee: "at-least-once" });
 */
export interface PipelineOptions {
  /** By default `"exactly-once"`. A state folder keeps the one that it began with. */
  readonly guarantee?: Guarantee;
}

/** A named graph of sources, computations and sinks. Make one with `pipeline`. */
export class Pipeline extends PipelineBuilder {
  private readonly retired = new Map<string, Retirement>();
  private readonly guarantee: Guarantee;

  /** @internal */
  constructor(name: string, options?: PipelineOptions) {
    super(name);
    checkOptionNames("pipeline", options, ["guarantee"]);
    const { guarantee = DEFAULT_GUARANTEE } = options ?? {};
    this.guarantee = checkedGuarantee(guarantee);
  }

  /**
   * Deletes the stored state of a source, stage or sink that the pipeline no longer has. Once that is done the call
   * has no effect, so it may stay. Output that is committed and not yet delivered is kept safe by refusing the run,
   * unless `undelivered` is `"discard"`.
   *
   * @example
   * app.drop("per-hour");
   */
  drop(name: string, options?: { readonly undelivered?: "refuse" | "discard" }): void {
    checkOptionNames(`drop("${name}")`, options, ["undelivered"]);
    const { undelivered = "refuse" } = options ?? {};
    if (undelivered !== "refuse" && undelivered !== "discard") {
      throw new MillraceError("FIX_USAGE", `drop("${name}"): undelivered is "refuse" or "discard"`);
    }
    this.retire(name, { kind: "drop", discardsUndelivered: undelivered === "discard" });
  }

  /**
   * Gives all that is stored under an old name to the source, stage or sink that is now called `to`. Once that is
   * done the call has no effect, so it may stay.
   *
   * @example
   * app.rename("totals", "totals-by-customer");
   */
  rename(from: string, to: string): void {
    checkName(to, `what "${from}" is renamed to`);
    this.retire(from, { kind: "rename", to });
  }

  /** @internal */
  override topology(): Topology {
    const topology = { ...super.topology(), guarantee: this.guarantee, retired: new Map(this.retired) };
    checkRetirements(topology);
    checkGuarantee(topology);
    return topology;
  }

  /**
   * Runs the job until its input ends or `options.signal` stops it. With `options.state`, it goes on from
   * wherever the last run on that folder stopped or was killed.
   *
   * @example
   * const report = await app.run({ state: "./state" });
   */
  async run(options: RunOptions = {}): Promise<JobReport> {
    checkRunOptions(options);
    // Loaded on use, so that building or testing a pipeline does not load LevelDB.
    const { runTopology } = await import("./run.js");
    const topology = this.topology();
    if (options.console === undefined) return runTopology(topology, options);
    return (await import("./with-console.js")).withConsole(options, (watched) => runTopology(topology, watched));
  }

  private retire(name: string, retirement: Retirement): void {
    checkName(name, `the stage to ${retirement.kind}`);
    if (this.retired.has(name)) {
      throw new MillraceError("FIX_USAGE", `"${name}" is dropped or renamed twice; keep one of the calls`);
    }
    this.retired.set(name, retirement);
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
export function pipeline(name: string, options?: PipelineOptions): Pipeline {
  return new Pipeline(name, options);
}
