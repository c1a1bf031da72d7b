import { setTimeout as sleep } from "node:timers/promises";
import { Outage } from "../aws/failures.js";
import type { SourceChunk } from "../kit/source-types.js";
import { messagesOf } from "./messages.js";
import { advanced, type ShardPosition, startOf, unreadOf } from "./shard-position.js";
import type { KinesisMessage } from "./source-options.js";
import type { KinesisStream, Page, Shard } from "./stream.js";

/** A shard takes five reads a second, from all of its consumers together. */
const LEAST_PAUSE_MS = 200;
const THROTTLED_PAUSE_MS = 1000;
/** A shard that stays throttled for so many reads is reported as an outage. */
const MOST_THROTTLED_READS = 10;
/** The service's most is 10,000 records and 10 MiB. Near that, it refuses reads for the next five seconds. */
const PAGE = { records: 10_000, firstRecords: 1000, bytes: 2 << 20 };
/** How often a quiet shard stores that it is still up to date. */
const QUIET_COMMIT_MS = 60_000;

export type ShardChunks = AsyncGenerator<SourceChunk<ShardPosition, KinesisMessage>>;

/** What the readers of one stream's shards share. */
export interface Reading {
  readonly stream: KinesisStream;
  readonly pollEveryMs: number;
  /** For a run that stops at the present end: when it began. */
  readonly untilMs: number | undefined;
  readonly signal: AbortSignal;
  /** What arrived before this time may have expired. */
  horizonMs(): number;
  /** Throws, unless the user has allowed the loss. */
  onTrimmed(finding: string): void;
}

/** Reads one shard, at the pace that the service allows. Returns at the end of a closed shard, or of a bounded run. */
export async function* readShard(reading: Reading, shard: Shard, start: ShardPosition): ShardChunks {
  const { stream, pollEveryMs, untilMs, signal } = reading;
  let [position, stored] = [start, start];
  let iterator: string | undefined;
  let limit = PAGE.firstRecords;
  let throttledReads = 0;
  for (let dueMs = 0; ; ) {
    if (dueMs > performance.now()) await sleep(dueMs - performance.now(), undefined, { signal });
    const [askedMs, askedWallMs] = [performance.now(), Date.now()];
    iterator ??= await stream.iterator(shard.id, startOf(position, reading.horizonMs()));
    const page = await stream.page(iterator, limit);
    if (typeof page === "string") {
      if (page === "expired") iterator = undefined;
      else if (++throttledReads === MOST_THROTTLED_READS) throw new Outage(`reads of ${shard.id} are being throttled`);
      dueMs = askedMs + (page === "expired" ? LEAST_PAUSE_MS : THROTTLED_PAUSE_MS * (0.5 + Math.random()));
      yield { caughtUp: false };
      continue;
    }
    throttledReads = 0;
    position = await checkRetention(reading, shard.id, position);

    const records = unreadOf(page.records, position);
    const isOpen = !shard.isClosed && page.next !== undefined;
    const caughtUp = isOpen && page.behindMs === 0 && page.records.length < limit;
    // Not so for a closed shard, whose children start from its time; nor on the way to a new job's first record.
    const isTimed = caughtUp || (isOpen && records.length === 0 && position.readToMs !== null);
    position = advanced(position, records, isTimed ? askedWallMs - page.behindMs : undefined);
    const hasAll = untilMs !== undefined && caughtUp && (records.length === 0 || position.last!.arrivedMs >= untilMs);
    const isStale = (position.readToMs ?? 0) - (stored.readToMs ?? 0) >= QUIET_COMMIT_MS;
    if (records.length > 0 || isStale) {
      stored = position;
      yield { messages: messagesOf(shard.id, records), position, caughtUp };
    } else yield { caughtUp };
    if (hasAll || page.next === undefined) return;

    iterator = page.next;
    limit = nextLimit(page, limit);
    dueMs = askedMs + (caughtUp && untilMs === undefined ? pollEveryMs : LEAST_PAUSE_MS);
  }
}

function nextLimit({ records }: Page, limit: number): number {
  const sizeBytes = records.reduce((sum, { Data }) => sum + Data!.length, 0);
  if (sizeBytes === 0) return limit;
  return Math.max(2, Math.min(PAGE.records, Math.floor((PAGE.bytes * records.length) / sizeBytes)));
}

/**
 * Kinesis goes on from the oldest record that it has, and does not say that it has skipped any. Trimming is in order,
 * so if the last record that was read is still there after a page has been fetched, that page has no gap before it.
 */
async function checkRetention(reading: Reading, shard: string, position: ShardPosition): Promise<ShardPosition> {
  const { last, readToMs } = position;
  if (readToMs === null || readToMs >= reading.horizonMs()) return position;
  if (last && (await reading.stream.has(shard, last.sequence))) return position;
  reading.onTrimmed(`the job needs those of ${shard} from ${new Date(readToMs).toISOString()} on`);
  return { ...position, readToMs: null };
}
