/**
 * Durable cells that a source or sink keeps on its shard. What is set within `open`, `poll`, `add` or `seal` is
 * committed with that turn. `get` may be called at any time, and sees what is not committed yet.
 */
export interface ShardState {
  /** Reads past the cache, so that going through much of it costs no memory. Do not change what it returns. */
  get(id: string): unknown;
  /** The value, any that state can hold, now belongs to the shard. `undefined` deletes. */
  set(id: string, value: unknown): void;
}
