import { bucketOf, HistogramRecorder, LATENESS_BOUNDS_MS } from "../../vitals/histogram.js";

/** Up to here a record's bucket is looked up, which unlike a search has no branch to mispredict. */
const TABLE_MS = 60_000;

let table: Uint8Array | undefined;

function bucketTable(): Uint8Array {
  const buckets = new Uint8Array(TABLE_MS + 1);
  for (const [bucket, boundMs] of LATENESS_BOUNDS_MS.entries()) buckets.fill(bucket + 1, boundMs + 1);
  return buckets;
}

/** Counts how far each record is behind its partition's highest timestamp: the least `maxDelay` that would keep it. */
export class Lateness extends HistogramRecorder {
  constructor() {
    super(LATENESS_BOUNDS_MS);
  }

  /** Returns the new highest. As for the watermark, a timestamp from the future counts only as the present would. */
  addBatch(timestamps: ArrayLike<number>, highestBefore: number, now: number): number {
    table ??= bucketTable();
    const [buckets, counts] = [table, this.counts];
    let highest = highestBefore;
    let sumMs = 0;
    for (let index = 0; index < timestamps.length; index++) {
      const timestamp = Math.min(timestamps[index]!, now);
      if (timestamp > highest) highest = timestamp;
      const behindMs = highest - timestamp;
      counts[behindMs <= TABLE_MS ? buckets[behindMs | 0]! : bucketOf(LATENESS_BOUNDS_MS, behindMs)]!++;
      sumMs += behindMs;
    }
    this.sumMs += sumMs;
    return highest;
  }
}
