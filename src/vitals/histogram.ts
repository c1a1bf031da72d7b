/** Counts of durations. `counts[i]` is of those above `boundsMs[i - 1]` and up to `boundsMs[i]`; the last is of the rest. */
export interface Histogram {
  readonly boundsMs: readonly number[];
  readonly counts: readonly number[];
  readonly sumMs: number;
}

export const LATENCY_BOUNDS_MS = [0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000];

/** Round durations, since one of them is what a user is told to set `maxDelay` to. */
export const LATENESS_BOUNDS_MS = [
  ...[0, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 3, 5, 10, 15, 20, 30, 45].map((seconds) => seconds * 1000),
  ...[1, 2, 3, 5, 10, 15, 30].map((minutes) => minutes * 60_000),
  ...[1, 2, 3, 6, 12, 24, 48, 168].map((hours) => hours * 3_600_000),
];

export class HistogramRecorder {
  readonly counts: Float64Array;
  sumMs = 0;
  readonly #boundsMs: readonly number[];

  constructor(boundsMs: readonly number[]) {
    this.#boundsMs = boundsMs;
    this.counts = new Float64Array(boundsMs.length + 1);
  }

  add(durationMs: number): void {
    this.counts[bucketOf(this.#boundsMs, durationMs)]!++;
    this.sumMs += durationMs;
  }

  read(): Histogram {
    return { boundsMs: this.#boundsMs, counts: [...this.counts], sumMs: this.sumMs };
  }
}

export function bucketOf(boundsMs: readonly number[], durationMs: number): number {
  let bucket = 0;
  while (bucket < boundsMs.length && durationMs > boundsMs[bucket]!) bucket++;
  return bucket;
}

export function countOf({ counts }: Histogram): number {
  return counts.reduce((sum, count) => sum + count, 0);
}

/** Precondition: they all have these bounds. */
export function mergeHistograms(boundsMs: readonly number[], all: readonly Histogram[]): Histogram {
  const counts = Array.from({ length: boundsMs.length + 1 }, (_, bucket) =>
    all.reduce((sum, histogram) => sum + histogram.counts[bucket]!, 0),
  );
  return { boundsMs, counts, sumMs: all.reduce((sum, { sumMs }) => sum + sumMs, 0) };
}

/** The lowest bound that this fraction of the durations do not pass: Infinity if there is none, and 0 with no durations. */
export function quantileOf(histogram: Histogram, fraction: number): number {
  const wanted = countOf(histogram) * fraction;
  if (wanted === 0) return 0;
  let seen = 0;
  for (const [bucket, boundMs] of histogram.boundsMs.entries()) {
    seen += histogram.counts[bucket]!;
    if (seen >= wanted) return boundMs;
  }
  return Number.POSITIVE_INFINITY;
}
