import type { StoredBatchId } from "../connectors/kit/sink-destination.js";
import type { BatchCall } from "../connectors/kit/sink-transactional.js";
import { MillraceError } from "../model/errors.js";

/** Set before a batch changes any key, so that even half of a stranger's batch is noticed. */
const BEGUN = "millrace:begun";
const DONE = "millrace:done";
const KEYS_AT_ONCE = 16;

/**
 * A value, and the last batch that changed it. The two keys that start with `millrace:` have no value.
 *
 * @example
 * const { value }: StateEntry<number> = JSON.parse(await redis.get("ada"));
 */
export interface StateEntry<Value> {
  readonly batchId: number;
  readonly value?: Value;
}

/**
 * Any store that can replace one entry atomically, such as a `Map` or a LevelDB. `set` resolves once that is durable.
 *
 * @example
 * const store: StateStore<number> = { get: (key) => db.get(key), set: (key, entry) => db.put(key, entry, { sync: true }) };
 */
export interface StateStore<Value> {
  get(key: string): StateEntry<Value> | null | undefined | PromiseLike<StateEntry<Value> | null | undefined>;
  set(key: string, entry: StateEntry<Value>): unknown;
}

/**
 * The options of the same names for `transactionalBatches`.
 *
 * @example
 * transactionalBatches({ process: countEach, commit: totals.commit, lastBatchId: totals.lastBatchId })
 */
export interface TransactionalState<Change> {
  /** `changes` are pairs of a key and a change, such as a `Map`. A key may come several times. */
  commit(batchId: number, changes: Iterable<readonly [string, Change]>, batch: BatchCall): Promise<void>;
  lastBatchId(): Promise<StoredBatchId>;
}

/**
 * Keeps exact values in a store that has no transactions. Each is stored with the id of the batch that last changed
 * it, so a batch that is replayed skips the keys that it has changed already.
 *
 * @example
 * const totals = transactionalState(store, (total: number | undefined, count: number) => (total ?? 0) + count);
 */
export function transactionalState<Value, Change>(
  store: StateStore<Value>,
  apply: (value: Value | undefined, change: Change, key: string) => Value,
): TransactionalState<Change> {
  if (typeof store?.get !== "function" || typeof store.set !== "function" || typeof apply !== "function") {
    const example = "transactionalState(new Map(), (total = 0, count) => total + count)";
    throw new MillraceError(
      "FIX_USAGE",
      `transactionalState takes a store with get and set, and a function: ${example}`,
    );
  }

  const read = async (key: string): Promise<StateEntry<Value> | undefined> => {
    const entry = (await store.get(key)) ?? undefined;
    if (entry === undefined || Number.isSafeInteger(entry.batchId)) return entry;
    throw foreignEntry(key, "is not the { batchId, value } that was set");
  };

  const update = async (batchId: number, key: string, changes: readonly Change[]): Promise<void> => {
    const entry = await read(key);
    if (entry?.batchId === batchId) return;
    if (entry && entry.batchId > batchId) throw foreignEntry(key, `is from batch ${entry.batchId}, after ${batchId}`);
    let value = entry?.value;
    for (const change of changes) value = apply(value, change, key);
    await store.set(key, { batchId, value });
  };

  return {
    lastBatchId: async () => (await read(DONE))?.batchId,
    async commit(batchId, changes, batch): Promise<void> {
      const begun = (await read(BEGUN))?.batchId;
      if (batch.isCommitted(begun) && begun !== batchId) return;
      const keys = byKey(changes).entries();
      await store.set(BEGUN, { batchId });
      const work = async (): Promise<void> => {
        for (const [key, ofKey] of keys) await update(batchId, key, ofKey);
      };
      // Every update has ended before a failure is told, so that none can land during a later attempt or batch.
      const outcomes = await Promise.allSettled(Array.from({ length: KEYS_AT_ONCE }, work));
      for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
      await store.set(DONE, { batchId });
    },
  };
}

function byKey<Change>(changes: Iterable<readonly [string, Change]>): Map<string, Change[]> {
  const misuse = (problem: string): MillraceError => new MillraceError("FIX_HANDLER", `transactionalState: ${problem}`);
  const shape = "a batch's changes must be pairs of a string and a change, such as a Map";
  if (typeof changes?.[Symbol.iterator] !== "function") throw misuse(shape);
  const grouped = new Map<string, Change[]>();
  for (const pair of changes) {
    if (!Array.isArray(pair) || typeof pair[0] !== "string") throw misuse(shape);
    const [key, change] = pair as readonly [string, Change];
    if (key === BEGUN || key === DONE) throw misuse(`the key "${key}" is its own; give yours a prefix`);
    if (!grouped.get(key)?.push(change)) grouped.set(key, [change]);
  }
  return grouped;
}

function foreignEntry(key: string, problem: string): MillraceError {
  const wayOut = "Give each state a store, or a prefix for its keys, that nothing else writes to";
  return new MillraceError("FIX_OUTPUT", `transactionalState: the entry ${JSON.stringify(key)} ${problem}. ${wayOut}`);
}
