import type { Flow, Stage, Step } from "../model/topology.js";
import { copyValue } from "../state/codec/plain-data.js";
import { handlerError, refusePromise, show } from "./handler-error.js";
import { childBranch, type Emit } from "./stamp.js";

type StepFlow = Extract<Flow, { apply: unknown }>;
/** Who else has the value: a later branch of a fork, or the user's code that made it. */
type Holder = "nobody" | "branch" | "user";

/**
 * Turns the stateless flows of a topology inside out: from each stage's output, one function that pushes a record
 * through the steps to every stage that reads it.
 *
 * Invariant: no two stages ever share a mutable value, just as if each hop were encoded. A value that has another
 * holder is copied, but as late as can be: filters and `keyBy` only read, so a branch pays for what it keeps.
 */
export class Flows {
  readonly #next = new Map<Flow, (Flow | Stage)[]>();

  constructor(stages: readonly Stage[]) {
    for (const stage of stages) if (stage.kind !== "source") this.#link(stage.input, stage);
  }

  /** The names of a stage's outputs that something reads. */
  outputsRead(stage: string): Set<string> {
    return new Set(this.#outputs(stage).map((flow) => flow.output));
  }

  /** Precondition: the output is read. `hopTo` gives the way into each reader. */
  compile(stage: string, output: string, hopTo: (reader: Stage) => Emit): Emit {
    const where = `a step after ${JSON.stringify(stage)}`;
    const fork = (flows: readonly Flow[], holder: Holder): Emit => {
      const targets = flows.flatMap((flow) => this.#next.get(flow)!);
      const branches = targets.map((target, index) => follow(target, index < targets.length - 1 ? "branch" : holder));
      return branches.length === 1 ? branches[0]! : forkTo(branches);
    };
    const follow = (target: Flow | Stage, holder: Holder): Emit => {
      if ("name" in target) {
        // Such a sink spells out what it is given at once, wherever it runs.
        const keepsNothing = target.kind === "sink" && target.sink.encoder !== undefined;
        return holder === "nobody" || keepsNothing ? hopTo(target) : copyTo(where, hopTo(target));
      }
      if (!("apply" in target)) return fork([target], holder);
      const step = `a ${target.kind} after ${JSON.stringify(stage)}`;
      const mayChangeValue = (target.kind === "map" && !target.keepsNothing) || target.kind === "flatMap";
      if (!mayChangeValue) return stepTo(step, target, fork([target], holder));
      const run = stepTo(step, target, fork([target], "user"));
      return holder === "branch" ? copyTo(where, run) : run;
    };
    return fork(
      this.#outputs(stage).filter((flow) => flow.output === output),
      "nobody",
    );
  }

  /** Where an output leads to one stage alone, through no step but a `keyBy`: that stage, and its records' keys. */
  straightTo(stage: string, output: string): { reader: Stage; keyOf: Step<string> } | undefined {
    const soleNext = (flows: readonly Flow[]): Flow | Stage | undefined => {
      const targets = flows.flatMap((flow) => this.#next.get(flow)!);
      return targets.length === 1 ? targets[0] : undefined;
    };
    const first = soleNext(this.#outputs(stage).filter((flow) => flow.output === output));
    if (first && "name" in first) return { reader: first, keyOf: (_, key) => key };
    if (first?.kind !== "keyBy") return undefined;
    const second = soleNext([first]);
    return second && "name" in second ? { reader: second, keyOf: keyStep(first.apply) } : undefined;
  }

  #outputs(stage: string): Extract<Flow, { kind: "output" }>[] {
    return [...this.#next.keys()].filter((flow) => flow.kind === "output").filter((flow) => flow.stage === stage);
  }

  #link(flow: Flow, next: Flow | Stage): void {
    const known = this.#next.get(flow);
    this.#next.set(flow, [...(known ?? []), next]);
    if (known || flow.kind === "output") return;
    for (const input of flow.kind === "union" ? flow.inputs : [flow.input]) this.#link(input, flow);
  }
}

/** Only `step` is guarded, so an error from further downstream keeps its own address. */
function attempt<Result>(where: string, step: Step<Result>, key: string, value: unknown): Result {
  try {
    const result = step(value, key);
    if (typeof result === "object") refusePromise(result);
    return result;
  } catch (error) {
    throw handlerError(where, key, `record ${show(value)}`, error);
  }
}

const copyStep: Step<unknown> = (value) => copyValue(value);

function copyTo(where: string, next: Emit): Emit {
  return (key, value, stamp) => next(key, attempt(where, copyStep, key, value), stamp);
}

function forkTo(branches: readonly Emit[]): Emit {
  return (key, value, stamp) => {
    const parent = stamp.branch;
    for (let index = 0; index < branches.length; index++) {
      stamp.branch = childBranch(parent, index);
      branches[index]!(key, value, stamp);
    }
    stamp.branch = parent;
  };
}

function stepTo(where: string, flow: StepFlow, next: Emit): Emit {
  switch (flow.kind) {
    case "map":
      return (key, value, stamp) => next(key, attempt(where, flow.apply, key, value), stamp);
    case "filter":
      return (key, value, stamp) => {
        if (attempt(where, flow.apply, key, value)) next(key, value, stamp);
      };
    case "keyBy": {
      const keyOf = keyStep(flow.apply);
      return (key, value, stamp) => next(attempt(where, keyOf, key, value), value, stamp);
    }
    case "flatMap": {
      const itemsOf: Step<unknown[]> = (value, key) => asItems(flow.apply(value, key));
      return (key, value, stamp) => {
        const parent = stamp.branch;
        const items = attempt(where, itemsOf, key, value);
        for (let index = 0; index < items.length; index++) {
          stamp.branch = childBranch(parent, index);
          next(key, items[index], stamp);
        }
        stamp.branch = parent;
      };
    }
  }
}

function keyStep(step: Step<unknown>): Step<string> {
  return (value, key) => asKey(step(value, key));
}

function asKey(key: unknown): string {
  if (typeof key === "string") return key;
  if (typeof key === "bigint" || (typeof key === "number" && !Number.isNaN(key))) return String(key);
  refusePromise(key);
  throw new TypeError(
    `a key must be a string or a number, not ${show(key)}; filter such records out, or give a default`,
  );
}

function asItems(items: Iterable<unknown>): unknown[] {
  refusePromise(items);
  return Array.isArray(items) ? items : [...items];
}
