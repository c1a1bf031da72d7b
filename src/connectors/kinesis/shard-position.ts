import type { _Record } from "@aws-sdk/client-kinesis";
import type { Page, ShardStart } from "./stream.js";

/** Where one shard resumes. */
export interface ShardPosition {
  readonly streamCreatedMs: number;
  /** The job reads what has arrived since this time. Null is all that there is. */
  readonly sinceMs: number | null;
  /** The last record that was read. */
  readonly last: { readonly sequence: string; readonly arrivedMs: number } | null;
  /** All that arrived before this time has been read, or is not wanted. Null until that is known of any time. */
  readonly readToMs: number | null;
}

/**
 * Never `LATEST`, since an iterator that is asked for again would skip what has arrived meanwhile. Nor a sequence
 * number from before `horizonMs`, which the service may refuse once its record has expired.
 */
export function startOf({ last, sinceMs }: ShardPosition, horizonMs: number): ShardStart {
  if (last && last.arrivedMs > horizonMs) {
    return { ShardIteratorType: "AFTER_SEQUENCE_NUMBER", StartingSequenceNumber: last.sequence };
  }
  if (last || sinceMs === null) return { ShardIteratorType: "TRIM_HORIZON" };
  return { ShardIteratorType: "AT_TIMESTAMP", Timestamp: new Date(sinceMs) };
}

/** Records outlive their retention by a while, so a read from the trim horizon may begin with some that were read. */
export function unreadOf(records: readonly _Record[], { last }: ShardPosition): readonly _Record[] {
  if (!last) return records;
  const first = records.findIndex(({ SequenceNumber }) => BigInt(SequenceNumber!) > BigInt(last.sequence));
  return first === 0 ? records : first < 0 ? [] : records.slice(first);
}

/** `reachedMs` is the time that the page is known to reach, apart from its records. */
export function advanced(
  position: ShardPosition,
  records: Page["records"],
  reachedMs: number | undefined,
): ShardPosition {
  const record = records.at(-1);
  const last = record && { sequence: record.SequenceNumber!, arrivedMs: record.ApproximateArrivalTimestamp!.getTime() };
  const times = [position.readToMs, last?.arrivedMs, reachedMs].flatMap((timeMs) => timeMs ?? []);
  return { ...position, last: last ?? position.last, readToMs: times.length > 0 ? Math.max(...times) : null };
}
