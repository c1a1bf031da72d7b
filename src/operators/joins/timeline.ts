import type { MapState } from "../../model/keyed-state.js";
import { STEP_RECORDS } from "./step.js";

/**
 * One side's records, by their places. A place is text that sorts by timestamp, and then by arrival, so any number of
 * records may share a timestamp and each is still an entry of its own:
 *
 *     8 digits of the timestamp | 7 digits of the record's serial number within its key      (base 128)
 */
export type Timeline<T> = MapState<string, T>;

const HALF = 2 ** 28;
/** Makes the upper half of every timestamp, give or take a reach, positive. */
const UPPER_BIAS = 2 ** 27;

/** Sorts before the places of `timestamp`, and after all earlier ones. */
export function placeBefore(timestamp: number): string {
  if (timestamp === Number.POSITIVE_INFINITY) return "\x80";
  return timestamp === Number.NEGATIVE_INFINITY ? "" : placeOf(timestamp, 0);
}

export function placeOf(timestamp: number, serial: number): string {
  const whole = Math.floor(timestamp / HALF);
  const upper = whole + UPPER_BIAS;
  const lower = timestamp - whole * HALF;
  const high = Math.floor(serial / HALF);
  // biome-ignore format: a row for each number
  return String.fromCharCode(
    upper >> 21, (upper >> 14) & 127, (upper >> 7) & 127, upper & 127,
    lower >> 21, (lower >> 14) & 127, (lower >> 7) & 127, lower & 127,
    high >> 14, (high >> 7) & 127, high & 127,
    (serial >> 21) & 127, (serial >> 14) & 127, (serial >> 7) & 127, serial & 127,
  );
}

export function timestampAt(place: string): number {
  return (halfAt(place, 0) - UPPER_BIAS) * HALF + halfAt(place, 4);
}

function halfAt(place: string, start: number): number {
  let half = 0;
  for (let index = start; index < start + 4; index++) half = (half << 7) | place.charCodeAt(index);
  return half;
}

/** Infinity when there is none. */
export function earliestIn(timeline: Timeline<unknown>): number {
  const first = timeline.first();
  return first ? timestampAt(first[0]) : Number.POSITIVE_INFINITY;
}

/** Removes one step's worth of the records that are older than `timestamp`, oldest first, and shows each to `visit`. */
export function dropBefore<T>(
  timeline: Timeline<T>,
  timestamp: number,
  visit?: (value: T, timestamp: number) => void,
): void {
  for (let dropped = 0; dropped < STEP_RECORDS; dropped++) {
    const first = timeline.first();
    if (first === undefined || timestampAt(first[0]) >= timestamp) return;
    visit?.(first[1], timestampAt(first[0]));
    timeline.delete(first[0]);
  }
}
