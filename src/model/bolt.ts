import type { NoOutputs } from "./computation.js";
import type { AnyComputation } from "./topology.js";

/**
 * One message, as a bolt receives it. It is also the handle by which it is acknowledged and anchored to.
 *
 * @example
 * const held = new Map<string, Tuple<Order>>();
 */
export interface Tuple<T, Input extends string = string> {
  readonly value: T;
  /** Its stream's name in `inputs({ … })`; `"main"` for a bolt with one input. */
  readonly input: Input;
  /** Its source record's event time, or else when the spout emitted that. */
  readonly timestamp: number;
}

/** The tuples that are replayed if an emitted one is lost. With `[]`, its loss goes unnoticed. */
export type AnchorTuples = Tuple<unknown> | readonly Tuple<unknown>[];

export interface EmitOptions {
  /** For readers with the `direct` grouping: the index of the task that is to get the tuple. */
  readonly task?: number;
}

/**
 * A task's durable map. A change is committed no later than the acknowledgements that follow it, and is not undone
 * when a tuple fails. Values go in and come out as copies.
 *
 * @example
 * task.state.set(word, (task.state.get<number>(word) ?? 0) + 1);
 */
export interface TaskState {
  get<V>(key: string | number): V | undefined;
  set(key: string | number, value: unknown): void;
  delete(key: string | number): void;
}

/**
 * One of a bolt's tasks. Its methods may be called at any time, also after `execute` has returned.
 *
 * @example
 * const split = (task: BoltTask<string>) => ({
 *   execute(line: Tuple<string>) {
 *     for (const word of line.value.split(" ")) task.emit(line, word);
 *   },
 * });
 */
export interface BoltTask<Out, Streams = NoOutputs> {
  /** This is task `index` of `count`, from 0. */
  readonly index: number;
  readonly count: number;
  readonly state: TaskState;
  /** Aborted when the task stops: the time to close what it has opened. */
  readonly signal: AbortSignal;
  /** Sends a copy of `value` on. No anchor may have been acknowledged or failed yet. */
  emit(anchors: AnchorTuples, value: Out, options?: EmitOptions): void;
  /** The same, to a named stream. */
  emitTo<Name extends keyof Streams & string>(
    stream: Name,
    anchors: AnchorTuples,
    value: Streams[Name],
    options?: EmitOptions,
  ): void;
  /** Only the first `ack` or `fail` of a tuple counts. */
  ack(tuple: Tuple<unknown>): void;
  /** Has the messages that the tuple came from replayed. */
  fail(tuple: Tuple<unknown>, reason?: unknown): void;
}

/**
 * What one task of a bolt does. Either function may be asynchronous.
 *
 * @example
 * const save: Bolt<Tuple<Order>> = { execute: (order) => db.save(order.value) };
 */
export interface Bolt<In> {
  /** If it throws or rejects, the tuple fails. */
  execute(tuple: In): unknown;
  /** Runs as often as the `tick` option says, and once more when the input has ended. An error stops the job. */
  tick?(): unknown;
}

/** The engine's whole view of a bolt. */
export interface BoltPlan {
  readonly tasks: number;
  readonly inputs: readonly string[];
  readonly acksItself: boolean;
  readonly concurrency: number;
  readonly timeoutMs: number;
  /** Infinite for none. */
  readonly tickMs: number;
  start(task: BoltTask<unknown, Record<string, unknown>>): Bolt<Tuple<unknown>>;
}

/** A stage that runs a bolt. Its handlers are never run. */
export interface BoltComputation extends AnyComputation {
  readonly bolt: BoltPlan;
}

/** Undefined for any other computation. */
export function boltOf(computation: AnyComputation): BoltPlan | undefined {
  return (computation as Partial<BoltComputation>).bolt;
}
