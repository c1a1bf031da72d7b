/** The range of a `Date`, and so of timestamps and timers. */
export const MAX_TIME = 8.64e15;

export function isTime(time: unknown): time is number {
  return Number.isInteger(time) && Math.abs(time as number) <= MAX_TIME;
}

/**
 * One event, as a computation receives it.
 *
 * @example
 * processRecord(ctx, record) { if (!record.behind) ctx.state.set(record.value); }
 */
export interface KeyedRecord<T> {
  readonly key: string;
  readonly value: T;
  /** Event time, in whole milliseconds since the epoch. */
  readonly timestamp: number;
  /**
   * When the record counts as having arrived: its timestamp, or its partition's watermark if that had already
   * passed it. It depends on the data alone, so a decision made on it is the same in every run.
   */
  readonly due: number;
  /** True when the record is older than `ctx.watermark`. */
  readonly behind: boolean;
}

/** `"event"` time follows the watermark, `"wall"` time the machine's clock. */
export type TimeDomain = "event" | "wall";

/** A timer that has come due, as it was given to `ctx.setTimer`. */
export interface Timer {
  readonly tag: string;
  readonly time: number;
  readonly domain: TimeDomain;
}

/** Names a record, and orders those that are due at one time: its source record or timer, and which descendant it is. */
export interface RecordOrigin {
  partition: string;
  position: number;
  branch: string;
}
