/**
 * Folds records into one partial result per key and group, before they reach the key's state or cross to another
 * shard. The engine uses it only for records that are due at their timestamps, and only when it likes: `absorb`
 * must have the same effect as `processRecord` on each record folded, in any order.
 *
 * @example
 * const combiner: Combiner<Order, number, Context<never, number>> = {
 *   groupOf: () => 0,
 *   fold: (cents = 0, order) => cents + order.cents,
 *   absorb: (ctx, cents) => ctx.state.set((ctx.state.get() ?? 0) + cents),
 * };
 */
export interface Combiner<In, Partial, Ctx> {
  /** Records are folded together only if this is the same for them: a window's start, say. */
  groupOf(timestamp: number): number;
  /** May change `partial` in place. */
  fold(partial: Partial | undefined, value: In, timestamp: number): Partial;
  /** Runs as if for a record with the earliest timestamp of the group. */
  absorb(ctx: Ctx, partial: Partial, group: number): void;
  /** @internal */
  readonly closing?: Closing<Partial, Ctx>;
  /** @internal */
  readonly flat?: FlatPartials<In> | undefined;
}

/**
 * A shortcut for a combiner whose groups are spans of time, and whose partials are arrays of one length: `fold`, for
 * many that lie end to end.
 *
 * @internal
 */
export interface FlatPartials<In> {
  readonly width: number;
  /** Appends the cells of a partial of no records. */
  start(cells: unknown[]): void;
  /** Folds a record into the partial that begins at `at`. */
  add(cells: unknown[], at: number, value: In, timestamp: number): void;
}

/**
 * A shortcut for a combiner whose `absorb` only stores the partial and sets one event-time timer, which produces a
 * result from it and forgets it. A group that is complete before any of it was stored then costs no state or timer.
 */
export interface Closing<Partial, Ctx> {
  /** The timer that `absorb` and `processRecord` set for the group. Undefined forgoes the shortcut. */
  timerOf(group: number): { readonly tag: string; readonly time: number } | undefined;
  /** Returns the partial of both. It may change either. */
  merge(partial: Partial, other: Partial): Partial;
  /** Produces what the timer would, had `partial` been absorbed. It must not use the key's state. */
  close(ctx: Ctx, partial: Partial, group: number): void;
}
