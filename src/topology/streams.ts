import type { Bolt, BoltTask, Tuple } from "../model/bolt.js";
import type { DeadLetter, NoOutputs } from "../model/computation.js";
import type { Sink } from "../model/sink.js";
import type { BadRecord } from "../model/source.js";
import type { NodeOptions } from "../pipeline/stream.js";
import type { BoltOptions } from "./options.js";

/** Values that are equal as text go to the same task. */
export type Field = string | number | bigint | boolean | null | undefined;

/**
 * What a spout or bolt emits. A grouping says which of a bolt's tasks gets each tuple.
 *
 * @example
 * words.fields((word) => word).bolt("count", count, { tasks: 4 });
 */
export interface TupleStream<T> {
  /** Each task in turn. */
  shuffle(): Grouping<T>;
  /** The same task for the same field, or array of fields. */
  fields(fieldsOf: (value: T) => Field | readonly Field[]): Grouping<T>;
  /** Every task, each with a copy. */
  all(): Grouping<T>;
  /** Task 0. */
  global(): Grouping<T>;
  /** The task that the emit named with `{ task }`, or else the one that `taskOf` returns. */
  direct(taskOf?: (value: T, taskCount: number) => number): Grouping<T>;
  /** Ends in a sink. A tuple counts as acknowledged once the sink has written it. */
  write(name: string, sink: Sink<T>, options?: NodeOptions): void;
}

/**
 * The input of a bolt that is still to be added.
 *
 * @example
 * lines.shuffle().bolt<number>("measure", (task) => ({ execute: (line) => task.emit(line, line.value.length) }));
 */
export interface BoltInputs<In extends Tuple<unknown>> {
  /** `start` is called once for each task, where that runs, and again whenever it has been restarted or moved. */
  bolt<Out = never, Streams = NoOutputs>(
    name: string,
    start: (task: BoltTask<Out, Streams>) => Bolt<In>,
    options?: BoltOptions,
  ): BoltStream<In["value"], Out, Streams>;
}

/**
 * One stream with its grouping.
 *
 * @example
 * const byId: Grouping<Order> = orders.fields((order) => order.id);
 */
export interface Grouping<T> extends BoltInputs<Tuple<T, "main">> {}

/** A tuple of any of several inputs. Its `input` tells their types apart. */
export type TupleOf<Inputs> = {
  [Name in keyof Inputs & string]: Inputs[Name] extends Grouping<infer T> ? Tuple<T, Name> : never;
}[keyof Inputs & string];

/**
 * @example
 * app.spout("orders", source).deadLetters.write("given-up", fileSink("given-up.ndjson"));
 */
export interface SpoutStream<T> extends TupleStream<T> {
  /** The messages whose last try failed. Unless something reads this, the first of them stops the run. */
  readonly deadLetters: TupleStream<DeadLetter<T> & { readonly tries: number }>;
  /** A source's bad records. Unless something reads this, the first of them stops the run. */
  readonly rejects: TupleStream<BadRecord>;
}

/**
 * @example
 * sorted.stream("big").write("big", fileSink("big.ndjson"));
 */
export interface BoltStream<In, Out, Streams = NoOutputs> extends TupleStream<Out> {
  /** What the bolt has given to `emitTo`. */
  stream<Name extends keyof Streams & string>(name: Name): TupleStream<Streams[Name]>;
  /**
   * The tuples that failed here and that no spout would replay: those with no anchor, and under at-most-once all.
   * Unless something reads this, the first of them stops the run.
   */
  readonly deadLetters: TupleStream<DeadLetter<In>>;
}
