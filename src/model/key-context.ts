import type { Expiry, ListState, MapState, ValueState } from "./keyed-state.js";
import type { TimeDomain } from "./record.js";

/** One key's state and timers, as both a handler and a migration have them. */
export interface KeyContext<State> {
  readonly key: string;
  /** The wall clock, for setting wall timers. Results that depend on it differ from run to run. */
  readonly now: number;
  readonly state: ValueState<State>;
  map<K extends string | number, V>(name: string, expiry?: Expiry): MapState<K, V>;
  list<T>(name: string, expiry?: Expiry): ListState<T>;
  /**
   * Replaces this key's timer of the same tag, in either domain. An event-time timer fires once the watermark
   * has reached both `time` and the time that its cause was due.
   */
  setTimer(tag: string, time: number, options?: { readonly domain?: TimeDomain }): void;
  clearTimer(tag: string): void;
}
