import { SLOT_COUNT } from "../state/slots.js";
import type { Store } from "../state/store.js";
import { ENDED } from "../watermark/progress.js";
import { type LogCursor, logCursorText, WHOLE_LOG } from "./cursor.js";
import { isOpen, shardOf, totalAt } from "./lineage.js";
import { LogRefusal, quoted } from "./refusal.js";
import type { LogView } from "./rows.js";
import { type Block, partKey, readRow, type Shard } from "./rows.js";
import { searchBlocks } from "./search.js";
import { WireReader } from "./wire.js";

/** Each batch costs a read or two, during which the server does nothing else. */
const MAX_PAGE_BATCHES = 1000;

/** `count` records come before the first that is read. */
export type Start = "oldest" | "newest" | { readonly count: number } | { readonly timeMs: number };

/** A page ends at whichever is reached first. Both are at least 1. */
export interface PageSize {
  readonly records: number;
  readonly sizeBytes: number;
  /** Of the whole log, only the shards that have some of these slots. */
  readonly slots?: { readonly firstSlot: number; readonly endSlot: number } | undefined;
}

/** Consecutive records of one shard. */
export interface Batch {
  readonly shard: number;
  readonly sequence: number;
  readonly block: number;
  readonly appendTimeMs: number;
  /** The log's, just before these records. */
  readonly watermark: number;
  readonly count: number;
  /** As `record-format.ts` has them. */
  readonly records: Uint8Array;
}

export interface Page {
  readonly batches: readonly Batch[];
  readonly cursor: LogCursor;
  /** No later record is due earlier. */
  readonly watermark: number;
  readonly caughtUp: boolean;
  readonly ended: boolean;
  readonly children: readonly number[];
}

/** Reads a shard, or the whole log: block by block, and so parents before their children. */
export function readPage(store: Store, view: LogView, shardId: number, start: Start, size: PageSize): Page {
  const { settings, head } = view;
  const shard = shardId === WHOLE_LOG ? undefined : shardOf(settings, shardId);
  const total = totalAt(head.tip, shard);
  const batches: Batch[] = [];
  const room = { ...size };
  const { firstSlot = 0, endSlot = SLOT_COUNT } = size.slots ?? {};
  const passed =
    size.slots && settings.shards.filter((other) => other.endSlot <= firstSlot || other.firstSlot >= endSlot);
  const passedIds = new Set(passed?.map(({ id }) => id));
  let steps = 0;
  const hasRoom = (): boolean => room.records > 0 && room.sizeBytes > 0 && steps < MAX_PAGE_BATCHES;
  let count = locate(store, view, shard, start);
  let block = head.base;
  while (count < total && hasRoom()) {
    const { before, past } = searchBlocks(store, view, block, (probed) => totalAt(probed, shard) > count);
    block = past;
    let skip = count - totalAt(before, shard);
    for (let index = 0; index < block.shards.length && hasRoom(); index++) {
      if (shard !== undefined && block.shards[index] !== shard.id) continue;
      if (skip < block.counts[index]!) steps++;
      if (passedIds.has(block.shards[index]!)) count += Math.max(0, block.counts[index]! - skip);
      else if (skip < block.counts[index]!) {
        const batch = readBatch(store, view.number, block, index, skip, room);
        batches.push(batch);
        count += batch.count;
        room.records -= batch.count;
        room.sizeBytes -= batch.records.length;
      }
      skip = Math.max(0, skip - block.counts[index]!);
    }
  }
  const cursor = { logId: settings.id, shard: shardId, count };
  const page = { batches, cursor, caughtUp: count === total, ended: false, children: [] };
  if (count < total) return { ...page, watermark: block.watermark };
  if (shard && !isOpen(shard)) return { ...page, watermark: shard.watermark, ended: true, children: shard.children };
  return { ...page, watermark: head.watermark, ended: head.watermark === ENDED };
}

function readBatch(store: Store, log: number, block: Block, index: number, skip: number, room: PageSize): Batch {
  const shard = block.shards[index]!;
  const stored = block.counts[index]!;
  const row = readRow(store, partKey(log, block.number, shard));
  const reader = new WireReader(row);
  const passRecord = (): void => {
    reader.at++;
    reader.at = reader.fieldEnd();
  };
  for (let passed = 0; passed < skip; passed++) passRecord();
  const start = reader.at;
  let count = 0;
  for (; count < Math.min(stored - skip, room.records) && reader.at - start < room.sizeBytes; count++) passRecord();
  const sequence = block.totals[index]! - stored + skip + 1;
  const { appendTimeMs, watermark } = block;
  return {
    shard,
    sequence,
    block: block.number,
    appendTimeMs,
    watermark,
    count,
    records: row.subarray(start, reader.at),
  };
}

/** How many records come before the start. */
export function locate(store: Store, view: LogView, shard: Shard | undefined, start: Start): number {
  const { base, tip } = view.head;
  const dropped = totalAt(base, shard);
  const total = totalAt(tip, shard);
  if (start === "oldest") return dropped;
  if (start === "newest") return total;
  if ("timeMs" in start) {
    const isPast = (block: Block): boolean => block.appendTimeMs >= start.timeMs;
    if (!isPast(tip)) return total;
    if (!isPast(base)) return totalAt(searchBlocks(store, view, base, isPast).before, shard);
    if (dropped === 0) return 0;
    const [from, until] = [start.timeMs, base.appendTimeMs].map((ms) => new Date(ms).toISOString());
    throw overtaken(view, shard, `what was appended from ${from} to ${until} (up to record ${dropped})`);
  }
  if (start.count < dropped) {
    const missed = dropped - start.count;
    const numbers =
      missed === 1 ? `1 record (number ${dropped})` : `${missed} records (${start.count + 1} to ${dropped})`;
    throw overtaken(view, shard, numbers);
  }
  if (start.count <= total) return start.count;
  const problem = `${placeName(view, shard)} has had ${total} records, so it cannot be read from ${start.count + 1}`;
  throw new LogRefusal("OUT_OF_RANGE", `${problem}. To go on, read from "oldest" or "newest"`);
}

function overtaken(view: LogView, shard: Shard | undefined, missed: string): LogRefusal {
  const oldest = { logId: view.settings.id, shard: shard?.id ?? WHOLE_LOG, count: totalAt(view.head.base, shard) };
  const problem = `retention has overtaken the reader of ${placeName(view, shard)}, which has missed ${missed}`;
  return new LogRefusal("OUT_OF_RANGE", `${problem}. To go on, read from "oldest", now ${logCursorText(oldest)}`);
}

function placeName({ settings }: LogView, shard: Shard | undefined): string {
  return `${shard ? `shard ${shard.id} of ` : ""}the log ${quoted(settings.name)}`;
}
