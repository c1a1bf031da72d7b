import type { Duration } from "./duration.js";
import type { TimeDomain } from "./record.js";

/**
 * How long a value outlives its last write (`set` or `push`).
 *
 * @example
 * ctx.map<string, number>("seen", { ttl: "1h" })
 */
export interface Expiry {
  readonly ttl?: Duration;
  /** `"event"`, the default, counts from the time that the write was due, and so is the same in every run. */
  readonly ttlDomain?: TimeDomain;
}

/**
 * One value per key: primitives, plain objects, arrays, `Date`, `Map`, `Set`, bytes and `Decimal`, nested freely.
 *
 * An object from `get` is the state itself until the handler returns: a change made to it is kept, with or
 * without `set`. Do not hold on to it beyond the handler. The same goes for maps and lists.
 *
 * @example
 * ctx.state.set((ctx.state.get() ?? 0) + 1);
 */
export interface ValueState<T> {
  get(): T | undefined;
  /** Setting `undefined` clears. */
  set(value: T): void;
  clear(): void;
}

/**
 * A sorted map per key, which may be larger than memory. Operations cost O(log size). Numbers sort before strings.
 *
 * @example
 * const prices = ctx.map<number, Price>("prices");
 * prices.set(record.timestamp, record.value);
 */
export interface MapState<K extends string | number, V> extends Iterable<[K, V]> {
  readonly size: number;
  get(key: K): V | undefined;
  has(key: K): boolean;
  set(key: K, value: V): void;
  delete(key: K): boolean;
  clear(): void;
  /** The entry with the least key. */
  first(): [K, V] | undefined;
  /** The entry with the greatest key that is less than `key`. */
  before(key: K): [K, V] | undefined;
  /** The entries with `from <= key < to`, ascending. The map may be changed along the way. */
  entries(range?: { readonly from?: K; readonly to?: K }): IterableIterator<[K, V]>;
}

/**
 * A queue per key, which may be larger than memory. It iterates from the oldest item to the newest.
 *
 * @example
 * const recent = ctx.list<Click>("recent");
 * recent.push(record.value);
 * if (recent.size > 10) recent.shift();
 */
export interface ListState<T> extends Iterable<T> {
  readonly size: number;
  push(value: T): void;
  /** Removes and returns the oldest item. */
  shift(): T | undefined;
  clear(): void;
}
