import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type Backoff, backoffMs } from "../../model/backoff.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import { LEFT_UNWRITTEN, type SinkContext } from "../../model/sink.js";
import type { NoteTrouble } from "../../model/trouble.js";

const BACKOFF: Backoff = { retryDelayMs: 20, maxRetryDelayMs: 5000 };
/** The most that an error's `retryAfterMs` is granted. */
const LONGEST_REQUESTED_DELAY_MS = 3_600_000;
const WARNING_INTERVAL_MS = 30_000;
/** How long a job that is stopping gives a destination that still answers. */
const PATIENCE_MS = 2000;

/** What an error may say about trying again. */
interface RetryAdvice {
  readonly permanent?: unknown;
  readonly retryAfterMs?: unknown;
}

/** True for a `MillraceError`, and for any error with `permanent: true`. */
function isPermanent(error: unknown): boolean {
  return MillraceError.is(error) || (error as RetryAdvice | null | undefined)?.permanent === true;
}

/** Tries a sink's calls until they succeed, fail for good, or the job stops. */
export class Attempts {
  readonly #sink: string;
  readonly #warn: (message: string) => void;
  readonly #noteTrouble: NoteTrouble | undefined;
  readonly #hurried = new AbortController();
  readonly #abandoned = new AbortController();
  readonly #underWay = new Set<(reason: unknown) => void>();
  #patience: NodeJS.Timeout | undefined;
  #warnedAtMs = Number.NEGATIVE_INFINITY;

  constructor({ name, warn, noteTrouble }: SinkContext) {
    this.#sink = `the sink ${JSON.stringify(name)}`;
    this.#warn = warn;
    this.#noteTrouble = noteTrouble;
    setMaxListeners(0, this.#hurried.signal, this.#abandoned.signal);
  }

  get signal(): AbortSignal {
    return this.#abandoned.signal;
  }

  /** `goal` completes "could not …". Rejects with a `MillraceError`, or with `LEFT_UNWRITTEN`. */
  async run<Result>(goal: string, attempt: () => Promise<Result>, onFailure?: () => void): Promise<Result> {
    let hasWarned = false;
    for (let failures = 0; ; failures++) {
      try {
        const result = await this.#once(goal, attempt);
        if (failures > 0) this.#noteTrouble?.(undefined);
        if (hasWarned) this.#warn(`${this.#sink} is going on, after ${failures + 1} attempts to ${goal}`);
        return result;
      } catch (error) {
        if (error === LEFT_UNWRITTEN || this.signal.aborted) throw LEFT_UNWRITTEN;
        if (MillraceError.is(error)) throw error;
        const problem = `${this.#sink} could not ${goal}: ${messageOf(error)}`;
        if (isPermanent(error)) throw new MillraceError("FIX_OUTPUT", problem, { cause: error });
        if (this.#warnSparingly(`${problem}. It keeps trying, and nothing is lost`)) hasWarned = true;
        this.#noteTrouble?.(`could not ${goal}: ${messageOf(error)}`);
        onFailure?.();
        await sleep(delayMs(failures, error), undefined, { signal: this.#hurried.signal }).catch(() => {
          throw LEFT_UNWRITTEN;
        });
      }
    }
  }

  /** Nothing is tried again from now on, and soon nothing is waited for. */
  hurry(): void {
    this.#hurried.abort();
    this.#patience ??= setTimeout(() => this.abandon(), PATIENCE_MS);
  }

  abandon(): void {
    this.hurry();
    clearTimeout(this.#patience);
    this.#abandoned.abort(new Error("the job is stopping"));
    for (const reject of this.#underWay) reject(LEFT_UNWRITTEN);
  }

  /** A call that ignores its signal is left behind. */
  #once<Result>(goal: string, attempt: () => Promise<Result>): Promise<Result> {
    if (this.signal.aborted) return Promise.reject(LEFT_UNWRITTEN);
    const warn = (): boolean => this.#warnSparingly(`${this.#sink} is still waiting to ${goal}`);
    const watch = setInterval(warn, WARNING_INTERVAL_MS).unref();
    let leave: (reason: unknown) => void;
    return new Promise<Result>((resolve, reject) => {
      leave = reject;
      this.#underWay.add(leave);
      attempt().then(resolve, reject);
    }).finally(() => {
      clearInterval(watch);
      this.#underWay.delete(leave);
    });
  }

  #warnSparingly(message: string): boolean {
    if (performance.now() - this.#warnedAtMs < WARNING_INTERVAL_MS) return false;
    this.#warnedAtMs = performance.now();
    this.#warn(message);
    return true;
  }
}

function delayMs(earlierFailures: number, error: unknown): number {
  const ownMs = backoffMs(BACKOFF, earlierFailures + 1, Math.random());
  const requestedMs = Number((error as RetryAdvice | null | undefined)?.retryAfterMs) || 0;
  return Math.max(ownMs, Math.min(requestedMs, LONGEST_REQUESTED_DELAY_MS));
}
