import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type Backoff, backoffMs } from "../../model/backoff.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import type { NoteTrouble } from "../../model/trouble.js";

const BACKOFF: Backoff = { retryDelayMs: 10, maxRetryDelayMs: 2000 };
/** An outage that is shorter, such as a restart, is not worth a message. */
const QUIET_OUTAGE_MS = 2000;
const BUGS = [TypeError, RangeError, ReferenceError, SyntaxError];

/** A system outside the job. `name` is how messages show it, and `isOutage` is as in a `SourceConnector`. */
interface OutsideSystem {
  readonly name: string;
  isOutage?(error: unknown): boolean;
}

/** Who is told of an outage: the user, and `millrace why`. */
export interface Audience {
  warn(message: string): void;
  readonly noteTrouble?: NoteTrouble | undefined;
}

/** Tells a system's outages from its refusals, paces the attempts, and tells the user once for all who call it. */
export class Outages {
  readonly #system: OutsideSystem;
  readonly #signal: AbortSignal;
  readonly #audience: Audience;
  readonly #backoff: Backoff;
  /** For each caller that is failing: how often in a row, and since when by `performance.now`. */
  readonly #failing = new Map<object, { failures: number; readonly sinceMs: number }>();
  #hasWarned = false;

  constructor(system: OutsideSystem, signal: AbortSignal, audience: Audience, backoff = BACKOFF) {
    this.#system = system;
    this.#signal = signal;
    this.#audience = audience;
    this.#backoff = backoff;
    // Any number of callers may wait at once.
    setMaxListeners(0, signal);
  }

  /** Resolves when it is time for `caller` to try again. Rejects if that would not help, or the job is stopping. */
  async failed(caller: object, error: unknown): Promise<void> {
    const system = this.#system;
    this.#signal.throwIfAborted();
    if (system.isOutage ? system.isOutage(error) : mayPass(error)) return this.pause(caller, messageOf(error));
    if (MillraceError.is(error)) throw error;
    throw new MillraceError("FIX_INPUT", `cannot read ${system.name}: ${messageOf(error)}`, { cause: error });
  }

  /** Like `failed`, for what is known to be an outage. */
  async pause(caller: object, reason: string): Promise<void> {
    const signal = this.#signal;
    signal.throwIfAborted();
    this.#audience.noteTrouble?.(reason);
    const streak = this.#failing.get(caller) ?? { failures: 0, sinceMs: performance.now() };
    this.#failing.set(caller, streak);
    if (performance.now() - streak.sinceMs >= QUIET_OUTAGE_MS && !this.#hasWarned) {
      this.#audience.warn(`waiting for ${this.#system.name}: ${reason}`);
      this.#hasWarned = true;
    }
    await sleep(backoffMs(this.#backoff, ++streak.failures, Math.random()), undefined, { signal });
  }

  succeeded(caller: object): void {
    if (!this.#failing.delete(caller) || this.#failing.size > 0) return;
    this.#audience.noteTrouble?.(undefined);
    if (this.#hasWarned) this.#audience.warn(`${this.#system.name} is back`);
    this.#hasWarned = false;
  }

  /** Repeats `call` for as long as the system is away. */
  async outlast<Result>(call: () => Result | Promise<Result>): Promise<Result> {
    for (;;) {
      try {
        const result = await call();
        this.succeeded(call);
        return result;
      } catch (error) {
        await this.failed(call, error);
      }
    }
  }
}

/** `fetch` reports a lost connection as a `TypeError` with a cause. */
function mayPass(error: unknown): boolean {
  if (MillraceError.is(error)) return false;
  return !BUGS.some((kind) => error instanceof kind && error.cause === undefined);
}
