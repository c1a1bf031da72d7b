import type { Computation } from "../model/computation.js";
import { durationMs } from "../model/duration.js";
import { MillraceError } from "../model/errors.js";
import { checkOptionNames } from "../model/options.js";
import type { Settings } from "../model/settings.js";
import type { Sink } from "../model/sink.js";
import { type AnyComputation, DEAD_LETTERS_OUTPUT, type Flow, MAIN_OUTPUT, type Step } from "../model/topology.js";
import { checkAccessor } from "../operators/accessor.js";
import type { Aggregates } from "../operators/aggregates/aggregate.js";
import { Columns } from "../operators/aggregates/columns.js";
import { Dedup, keyWithId, keyWithoutId } from "../operators/dedup.js";
import { RunningTotals } from "../operators/running-totals.js";
import type { WindowRule } from "../operators/windows/window.js";
import { broadcastStreams } from "./broadcast.js";
import { computation } from "./computation.js";
import type { AsOfJoinOptions, JoinOptions } from "./join-stream.js";
import { type JoinedParts, joined, joinedAsOf } from "./joined.js";
import { type AsyncFunction, type MapAsyncOptions, mapAsync } from "./map-async.js";
import { checkName, checkStageOptions, type StageList } from "./stage-list.js";
import type { DedupOptions, NodeOptions, StageOptions } from "./stream.js";
import type { StepKind, StreamParts, WithOutputs } from "./stream-parts.js";
import { checkCanAggregate, requireOrder, type Traits, unionOf } from "./traits.js";
import type { WindowOptions } from "./window-stream.js";
import { type WindowedParts, windowed } from "./windowed.js";

type Accessor = (value: unknown) => unknown;

/** What is behind a `Stream`: a flow and its traits. Value types exist only in that interface, which documents it. */
export class FlowStream implements StreamParts {
  constructor(
    private readonly stages: StageList,
    private readonly flow: Flow,
    readonly traits: Traits,
  ) {}

  get keyed(): boolean {
    return this.traits.keyed;
  }

  map(transform: Accessor): FlowStream {
    return this.step("map", valueOnly(transform, "map"));
  }

  filter(keep: Accessor): FlowStream {
    return this.step("filter", valueOnly(keep, "filter"));
  }

  flatMap(expand: Accessor): FlowStream {
    return this.step("flatMap", valueOnly(expand, "flatMap"));
  }

  keyBy(keyOf: Accessor, options?: { readonly version?: number }): FlowStream {
    checkOptionNames("keyBy", options, ["version"]);
    const apply = valueOnly(keyOf, "keyBy") as Step<string>;
    const flow: Flow = { kind: "keyBy", input: this.flow, apply, version: options?.version ?? 1 };
    return new FlowStream(this.stages, flow, { ...this.traits, keyed: true });
  }

  union(...others: FlowStream[]): FlowStream {
    if (!others.every((other) => this.isBeside(other))) {
      throw new MillraceError("FIX_USAGE", "union takes streams of the same pipeline, like a.union(b, c)");
    }
    const all = [this, ...others];
    const traits = unionOf(all.map((stream) => stream.traits));
    const inputs = all.map((stream) => (stream.keyed === traits.keyed ? stream : stream.step("keyBy", () => "")).flow);
    return new FlowStream(this.stages, { kind: "union", inputs }, traits);
  }

  dedup(name: string, idOf: Accessor, options?: DedupOptions): WithOutputs<"duplicates"> {
    checkName(name, "a dedup stage");
    checkAccessor(idOf, "dedup");
    checkStageOptions(name, options, ["horizon", "settings"]);
    const dedup = new Dedup(durationMs(options?.horizon ?? "7d", `horizon of "${name}"`));
    const byId = this.step("keyBy", (value, key) => keyWithId(key, idOf(value)));
    byId.addStage(name, dedup, { operator: "dedup" }, options);
    requireOrder(this.traits);
    const restored = (output: string): FlowStream =>
      this.outputOf(name, output).step("keyBy", (_value, key) => keyWithoutId(key));
    return Object.assign(restored(MAIN_OUTPUT), { duplicates: restored("duplicates") });
  }

  mapAsync(name: string, call: AsyncFunction<unknown, unknown>, options?: MapAsyncOptions): WithOutputs<"deadLetters"> {
    return mapAsync(this, name, call, options);
  }

  process(
    name: string,
    handlers: AnyComputation,
    options?: StageOptions & { readonly broadcast?: unknown },
  ): WithOutputs<"deadLetters"> & { output(name: string): FlowStream } {
    checkName(name, "a computation");
    checkStageOptions(name, options, ["broadcast", "settings"]);
    const tables = broadcastStreams(this, name, computation(handlers), options?.broadcast);
    const broadcast = Object.fromEntries(tables.map(([table, changes]) => [table, changes.flow]));
    const finite = this.traits.finite && tables.every(([, changes]) => changes.traits.finite);
    this.addStage(name, handlers, {}, options, broadcast);
    if (handlers.ordered) requireOrder(this.traits);
    // What becomes of revisions is the computation's business.
    const output = (outputName: string): FlowStream =>
      this.outputOf(name, outputName, { finite, revisedBy: undefined });
    return Object.assign(output(MAIN_OUTPUT), { output, deadLetters: output(DEAD_LETTERS_OUTPUT) });
  }

  window(window: WindowRule, options?: WindowOptions): WindowedParts {
    return windowed(this, window, options);
  }

  join(name: string, right: FlowStream, options: JoinOptions): JoinedParts {
    return joined("inner", this, name, right, options);
  }

  leftJoin(name: string, right: FlowStream, options: JoinOptions): JoinedParts {
    return joined("left", this, name, right, options);
  }

  fullJoin(name: string, right: FlowStream, options: JoinOptions): JoinedParts {
    return joined("full", this, name, right, options);
  }

  asOfJoin(name: string, table: FlowStream, options?: AsOfJoinOptions<unknown>): JoinedParts {
    return joinedAsOf("inner", this, name, table, options);
  }

  leftAsOfJoin(name: string, table: FlowStream, options?: AsOfJoinOptions<unknown>): JoinedParts {
    return joinedAsOf("left", this, name, table, options);
  }

  aggregate(name: string, aggregates: Aggregates<unknown>, options?: StageOptions): WithOutputs<"final"> {
    checkName(name, "an aggregate stage");
    checkStageOptions(name, options, ["settings"]);
    checkCanAggregate(name, this.traits);
    const { keyed, finite } = this.traits;
    const columns = new Columns(name, aggregates);
    const settings = { window: "none", aggregates: columns.describe() };
    this.addStage(name, new RunningTotals(columns, keyed, !finite), settings, options);
    const lagMs = Number.POSITIVE_INFINITY;
    return Object.assign(this.outputOf(name, MAIN_OUTPUT, { lagMs, revisedBy: finite ? undefined : name }), {
      final: this.outputOf(name, "final", { lagMs }),
    });
  }

  write(name: string, sink: Sink<unknown>, options?: NodeOptions): { readonly deadLetters: FlowStream } {
    checkName(name, "a sink");
    checkStageOptions(name, options, []);
    if (typeof sink?.open !== "function") {
      throw new MillraceError("FIX_USAGE", `"${name}" needs a sink, like write("${name}", fileSink("out.ndjson"))`);
    }
    this.stages.add({ kind: "sink", name, input: this.flow, sink }, options?.node);
    return { deadLetters: this.outputOf(name, DEAD_LETTERS_OUTPUT, { revisedBy: undefined }) };
  }

  isBeside(other: unknown): boolean {
    return other instanceof FlowStream && other.stages === this.stages;
  }

  addStage<Out, State, Outputs>(
    name: string,
    handlers: Computation<unknown, Out, State, Outputs>,
    settings: Settings,
    options: StageOptions | undefined,
    broadcast?: Readonly<Record<string, Flow>>,
  ): void {
    if (handlers.ordered === true) requireOrder(this.traits);
    const stage = { name, input: this.flow, broadcast, settings: { ...options?.settings, ...settings } };
    this.stages.add({ kind: "computation", ...stage, computation: handlers as AnyComputation }, options?.node);
  }

  outputOf(stage: string, output: string, changes?: Partial<Traits>): FlowStream {
    return new FlowStream(this.stages, { kind: "output", stage, output }, { ...this.traits, ...changes });
  }

  step(kind: StepKind, apply: Step<unknown>, changes?: Partial<Traits>): FlowStream {
    return new FlowStream(this.stages, { kind, input: this.flow, apply } as Flow, { ...this.traits, ...changes });
  }

  reshape(apply: Step<unknown>, changes?: Partial<Traits>): FlowStream {
    const flow: Flow = { kind: "map", input: this.flow, apply, keepsNothing: true };
    return new FlowStream(this.stages, flow, { ...this.traits, ...changes });
  }
}

/** Steps are also given the key, which would surprise a function like `parseInt`. */
function valueOnly(accessor: Accessor, caller: string): Step<unknown> {
  checkAccessor(accessor, caller);
  return (value) => accessor(value);
}
