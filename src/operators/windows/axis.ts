import { type TimeZone, transitionBetween } from "../../model/time-zone.js";

/**
 * A scale on which windows are evenly spaced: elapsed time, a local clock, or months. Positions are whole numbers,
 * neither direction ever goes back, and `instantAt(position) <= instant` exactly when `position <= positionAt(instant)`.
 */
export interface Axis {
  positionAt(instant: number): number;
  /** The first instant at which the position is reached or passed. */
  instantAt(position: number): number;
}

const DAY_MS = 86_400_000;

export const ELAPSED: Axis = { positionAt: (instant) => instant, instantAt: (position) => position };

/** A zone's clock, which waits out a repeated hour rather than go back. */
export function localClock(zone: TimeZone): Axis {
  return offsetClock((instant) => zone.offsetMsAt(instant));
}

/** Elapsed time, shifted just enough that multiples of `stepMs` fall where they do on the zone's clock. */
export function alignedClock(zone: TimeZone, stepMs: number): Axis {
  return offsetClock((instant) => ((zone.offsetMsAt(instant) % stepMs) + stepMs) % stepMs);
}

/** The offset changes at most once in two days, and by at most a day. */
function offsetClock(offsetMsAt: (instant: number) => number): Axis {
  return {
    positionAt(instant) {
      const offsetMs = offsetMsAt(instant);
      const earlierMs = offsetMsAt(instant - DAY_MS);
      const repeatMs = earlierMs - offsetMs;
      if (repeatMs <= 0 || offsetMsAt(instant - repeatMs) === offsetMs) return instant + offsetMs;
      return transitionBetween(offsetMsAt, instant - repeatMs, instant) - 1 + earlierMs;
    },
    instantAt(position) {
      const beforeMs = offsetMsAt(position - DAY_MS);
      if (offsetMsAt(position - beforeMs) === beforeMs) return position - beforeMs;
      const afterMs = offsetMsAt(position + DAY_MS);
      if (offsetMsAt(position - afterMs) === afterMs) return position - afterMs;
      return transitionBetween(offsetMsAt, position - afterMs, position - beforeMs);
    },
  };
}

/** `clock`, counted from the Monday before the epoch, which was a Thursday. */
export function fromMonday(clock: Axis): Axis {
  return {
    positionAt: (instant) => clock.positionAt(instant) + 3 * DAY_MS,
    instantAt: (position) => clock.instantAt(position - 3 * DAY_MS),
  };
}

/** The months of `clock`, counted from January 1970. Past the range of a `Date`, both directions give NaN. */
export function inMonths(clock: Axis): Axis {
  const date = new Date(0);
  return {
    positionAt(instant) {
      date.setTime(clock.positionAt(instant));
      return (date.getUTCFullYear() - 1970) * 12 + date.getUTCMonth();
    },
    instantAt(month) {
      const localMs = Date.UTC(1970, month);
      return Number.isNaN(localMs) ? localMs : clock.instantAt(localMs);
    },
  };
}

/** `before` up to the position `change`, and `after` from there on. */
export function spliced(before: Axis, change: number, after: Axis): Axis {
  const changedAt = before.instantAt(change);
  return {
    positionAt: (instant) =>
      instant < changedAt ? before.positionAt(instant) : Math.max(change, after.positionAt(instant)),
    instantAt: (position) =>
      position <= change ? before.instantAt(position) : Math.max(changedAt, after.instantAt(position)),
  };
}
