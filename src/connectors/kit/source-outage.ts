import { setTimeout as sleep } from "node:timers/promises";
import { MillraceError, messageOf } from "../../model/errors.js";
import type { NoteTrouble } from "../../model/trouble.js";
import type { SourceConnector } from "./source-types.js";

const FIRST_DELAY_MS = 10;
const LONGEST_DELAY_MS = 2000;
/** An outage that is shorter, such as a restart, is not worth a message. */
const QUIET_OUTAGE_MS = 2000;
const BUGS = [TypeError, RangeError, ReferenceError, SyntaxError];

/** Tells a system's outages from its refusals, paces the attempts, and tells the user once for all partitions. */
export class Outages {
  /** By `performance.now`, for each call that is failing. */
  readonly #sinceMs = new Map<object, number>();
  #hasWarned = false;

  constructor(
    private readonly connector: Pick<SourceConnector, "name" | "isOutage">,
    private readonly signal: AbortSignal,
    private readonly warn: (message: string) => void,
    private readonly noteTrouble?: NoteTrouble,
  ) {}

  /** Resolves when it is time for `caller` to try again. Rejects if that would not help, or the job is stopping. */
  async failed(caller: object, error: unknown): Promise<void> {
    const { connector, signal } = this;
    signal.throwIfAborted();
    if (!(connector.isOutage ? connector.isOutage(error) : mayPass(error))) {
      if (MillraceError.is(error)) throw error;
      throw new MillraceError("FIX_INPUT", `cannot read ${connector.name}: ${messageOf(error)}`, { cause: error });
    }
    this.noteTrouble?.(messageOf(error));
    if (!this.#sinceMs.has(caller)) this.#sinceMs.set(caller, performance.now());
    const downMs = performance.now() - this.#sinceMs.get(caller)!;
    if (downMs >= QUIET_OUTAGE_MS && !this.#hasWarned) {
      this.warn(`waiting for ${connector.name}: ${messageOf(error)}`);
      this.#hasWarned = true;
    }
    const delayMs = Math.min(FIRST_DELAY_MS + downMs / 2, LONGEST_DELAY_MS) * (0.5 + Math.random() / 2);
    await sleep(delayMs, undefined, { signal });
  }

  succeeded(caller: object): void {
    if (!this.#sinceMs.delete(caller) || this.#sinceMs.size > 0) return;
    this.noteTrouble?.(undefined);
    if (this.#hasWarned) this.warn(`${this.connector.name} is back`);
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
