import type { Computation } from "../model/computation.js";
import type { Settings } from "../model/settings.js";
import type { Step } from "../model/topology.js";
import type { StageOptions } from "./stream.js";
import type { Traits } from "./traits.js";

export type StepKind = "map" | "filter" | "flatMap" | "keyBy";

export type WithOutputs<Name extends string> = StreamParts & Readonly<Record<Name, StreamParts>>;

/** What a stream's methods are put together from. Every stream that these return is a whole `Stream` to its user. */
export interface StreamParts {
  readonly traits: Traits;
  step(kind: StepKind, apply: Step<unknown>, changes?: Partial<Traits>): StreamParts;
  /** A `map` of our own. It keeps no reference to its result, which therefore need not be copied. */
  reshape(apply: Step<unknown>, changes?: Partial<Traits>): StreamParts;
  /** True for a stream of the same pipeline. */
  isBeside(other: unknown): boolean;
  union(...others: StreamParts[]): StreamParts;
  /** Adds a computation that reads this stream. */
  addStage<Out, State, Outputs>(
    name: string,
    handlers: Computation<unknown, Out, State, Outputs>,
    settings: Settings,
    options: StageOptions | undefined,
  ): void;
  /** A stage's output, with this stream's traits but for `changes`. */
  outputOf(stage: string, output: string, changes?: Partial<Traits>): StreamParts;
}
