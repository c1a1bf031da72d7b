import type { Clock } from "../engine/clock.js";
import { type Backoff, backoffMs } from "../model/backoff.js";

const BACKOFF: Backoff = { retryDelayMs: 20, maxRetryDelayMs: 250 };

/** The database did not answer. What was asked may or may not have been done, so every request can be repeated. */
export class Outage extends Error {}

/** Repeats a request until the database answers it. */
export type Persist = <T>(request: () => Promise<T>) => Promise<T>;

/** What it returns rejects with the signal's reason as soon as that aborts, even while a request hangs. */
export function persistUntil(signal: AbortSignal, clock: Clock): Persist {
  return async (request) => {
    for (let failures = 1; ; failures++) {
      signal.throwIfAborted();
      try {
        return await unlessAborted(request(), signal);
      } catch (error) {
        if (!(error instanceof Outage)) throw error;
      }
      await new Promise<void>((resolve) => clock.after(backoffMs(BACKOFF, failures, clock.random()), resolve));
    }
  };
}

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
