import type { Clock } from "../engine/clock.js";

const FIRST_RETRY_MS = 20;
const LONGEST_RETRY_MS = 250;

/** The database did not answer. What was asked may or may not have been done, so every request can be repeated. */
export class Outage extends Error {}

/** Repeats a request until the database answers it. */
export type Persist = <T>(request: () => Promise<T>) => Promise<T>;

/** What it returns rejects with the signal's reason as soon as that aborts, even while a request hangs. */
export function persistUntil(signal: AbortSignal, clock: Clock): Persist {
  return async (request) => {
    for (let retryMs = FIRST_RETRY_MS; ; retryMs = Math.min(2 * retryMs, LONGEST_RETRY_MS)) {
      signal.throwIfAborted();
      try {
        return await unlessAborted(request(), signal);
      } catch (error) {
        if (!(error instanceof Outage)) throw error;
      }
      await new Promise<void>((resolve) => clock.after(retryMs * (0.5 + clock.random() / 2), resolve));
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
