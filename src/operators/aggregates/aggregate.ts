/**
 * Folds values into one result. The state is plain data, as `ctx.state` is. Values are added, and states merged,
 * in any order and grouping, so the result must depend on neither.
 *
 * @example
 * const anyError: Aggregate<Request, boolean, boolean> = {
 *   create: () => false,
 *   add: (seen, request) => seen || request.status >= 500,
 *   merge: (seen, other) => seen || other,
 *   result: (seen) => seen,
 * };
 */
export interface Aggregate<In, Result, State = unknown> {
  /** Stored with the job: a run in which it differs is refused. Change it when the state changes its meaning. */
  readonly kind?: string;
  /** The state of no values. */
  create(): State;
  /** Returns the new state, which may be `state` changed in place. `timestamp` is the value's event time. */
  add(state: State, value: In, timestamp: number): State;
  /** Returns the state of both. It may change `state`, but not `other`, nor share with it an object that may change. */
  merge(state: State, other: State): State;
  /** Must not change `state`. */
  result(state: State): Result;
}

/** The aggregates of one stage, by the names of their columns. */
export type Aggregates<In> = Readonly<
  // A method's parameters are compared loosely, so `add` is restated to refuse an aggregate over another type.
  Record<string, Aggregate<In, unknown> & { readonly add: (state: never, value: In, timestamp: number) => unknown }>
>;

/** One column for each aggregate. */
export type Results<Named> = {
  readonly [Name in keyof Named]: Named[Name] extends { result(state: never): infer Result } ? Result : never;
};

/** An empty value: it counts in `count` and in no other aggregate. */
export type Empty = null | undefined;
