import { durationMs } from "../model/duration.js";
import type { Expiry } from "../model/keyed-state.js";
import { MAX_TIME } from "../model/record.js";
import type { ExpiryScheduler, ExpiryTarget } from "../state/collections.js";
import type { TimerCause, Timers } from "../timers/timers.js";

/** Sorts before any tag of the user's, so state that expires at an instant is gone for that instant's timers. */
const PREFIX = "\0";

export function isExpiryTag(tag: string): boolean {
  return tag.charCodeAt(0) === 0;
}

export function expiryTargetOf(tag: string): ExpiryTarget {
  const [tree, type, key] = JSON.parse(tag.slice(PREFIX.length)) as [string?, string?, string?];
  return tree === undefined ? [] : [tree, type === "number" ? Number(key) : key!];
}

function tagOf([tree, key]: ExpiryTarget): string {
  return PREFIX + JSON.stringify(tree === undefined ? [] : [tree, typeof key, String(key)]);
}

/** Expires state with timers, so that it happens at an exact place among the key's records and frees the disk. */
export class ExpiryTimers implements ExpiryScheduler {
  readonly #timers: Timers;
  readonly #times: { readonly now: number; readonly cause: TimerCause };

  constructor(timers: Timers, times: { readonly now: number; readonly cause: TimerCause }) {
    this.#timers = timers;
    this.#times = times;
  }

  get anyScheduled(): boolean {
    const tag = this.#timers.firstTag();
    return tag !== undefined && isExpiryTag(tag);
  }

  schedule(target: ExpiryTarget, expiry: Expiry | undefined): void {
    if (expiry?.ttl === undefined) {
      this.#timers.clear(tagOf(target));
      return;
    }
    const { now, cause } = this.#times;
    const domain = expiry.ttlDomain ?? "event";
    const time = (domain === "wall" ? now : cause.due) + durationMs(expiry.ttl, "ttl");
    this.#timers.set(tagOf(target), Math.min(time, MAX_TIME), domain, cause);
  }
}
