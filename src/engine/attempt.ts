import { type Backoff, backoffMs } from "../model/backoff.js";
import type { Clock } from "./clock.js";

/** Exactly one of these is called, unless the attempt is abandoned first. Never from within `attempt`. */
export interface AttemptEvents<Reply> {
  onReply(reply: Reply): void;
  onError(error: unknown): void;
  onTimeout(reason: Error): void;
}

/**
 * Tries a call to the outside once, and returns the way to abandon it. After a timeout, or once it is abandoned, its
 * signal is aborted and its outcome ignored, so nothing depends on the call heeding the signal or ever settling.
 */
export function attempt<Reply>(
  clock: Clock,
  timeoutMs: number,
  call: (signal: AbortSignal) => Reply | PromiseLike<Reply>,
  events: AttemptEvents<Reply>,
): () => void {
  const controller = new AbortController();
  let isOver = false;
  const end = (): boolean => {
    if (isOver) return false;
    isOver = true;
    cancelDeadline();
    return true;
  };
  const timeOut = (): void => {
    if (!end()) return;
    const reason = new DOMException(`no reply within ${timeoutMs} ms`, "TimeoutError");
    controller.abort(reason);
    events.onTimeout(reason);
  };
  const cancelDeadline = clock.after(timeoutMs, timeOut, "deadline");
  outcomeOf(call, controller.signal).then(
    (reply) => end() && events.onReply(reply),
    (error: unknown) => end() && events.onError(error),
  );
  return (): void => {
    if (end()) controller.abort(new DOMException("the job is stopping", "AbortError"));
  };
}

function outcomeOf<Reply>(
  call: (signal: AbortSignal) => Reply | PromiseLike<Reply>,
  signal: AbortSignal,
): Promise<Reply> {
  try {
    return Promise.resolve(call(signal));
  } catch (error) {
    return Promise.reject(error);
  }
}

/** Returns the way to cancel it. */
export function retryLater(clock: Clock, backoff: Backoff, failures: number, retry: () => void): () => void {
  return clock.after(backoffMs(backoff, failures, clock.random()), retry, "backoff");
}
