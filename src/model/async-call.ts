import type { AnyComputation } from "./topology.js";

/**
 * What `mapAsync` tells its function about one attempt.
 *
 * @example
 * const charge = (order: Order, { idempotencyKey, signal }: CallContext) => api.charge(order, { idempotencyKey, signal });
 */
export interface CallContext {
  /** The record's key. */
  readonly key: string;
  /** The record's event time. */
  readonly timestamp: number;
  /** A UUID that is the same for every attempt at this record, also after a crash, and for no other call. */
  readonly idempotencyKey: string;
  /** Aborted when the attempt times out or the job stops. Whatever the attempt does after that is ignored. */
  readonly signal: AbortSignal;
  /** From 1. It starts again when the job does. */
  readonly attempt: number;
}

/** The engine's whole view of a `mapAsync` stage. */
export interface AsyncCall {
  readonly concurrency: number;
  readonly timeoutMs: number;
  readonly retries: number;
  readonly retryDelayMs: number;
  readonly maxRetryDelayMs: number;
  run(value: unknown, context: CallContext): unknown;
  retryIf(error: unknown): unknown;
}

/** A stage that makes a call for each record. Its handlers are never run. */
export interface AsyncComputation extends AnyComputation {
  readonly asyncCall: AsyncCall;
}

/** Undefined for any other computation. */
export function asyncCallOf(computation: AnyComputation): AsyncCall | undefined {
  return (computation as Partial<AsyncComputation>).asyncCall;
}
