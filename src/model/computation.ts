import type { BroadcastTable, NoTables } from "./broadcast.js";
import type { Combiner } from "./combiner.js";
import type { KeyContext } from "./key-context.js";
import type { Expiry } from "./keyed-state.js";
import type { Migratable } from "./migration.js";
import type { KeyedRecord, Timer } from "./record.js";

/** The further outputs of a computation that has none. */
export type NoOutputs = Record<never, never>;

export interface ProduceOptions {
  /** By default the record's timestamp, or the time of the event-time timer. */
  readonly timestamp?: number;
  /** @internal Nothing else holds the value or any part of it, and it is plain data, so it needs no copy. */
  readonly isFresh?: boolean;
}

/**
 * What a handler can see and do, for one key. All of its effects are committed together or not at all.
 * It is valid only until the handler returns.
 */
export interface Context<Out, State, Outputs = NoOutputs, Tables = NoTables> extends KeyContext<State> {
  /** Every event-time timer up to this time has fired. For a record that waited its turn, the time it was due. */
  readonly watermark: number;
  /** A table from the `broadcast` option of `process`. With `ordered`, it is as it was when the record was due. */
  broadcast<Name extends keyof Tables & string>(name: Name): BroadcastTable<Tables[Name]>;
  /** Sends a copy of `value` downstream, under this key. */
  produce(value: Out, options?: ProduceOptions): void;
  produceTo<Name extends keyof Outputs & string>(output: Name, value: Outputs[Name], options?: ProduceOptions): void;
}

/**
 * User code, run for one key at a time. Handlers are synchronous. `ttl` applies to `ctx.state`.
 *
 * @example
 * const total = computation<Order, number, number>({
 *   processRecord(ctx, record) {
 *     const sum = (ctx.state.get() ?? 0) + record.value.cents;
 *     ctx.state.set(sum);
 *     ctx.produce(sum);
 *   },
 * });
 */
export interface Computation<In, Out, State = unknown, Outputs = NoOutputs, Tables = NoTables>
  extends Expiry,
    Migratable<State> {
  /**
   * With `true`, each record waits until the watermark has passed `record.due`, so records and timers come in
   * event-time order, the same in every run; timers go before records of the same instant. Without it, records
   * come as they arrive. A function is called as each record arrives, and says whether that record waits.
   */
  readonly ordered?: boolean | ((ctx: Context<Out, State, Outputs, Tables>, record: KeyedRecord<In>) => boolean);
  /**
   * `"discard"` skips the timers that are left when the input ends: for timers that only tidy up. `"drain"` also fires
   * every event-time timer that a timer sets, however late: for timers that are sure to run out.
   */
  readonly timersAtEnd?: "fire" | "discard" | "drain";
  readonly combiner?: Combiner<In, unknown, Context<Out, State, Outputs, Tables>>;
  processRecord(ctx: Context<Out, State, Outputs, Tables>, record: KeyedRecord<In>): void;
  processTimer?(ctx: Context<Out, State, Outputs, Tables>, timer: Timer): void;
  /** What `millrace get` and the `Query` service show for a key; by default `ctx.state.get()`. It must only read. */
  view?(ctx: Context<Out, State, Outputs, Tables>): unknown;
}

/** A record or timer whose handler threw. Its changes to state and timers, and its output, were undone. */
export interface DeadLetter<In> {
  readonly stage: string;
  readonly key: string;
  readonly timestamp: number;
  /** The record's value as it arrived; absent for a timer. */
  readonly value?: In;
  readonly timer?: Timer;
  readonly error: string;
  readonly stack?: string;
}
