import type { Duration } from "../model/duration.js";
import type { Aggregates, Results } from "../operators/aggregates/aggregate.js";
import type { Timing, TriggerOptions } from "../operators/windows/trigger.js";
import type { Flat, KeyColumn, StageOptions, Stream } from "./stream.js";

export interface WindowOptions extends TriggerOptions {
  /** How long after its end a window still takes records, each of which revises its result. The default is none. */
  readonly allowedLateness?: Duration;
}

export interface Windowed<T, Keyed extends boolean> {
  /** One result for each key and window that holds a record, once the watermark reaches the window's end. */
  aggregate<Named extends Aggregates<T>>(
    name: string,
    aggregates: Named,
    options?: StageOptions,
  ): WindowStream<T, Results<Named>, Keyed>;
}

/**
 * What a window produces: its key, its bounds `[start, end)` and its aggregates.
 *
 * @example
 * const show = (row: WindowResult<{ count: number }>) => `${row.key} ${row.start.toISOString()} ${row.count}`;
 */
export type WindowResult<Columns, Keyed extends boolean = true> = Flat<Bounds<Keyed> & Columns & Change>;

interface Change {
  /** Present when the window has any of the options `early`, `panes` and `onTime`. */
  readonly timing?: Timing;
  /** From 1, on a result that replaces an earlier one with the same bounds. */
  readonly revision?: number;
  /** Withdraws a session whose bounds have changed. The aggregates are those last produced. */
  readonly retract?: true;
}

export interface WindowStream<In, Columns, Keyed extends boolean> extends Stream<WindowResult<Columns, Keyed>, Keyed> {
  /** The records that came too late for all of their windows. */
  readonly late: Stream<In, Keyed>;
  /** Each window's last value, once, when it can no longer change. */
  readonly final: Stream<Final<Columns, Keyed>, Keyed>;

  /**
   * Aggregates the final results of all keys, window by window, keeping each window's bounds. With `by`, there is one
   * result for each window and group, and the group is its key.
   *
   * @example perPage.acrossKeys("popular", { pages: top(10, (page) => page.views) })
   */
  acrossKeys<Named extends Aggregates<Final<Columns, Keyed>>>(
    name: string,
    aggregates: Named,
    options: AcrossKeysOptions<Final<Columns, Keyed>>,
  ): WindowStream<Final<Columns, Keyed>, Results<Named>, true>;
  acrossKeys<Named extends Aggregates<Final<Columns, Keyed>>>(
    name: string,
    aggregates: Named,
    options?: StageOptions,
  ): WindowStream<Final<Columns, Keyed>, Results<Named>, false>;
}

export interface AcrossKeysOptions<Result> extends StageOptions {
  readonly by: (result: Result) => string | number | bigint;
}

type Final<Columns, Keyed> = Flat<Bounds<Keyed> & Columns>;

type Bounds<Keyed> = KeyColumn<Keyed> & { readonly start: Date; readonly end: Date };
