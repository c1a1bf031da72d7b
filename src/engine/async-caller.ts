import type { AsyncCall } from "../model/async-call.js";
import { copyValue } from "../state/codec/plain-data.js";
import type { OutstandingCall } from "../vitals/shard-vitals.js";
import { attempt, retryLater } from "./attempt.js";
import { show } from "./handler-error.js";
import type { Host } from "./host.js";
import { excerpt } from "./monitor/excerpt.js";
import { sparingWarnings } from "./sparing-warnings.js";

/** A record whose call is to be made. */
export interface Request {
  readonly key: string;
  readonly value: unknown;
  readonly timestamp: number;
  readonly idempotencyKey: string;
}

export interface Failure {
  readonly error: unknown;
  readonly attempts: number;
}

/** How a request has ended. `result` is plain data that nobody else holds. */
export interface Outcome<R> {
  readonly request: R;
  readonly result?: unknown;
  readonly failure?: Failure;
}

/**
 * Takes requests, in order, through their attempts to an outcome. One that waits for a retry keeps its place among
 * the `concurrency`, so a service that fails gets fewer calls, and does not use up the whole backlog's retries.
 */
export class AsyncCaller<R extends Request> {
  readonly #host: Host;
  readonly #stage: string;
  readonly #call: AsyncCall;
  readonly #keepsResults: () => boolean;
  readonly #ready: R[] = [];
  /** For each request that has begun, how to abandon its attempt, or its wait for the next. */
  readonly #begun = new Map<R, () => void>();
  /** And how it has fared, the oldest first. */
  readonly #histories = new Map<R, { readonly sinceMs: number; attempts: number; lastError?: string }>();
  #outcomes: Outcome<R>[] = [];
  #begins = true;
  readonly #warnSparingly: (message: () => string) => void;

  constructor(host: Host, stage: string, call: AsyncCall, keepsResults: () => boolean) {
    this.#host = host;
    this.#warnSparingly = sparingWarnings(host);
    this.#stage = stage;
    this.#call = call;
    this.#keepsResults = keepsResults;
  }

  /** Precondition: the requests are committed. */
  add(requests: readonly R[]): void {
    for (const request of requests) this.#ready.push(request);
    this.#begin();
  }

  /** In the order in which they came. Undefined when there are none. */
  takeOutcomes(): Outcome<R>[] | undefined {
    const outcomes = this.#outcomes;
    if (outcomes.length === 0) return undefined;
    this.#outcomes = [];
    return outcomes;
  }

  get outstanding(): number {
    return this.#histories.size;
  }

  get oldest(): OutstandingCall | undefined {
    for (const [{ key }, history] of this.#histories) return { key: excerpt(key), ...history };
    return undefined;
  }

  beginNoMore(): void {
    this.#begins = false;
  }

  close(): void {
    this.beginNoMore();
    for (const abandon of this.#begun.values()) abandon();
  }

  #begin(): void {
    while (this.#begins && this.#ready.length > 0 && this.#begun.size < this.#call.concurrency) {
      const request = this.#ready.shift()!;
      this.#histories.set(request, { sinceMs: this.#host.clock.now(), attempts: 0 });
      this.#try(request, 1);
    }
  }

  #try(request: R, number: number): void {
    const { key, value, timestamp, idempotencyKey } = request;
    const { run, timeoutMs } = this.#call;
    this.#histories.get(request)!.attempts = number;
    const onError = (error: unknown): void => this.#onError(request, { error, attempts: number });
    // Each attempt has a copy of its own, since it may change the value, even after it has timed out.
    const call = (signal: AbortSignal): unknown =>
      run(copyValue(value), { key, timestamp, idempotencyKey, signal, attempt: number });
    const onReply = (result: unknown): void => this.#onReply(request, result, number);
    this.#begun.set(request, attempt(this.#host.clock, timeoutMs, call, { onReply, onError, onTimeout: onError }));
  }

  /** A result that cannot be stored is not retried: the call itself has worked. */
  #onReply(request: R, result: unknown, attempts: number): void {
    let outcome: Outcome<R>;
    try {
      outcome = { request, result: this.#keepsResults() ? copyValue(result) : undefined };
    } catch (error) {
      outcome = { request, failure: { error, attempts } };
    }
    this.#end(outcome);
  }

  #onError(request: R, failure: Failure): void {
    const { error, attempts } = failure;
    const { retries, retryIf } = this.#call;
    let retriesIt = false;
    try {
      retriesIt = attempts <= retries && !!retryIf(error);
    } catch (thrown) {
      const message = `retryIf threw (${describeError(thrown)}) on: ${describeError(error)}`;
      this.#end({ request, failure: { error: new Error(message, { cause: thrown }), attempts } });
      return;
    }
    if (!retriesIt) {
      this.#end({ request, failure });
      return;
    }
    this.#warn(error);
    this.#histories.get(request)!.lastError = excerpt(describeError(error));
    const cancel = retryLater(this.#host.clock, this.#call, attempts, () => this.#try(request, attempts + 1));
    this.#begun.set(request, cancel);
  }

  #end(outcome: Outcome<R>): void {
    this.#begun.delete(outcome.request);
    this.#histories.delete(outcome.request);
    this.#outcomes.push(outcome);
    this.#host.wake();
    this.#begin();
  }

  #warn(error: unknown): void {
    this.#warnSparingly(
      () => `stage ${JSON.stringify(this.#stage)}: a call failed (${describeError(error)}); retrying it`,
    );
  }
}

/** Anything may be thrown. The cause is told too, since `fetch` keeps all that matters there. */
export function describeError(error: unknown): string {
  if (!(error instanceof Error)) return typeof error === "string" ? error : show(error);
  const cause = error.cause instanceof Error ? error.cause.message : "";
  return error.message.includes(cause) ? error.message : `${error.message}: ${cause}`;
}
