import type { BoltComputation, BoltPlan } from "../model/bolt.js";
import { invariant, MillraceError } from "../model/errors.js";
import type { Sink } from "../model/sink.js";
import { DEAD_LETTERS_OUTPUT, type Flow, MAIN_OUTPUT } from "../model/topology.js";
import { checkAccessor } from "../operators/accessor.js";
import { FlowStream } from "../pipeline/flow-stream.js";
import { checkName, type StageList } from "../pipeline/stage-list.js";
import type { NodeOptions } from "../pipeline/stream.js";
import type { Traits } from "../pipeline/traits.js";
import { type BoltOptions, boltSettingsOf } from "./options.js";
import { asDirected, byFields, type Route, stepsOf, toAll, toEachInTurn, toFirst } from "./routes.js";
import type { BoltInputs, TupleOf } from "./streams.js";

const TUPLES: Traits = { keyed: false, finite: false, lagMs: 0, revisedBy: undefined, unordered: [] };

/** What the streams of one topology share. */
export interface Draft {
  readonly stages: StageList;
  readonly timeoutMs: number;
}

interface Input {
  readonly name: string;
  readonly flow: Flow;
  readonly route: Route;
}

/** What is behind a `TupleStream`. Value types exist only in that interface, which documents it. */
export class StageOutput {
  readonly #draft: Draft;
  readonly #flow: Flow;

  constructor(draft: Draft, stage: string, output: string) {
    this.#draft = draft;
    this.#flow = { kind: "output", stage, output };
  }

  shuffle(): GroupedInputs {
    return this.#grouped(toEachInTurn);
  }

  fields(fieldsOf: (value: unknown) => unknown): GroupedInputs {
    checkAccessor(fieldsOf, "fields");
    return this.#grouped(byFields(fieldsOf));
  }

  all(): GroupedInputs {
    return this.#grouped(toAll);
  }

  global(): GroupedInputs {
    return this.#grouped(toFirst);
  }

  direct(taskOf?: (value: unknown, taskCount: number) => number): GroupedInputs {
    if (taskOf !== undefined) checkAccessor(taskOf, "direct");
    return this.#grouped(asDirected(taskOf));
  }

  write(name: string, sink: Sink<unknown>, options?: NodeOptions): void {
    new FlowStream(this.#draft.stages, this.#flow, TUPLES).write(name, sink, options);
  }

  #grouped(route: Route): GroupedInputs {
    return new GroupedInputs(this.#draft, [{ name: "main", flow: this.#flow, route }]);
  }
}

/** What is behind a `Grouping` and a `BoltInputs`. */
class GroupedInputs {
  constructor(
    readonly draft: Draft,
    readonly all: readonly Input[],
  ) {}

  bolt(name: string, start: BoltPlan["start"], options: BoltOptions = {}): StageOutput {
    checkName(name, "a bolt");
    if (typeof start !== "function") {
      const example = `bolt("${name}", (task) => ({ execute(tuple) { … } }))`;
      throw new MillraceError("FIX_USAGE", `"${name}" needs a function that starts a task, like ${example}`);
    }
    const { draft, all } = this;
    const names = all.map((input) => input.name);
    const bolt = { ...boltSettingsOf(name, options), inputs: names, timeoutMs: draft.timeoutMs, start };
    const computation: BoltComputation = {
      bolt,
      processRecord: () => invariant(false, "the engine runs a bolt's tasks itself"),
    };
    const steps = all.flatMap(({ flow, route }, index) => stepsOf(route, flow, index, bolt.tasks));
    const settings = { operator: "bolt", tasks: String(bolt.tasks) };
    draft.stages.add(
      { kind: "computation", name, input: { kind: "union", inputs: steps }, computation, settings },
      options.node,
    );
    const stream = (output: string): StageOutput => {
      checkName(output, `a stream of "${name}"`);
      return new StageOutput(draft, name, output);
    };
    return Object.assign(stream(MAIN_OUTPUT), { stream, deadLetters: stream(DEAD_LETTERS_OUTPUT) });
  }
}

/**
 * Gives one bolt several inputs, each with its own grouping. `tuple.input` says which one a tuple came by.
 *
 * @example
 * inputs({ order: orders.fields((o) => o.id), payment: payments.fields((p) => p.orderId) }).bolt("join", join);
 */
export function inputs<Inputs extends Record<string, { readonly bolt: unknown }>>(
  groupings: Inputs,
): BoltInputs<TupleOf<Inputs>> {
  const entries = Object.entries(groupings ?? {});
  const [first] = entries.map(([, grouping]) => grouping);
  const refuse = (problem: string): never => {
    throw new MillraceError("FIX_USAGE", `inputs: ${problem}; write inputs({ a: a.shuffle(), b: b.all() })`);
  };
  if (entries.length === 0) refuse("there is none");
  const all = entries.map(([name, grouping]) => {
    if (!(grouping instanceof GroupedInputs) || grouping.all.length > 1) return refuse(`"${name}" has no grouping`);
    if (grouping.draft !== (first as GroupedInputs).draft) return refuse(`"${name}" belongs to another topology`);
    return { ...grouping.all[0]!, name };
  });
  return new GroupedInputs((first as GroupedInputs).draft, all) as unknown as BoltInputs<TupleOf<Inputs>>;
}
