import type { Computation, DeadLetter, NoOutputs } from "../model/computation.js";
import type { Duration } from "../model/duration.js";
import type { Settings } from "../model/settings.js";
import type { Sink } from "../model/sink.js";
import type { BadRecord } from "../model/source.js";
import type { Aggregates, Results } from "../operators/aggregates/aggregate.js";
import type { RecordId } from "../operators/dedup.js";
import type { Window } from "../operators/windows/window.js";
import type { BroadcastOptions } from "./broadcast.js";
import type { Joins } from "./join-stream.js";
import type { AsyncFunction, AsyncStream, MapAsyncOptions } from "./map-async.js";
import type { Windowed, WindowOptions } from "./window-stream.js";

export interface NodeOptions {
  /** Stages that name the same node are deployed together, apart from the rest. */
  readonly node?: string;
}

export interface StageOptions extends NodeOptions {
  /** Stored with the job: a run in which they differ is refused. Use them for what gives the state its meaning. */
  readonly settings?: Settings;
}

export interface DedupOptions extends StageOptions {
  /** An id is remembered until both the watermark and the wall clock have moved on this far. The default is 7 days. */
  readonly horizon?: Duration;
}

/**
 * Values on their way through a pipeline, each with a timestamp and a key. Until `keyBy`, all have the key `""`.
 * Every step keeps the timestamp, and all but `keyBy` keep the key. Any number of steps may read one stream.
 *
 * @example
 * const errors: Stream<Request> = requests.filter((request) => request.status >= 500);
 */
export interface Stream<T, Keyed extends boolean = boolean> extends Joins<T> {
  /** @example orders.map((order) => order.price) */
  map<U>(transform: (value: T) => U): Stream<U, Keyed>;

  /** @example clicks.filter((click) => !click.bot) */
  filter<U extends T>(keep: (value: T) => value is U): Stream<U, Keyed>;
  filter(keep: (value: T) => unknown): Stream<T, Keyed>;

  /** @example lines.flatMap((line) => line.split(" ")) */
  flatMap<U>(expand: (value: T) => Iterable<U>): Stream<U, Keyed>;

  /**
   * The records of all the streams. It is keyed only if all of them are.
   *
   * @example webOrders.union(shopOrders)
   */
  union<Others extends readonly Stream<unknown>[]>(
    ...others: Others
  ): Stream<T | ValueOf<Others[number]>, Others[number] extends Stream<unknown, true> ? Keyed : false>;

  /**
   * Groups records for the stateful stages that follow. A number becomes a string. Raise `version` (1 by default) when
   * the key of a record changes: state that is stored under the old keys is then refused, not misread.
   *
   * @example clicks.keyBy((click) => click.user)
   */
  keyBy(keyOf: (value: T) => string | number | bigint, options?: { readonly version?: number }): KeyedStream<T>;

  /**
   * Keeps the first record with each id, within each key.
   *
   * @example events.dedup("once", (event) => event.id, { horizon: "1d" })
   */
  dedup(name: string, idOf: (value: T) => RecordId, options?: DedupOptions): DedupStream<T, Keyed>;

  /**
   * Calls an outside service for each record, many at a time, with timeouts and retries. A call may be repeated,
   * with the same `idempotencyKey`; its result takes effect once.
   *
   * @example orders.mapAsync("charge", (order, { idempotencyKey, signal }) => charge(order, idempotencyKey, signal))
   */
  mapAsync<U>(name: string, call: AsyncFunction<T, U>, options?: MapAsyncOptions): AsyncStream<T, U, Keyed>;

  /**
   * Runs a computation that also reads tables, which all of its keys see in full.
   *
   * @example byUser.process("price", price, { broadcast: { rates } })
   */
  process<Out, State, Tables, Outputs = NoOutputs>(
    name: string,
    computation: Computation<T, Out, State, Outputs, Tables>,
    options: BroadcastOptions<Tables>,
  ): ProcessStream<T, Out, Outputs, Keyed>;
  /**
   * Runs a computation, with state and timers for each key.
   *
   * @example byUser.process("silence", silence)
   */
  process<Out, State, Outputs = NoOutputs>(
    name: string,
    computation: Computation<T, Out, State, Outputs>,
    options?: StageOptions,
  ): ProcessStream<T, Out, Outputs, Keyed>;

  /** @example byUser.window(tumbling("1m"), { allowedLateness: "10m" }).aggregate("minutes", { count: count() }) */
  window(window: Window, options?: WindowOptions): Windowed<T, Keyed>;

  /**
   * Running totals. From finite sources, each key's total comes once, at the end; otherwise as it changes.
   *
   * @example byUser.aggregate("totals", { clicks: count() })
   */
  aggregate<Named extends Aggregates<T>>(
    name: string,
    aggregates: Named,
    options?: StageOptions,
  ): TotalStream<Flat<KeyColumn<Keyed> & Results<Named>>, Keyed>;

  /** @example totals.write("report", fileSink("totals.csv")) */
  write(name: string, sink: Sink<T>, options?: NodeOptions): Written<Keyed>;

  /** True after `keyBy`. Only the results of a keyed stream have a `key` column. */
  readonly keyed: Keyed;
}

/**
 * A stream after `keyBy`.
 *
 * @example
 * const byUser: KeyedStream<Click> = clicks.keyBy((click) => click.user);
 */
export type KeyedStream<T> = Stream<T, true>;

export interface SourceStream<T, Keyed extends boolean = false> extends Stream<T, Keyed> {
  /** Input that is not a record. Unless something reads this, the first such input stops the run. */
  readonly rejects: Stream<BadRecord, false>;
}

export interface DedupStream<T, Keyed extends boolean> extends Stream<T, Keyed> {
  /** The records that were left out. */
  readonly duplicates: Stream<T, Keyed>;
}

export interface ProcessStream<In, Out, Outputs, Keyed extends boolean> extends Stream<Out, Keyed> {
  /** What the computation sends with `ctx.produceTo(name, value)`. */
  output<Name extends keyof Outputs & string>(name: Name): Stream<Outputs[Name], Keyed>;
  /** Records and timers whose handler threw. Unless something reads this, the first throw stops the run. */
  readonly deadLetters: Stream<DeadLetter<In>, Keyed>;
}

export interface Written<Keyed extends boolean> {
  /**
   * The records that the sink's destination refuses for good, each once, in the form in which it was offered them.
   * Unless something reads this, the first one stops the run.
   */
  readonly deadLetters: Stream<DeadLetter<unknown>, Keyed>;
}

export interface TotalStream<Total, Keyed extends boolean> extends Stream<Total, Keyed> {
  /** Each key's total, once, when the input has ended. */
  readonly final: Stream<Total, Keyed>;
}

export type KeyColumn<Keyed> = Keyed extends true ? { readonly key: string } : unknown;
export type ValueOf<S> = S extends Stream<infer T> ? T : never;
/** Editors and errors show this as one object, not as its parts. */
export type Flat<T> = { [Name in keyof T]: T[Name] };
