import type { Restoration } from "../model/restoration.js";
import { restorationRow } from "../state/restoration.js";
import type { Store } from "../state/store.js";
import { channelsOf } from "./cut.js";
import { rowsOf } from "./page.js";
import type { OpenBackup } from "./read-backup.js";

/**
 * Fills empty stores from a backup, and starts their next generation. Shards that have no store here are verified
 * and passed over. The stores are of no use unless this resolves.
 */
export async function restoreRows(
  backup: OpenBackup,
  stores: ReadonlyMap<string, Pick<Store, "commit">>,
  outputs: Restoration["outputs"],
): Promise<void> {
  for await (const page of backup.pages) await stores.get(page.shard)?.commit(rowsOf(page));
  const shards = backup.folders.flatMap((folder) => folder.shards);
  const count = 1 + Math.max(...shards.map(({ restoration }) => restoration?.count ?? 0));
  const restoration = { count, backupId: backup.id, takenMs: backup.takenMs, outputs, channels: channelsOf(shards) };
  for (const { name, head } of shards) {
    await stores.get(name)?.commit([restorationRow({ ...restoration, epoch: head.epoch })]);
  }
}
