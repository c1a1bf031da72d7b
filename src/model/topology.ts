import type { Computation } from "./computation.js";
import type { Guarantee, ReplayPolicy } from "./guarantee.js";
import type { Retirement } from "./migration.js";
import type { Settings } from "./settings.js";
import type { Sink } from "./sink.js";
import type { Source, TimeSpan } from "./source.js";

/** A pipeline as a plain value. A stage reads only stages that come before it, so there can be no cycle. */
export interface Topology {
  readonly name: string;
  readonly stages: readonly Stage[];
  /** By default exactly-once. */
  readonly guarantee?: Guarantee;
  /** By their old names, the stages that it once had. */
  readonly retired?: ReadonlyMap<string, Retirement>;
}

export type Stage = SourceStage | ComputationStage | SinkStage;

interface NamedStage {
  /** The stage's identity on disk. */
  readonly name: string;
  /** Stages that name the same node are deployed together, apart from the rest. */
  readonly node?: string;
}

export interface SourceStage extends NamedStage {
  readonly kind: "source";
  readonly source: Source<unknown>;
  /** Set on each side of a backfill. */
  readonly span?: TimeSpan;
  /** Under at-least-once, makes each message the root of a tree. Without it a root is a batch. */
  readonly replay?: ReplayPolicy;
}

export type AnyComputation = Computation<unknown, unknown, unknown, Record<string, unknown>>;

export interface ComputationStage extends NamedStage {
  readonly kind: "computation";
  readonly input: Flow;
  /** The changes to each broadcast table: a record sets the row of its key, or with no value deletes it. */
  readonly broadcast?: Readonly<Record<string, Flow>>;
  readonly computation: AnyComputation;
  readonly settings: Settings;
}

export interface SinkStage extends NamedStage {
  readonly kind: "sink";
  readonly input: Flow;
  readonly sink: Sink<unknown>;
}

/** What `produce` and sources write to. */
export const MAIN_OUTPUT = "main";
/** A source's bad records. Unless something reads it, the first one stops the run. */
export const REJECTS_OUTPUT = "rejects";
/** The records that a window or join took too late to count. */
export const LATE_OUTPUT = "late";
/** A computation's `DeadLetter`s. Unless something reads it, the first throwing handler stops the run. */
export const DEAD_LETTERS_OUTPUT = "deadLetters";

/**
 * The stateless way from stages' outputs to a stage's input. It runs where its records are produced. Flows are
 * told apart by identity: one that several stages read is run once per record.
 */
export type Flow =
  | { readonly kind: "output"; readonly stage: string; readonly output: string }
  | { readonly kind: "union"; readonly inputs: readonly Flow[] }
  | { readonly kind: "map"; readonly input: Flow; readonly apply: Step<unknown>; readonly keepsNothing?: true }
  | { readonly kind: "filter"; readonly input: Flow; readonly apply: Step<unknown> }
  | { readonly kind: "flatMap"; readonly input: Flow; readonly apply: Step<Iterable<unknown>> }
  | {
      readonly kind: "keyBy";
      readonly input: Flow;
      readonly apply: Step<string | number | bigint>;
      /** Set by the user's `keyBy`. Absent on our own steps, which keep the user's key. */
      readonly version?: number;
    };

/** `key` is the key that the record has so far: `""` from a source, and a computation's own for its output. */
export type Step<Result> = (value: unknown, key: string) => Result;
