import type { Restoration } from "../model/restoration.js";
import { decodeValue } from "./codec/decoder.js";
import { encodeValue } from "./codec/encoder.js";
import { RESTORATION_KEY } from "./row-keys.js";
import type { RowChange, Store } from "./store.js";

/** The row that a restore adds to each shard. No run changes it. */
export interface StoredRestoration extends Restoration {
  /** The shard's epoch in the backup. While it is still that, no run has committed to the restored shard. */
  readonly epoch: number;
  /** The channels that the backup had, on any of its shards. */
  readonly channels: readonly string[];
}

export function restorationRow(restoration: StoredRestoration): RowChange {
  return { key: RESTORATION_KEY, value: encodeValue(restoration) };
}

/** Undefined for a shard that has never been restored. */
export function readRestoration(store: Pick<Store, "get">): StoredRestoration | undefined {
  const row = store.get(RESTORATION_KEY);
  return row && (decodeValue(row) as StoredRestoration);
}

/**
 * Names the history that a shard belongs to, in words fit for a message. Nodes are restored one by one, so it follows
 * from the backup alone. Undefined if there has been no restore.
 */
export function generationOf(store: Pick<Store, "get">): string | undefined {
  const restoration = readRestoration(store);
  if (!restoration) return undefined;
  const { count, backupId, takenMs } = restoration;
  return `restore ${count}, from backup ${backupId} of ${new Date(takenMs).toISOString()}`;
}

/** What a channel's two ends must agree on. One that was added since was never restored, so a new node can join. */
export function generationOfChannel(store: Pick<Store, "get">, channel: string): string | undefined {
  return readRestoration(store)?.channels.includes(channel) ? generationOf(store) : undefined;
}
