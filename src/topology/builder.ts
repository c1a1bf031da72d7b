import { MillraceError } from "../model/errors.js";
import type { ReplayPolicy } from "../model/guarantee.js";
import type { Source } from "../model/source.js";
import { DEAD_LETTERS_OUTPUT, MAIN_OUTPUT, REJECTS_OUTPUT } from "../model/topology.js";
import { checkName } from "../pipeline/stage-list.js";
import type { NodeOptions } from "../pipeline/stream.js";
import { Pipeline } from "../runtime/app.js";
import { type Draft, StageOutput } from "./grouping.js";
import { replayPolicyOf, type SpoutOptions, spoutTasksOf, type TopologyOptions } from "./options.js";
import type { StartSpout } from "./spout.js";
import { spoutSource } from "./spout-source.js";
import type { SpoutStream } from "./streams.js";

/**
 * A graph of spouts, bolts and sinks. Make one with `topology`. It is run, tested and upgraded as any pipeline is.
 *
 * @example
 * const app: TopologyBuilder = topology("orders");
 */
export class TopologyBuilder extends Pipeline {
  private readonly replay: ReplayPolicy;
  private readonly draft: Draft;

  /** @internal */
  constructor(name: string, options: TopologyOptions = {}) {
    super(name, { guarantee: options.guarantee ?? "at-least-once" });
    this.replay = replayPolicyOf(name, options);
    this.draft = { stages: this.stages, timeoutMs: this.replay.timeoutMs };
  }

  /**
   * Adds a spout: any source that can be read again, or a function that is called for each task.
   *
   * @example
   * const orders = app.spout("orders", fileSource<Order>("orders.ndjson"));
   */
  spout<T>(name: string, source: Source<T>, options?: NodeOptions): SpoutStream<T>;
  spout<T, Id = number>(name: string, start: StartSpout<T, Id>, options?: SpoutOptions): SpoutStream<T>;
  spout(name: string, spout: Source<unknown> | StartSpout<unknown, unknown>, options: SpoutOptions = {}): unknown {
    checkName(name, "a spout");
    const tasks = spoutTasksOf(name, options);
    const source = typeof spout === "function" ? spoutSource(name, spout, tasks) : checkedSource(name, spout, options);
    this.stages.add({ kind: "source", name, source, replay: this.replay }, options.node);
    const stream = (output: string): StageOutput => new StageOutput(this.draft, name, output);
    return Object.assign(stream(MAIN_OUTPUT), {
      deadLetters: stream(DEAD_LETTERS_OUTPUT),
      rejects: stream(REJECTS_OUTPUT),
    });
  }
}

function checkedSource(name: string, source: Source<unknown>, { tasks }: SpoutOptions): Source<unknown> {
  if (typeof source?.open !== "function") {
    const examples = `spout("${name}", fileSource("in.ndjson")) or spout("${name}", (task) => ({ next() { … } }))`;
    throw new MillraceError("FIX_USAGE", `"${name}" needs a source or a function, like ${examples}`);
  }
  if (tasks === undefined) return source;
  throw new MillraceError("FIX_USAGE", `spout "${name}": a source's tasks are its partitions; leave the option out`);
}

/**
 * Starts a topology.
 *
 * @example
 * const app = topology("alerts");
 * const alerts = app.spout("alerts", fileSource<Alert>("alerts.ndjson"));
 * alerts.shuffle().bolt("page", () => ({ execute: (alert) => pager.send(alert.value) }), { concurrency: 8 });
 * await app.run({ state: "./state" });
 */
export function topology(name: string, options?: TopologyOptions): TopologyBuilder {
  return new TopologyBuilder(name, options);
}
