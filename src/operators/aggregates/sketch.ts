/**
 * A DDSketch as plain data. Bucket `i` counts the magnitudes in `(GAMMA^(i-1), GAMMA^i]`, so one value stands for
 * all of them within `RELATIVE_ERROR`. A sketch is a function of the set of values, whatever their order.
 */
export type Sketch = [count: number, least: number, greatest: number, negative: Buckets, positive: Buckets];

/** `index, count, index, count, ...` by ascending index. Empty buckets are left out. */
type Buckets = number[];

export const RELATIVE_ERROR = 0.005;
/** For each sign. It takes values spread over 17 powers of ten to fill them; then the smallest are joined. */
export const MAX_BUCKETS = 4096;

const GAMMA = (1 + RELATIVE_ERROR) / (1 - RELATIVE_ERROR);
const LOG_GAMMA = Math.log(GAMMA);

export function emptySketch(): Sketch {
  return [0, 0, 0, [], []];
}

export function sketchAdd(sketch: Sketch, value: number): void {
  widen(sketch, 1, value, value);
  if (value === 0) return;
  addToBucket(value < 0 ? sketch[3] : sketch[4], Math.ceil(Math.log(Math.abs(value)) / LOG_GAMMA), 1);
}

export function sketchMerge(sketch: Sketch, [count, least, greatest, negative, positive]: Sketch): void {
  if (count === 0) return;
  widen(sketch, count, least, greatest);
  for (let at = 0; at < negative.length; at += 2) addToBucket(sketch[3], negative[at]!, negative[at + 1]!);
  for (let at = 0; at < positive.length; at += 2) addToBucket(sketch[4], positive[at]!, positive[at + 1]!);
}

/** Estimates the value of nearest rank: the least one with a share `q` of all values at or below it. */
export function sketchQuantile(sketch: Sketch, q: number): number | null {
  const [count, least, greatest] = sketch;
  if (count === 0) return null;
  // In binary, 0.07 * 100 is a little over 7.
  const rank = Math.ceil(q * count * (1 - 2 * Number.EPSILON));
  if (rank <= 1) return least;
  if (rank >= count) return greatest;
  return Math.max(least, Math.min(estimate(sketch, rank), greatest));
}

function estimate([count, , , negative, positive]: Sketch, rank: number): number {
  const below = magnitudeFromTop(negative, rank);
  return below === undefined ? (magnitudeFromTop(positive, count - rank + 1) ?? 0) : -below;
}

/** The magnitude that is `rank`th from the largest, if there are as many. */
function magnitudeFromTop(buckets: Buckets, rank: number): number | undefined {
  let passed = 0;
  for (let at = buckets.length - 2; at >= 0; at -= 2) {
    passed += buckets[at + 1]!;
    if (passed >= rank) return Math.exp((buckets[at]! - 1) * LOG_GAMMA) * (1 + RELATIVE_ERROR);
  }
  return undefined;
}

function widen(sketch: Sketch, count: number, least: number, greatest: number): void {
  // Adding 0 turns -0 into 0.
  if (sketch[0] === 0 || least < sketch[1]) sketch[1] = least + 0;
  if (sketch[0] === 0 || greatest > sketch[2]) sketch[2] = greatest + 0;
  sketch[0] += count;
}

function addToBucket(buckets: Buckets, index: number, count: number): void {
  let low = 0;
  let high = buckets.length / 2;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (buckets[2 * middle]! < index) low = middle + 1;
    else high = middle;
  }
  if (buckets[2 * low] === index) {
    buckets[2 * low + 1]! += count;
    return;
  }
  buckets.splice(2 * low, 0, index | 0, count);
  if (buckets.length > 2 * MAX_BUCKETS) {
    buckets[3]! += buckets[1]!;
    buckets.splice(0, 2);
  }
}
