import { NOT_STARTED } from "../watermark/progress.js";
import { stageHead } from "./head.js";
import type { Host } from "./host.js";

/** The name under which a channel's outbox and inbox are stored. A broadcast table has channels of its own. */
export function channelName(from: string, fromShard: string, to: string, toShard: string, table?: string): string {
  const channel = `${JSON.stringify(from)}@${fromShard} > ${JSON.stringify(to)}@${toShard}`;
  return table === undefined ? channel : `${channel} table ${JSON.stringify(table)}`;
}

/** The table, on a feeder's shards, whose cell `READER_WATERMARK` says how far a reader had come at the last upgrade. */
export function upgradeTable(reader: string): string {
  return `${reader}/upgrade`;
}

export const READER_WATERMARK = "watermark";

/**
 * False for an input that an upgrade gave to a reader which was further on. Its records may be late there, and a
 * partial cannot be taken apart again, so nothing is combined for it in this run.
 */
export function hasCaughtUp({ cache, head }: Host, feeder: string, reader: string): boolean {
  const readerWatermark = cache.table<number>(upgradeTable(reader)).peek(READER_WATERMARK) ?? NOT_STARTED;
  return stageHead(head, feeder).output.watermark >= readerWatermark;
}
