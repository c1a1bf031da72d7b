import { NOT_STARTED } from "../watermark/progress.js";
import { stageHead } from "./head.js";
import type { Host } from "./host.js";

/** The name under which a channel's outbox and inbox are stored. A broadcast table has channels of its own. */
export function channelName(from: string, fromShard: string, to: string, toShard: string, table?: string): string {
  const channel = `${JSON.stringify(from)}@${fromShard} > ${JSON.stringify(to)}@${toShard}`;
  return table === undefined ? channel : `${channel} table ${JSON.stringify(table)}`;
}

export interface ChannelEnds {
  readonly from: string;
  readonly fromShard: string;
  readonly to: string;
  readonly toShard: string;
  readonly table: string | undefined;
}

const QUOTED = String.raw`("(?:[^"\\]|\\.)*")`;
const CHANNEL = new RegExp(String.raw`^${QUOTED}@(\S+) > ${QUOTED}@(\S+)(?: table ${QUOTED})?$`);

/** Undoes `channelName`. Undefined for a sink's outbox, which is named for its stage. */
export function endsOfChannel(name: string): ChannelEnds | undefined {
  const [, from, fromShard, to, toShard, table] = CHANNEL.exec(name) ?? [];
  if (!from || !fromShard || !to || !toShard) return undefined;
  return { from: JSON.parse(from), fromShard, to: JSON.parse(to), toShard, table: table && JSON.parse(table) };
}

/** The outbox of a shard's `Backlog` for the input that a channel leads to. */
export function backlogName({ from, to, table }: ChannelEnds, shard: string): string {
  return channelName(from, shard, to, shard, table);
}

/** What upgrades have noted about a stage, for the runs after them. */
export function upgradeTable(stage: string): string {
  return `${stage}/upgrade`;
}

/** On its feeders' shards: how far a stage had come when it, or one upstream of it, was last given other inputs. */
export const READER_WATERMARK = "watermark";
/** What a source was called before it was first renamed. */
export const FIRST_NAME = "name";

/**
 * False for an input that an upgrade gave to a reader which was further on. Its records may be late there, and a
 * partial cannot be taken apart again, so nothing is combined for it in this run.
 */
export function hasCaughtUp({ cache, head }: Host, feeder: string, reader: string): boolean {
  const readerWatermark = cache.table<number>(upgradeTable(reader)).peek(READER_WATERMARK) ?? NOT_STARTED;
  return stageHead(head, feeder).output.watermark >= readerWatermark;
}
