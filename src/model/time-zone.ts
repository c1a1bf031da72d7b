import { MillraceError } from "./errors.js";
import { MAX_TIME } from "./record.js";

/** A zone's rules. A local time is written as the epoch milliseconds at which a UTC clock reads the same. */
export interface TimeZone {
  /** The same for every spelling of one zone. */
  readonly name: string;
  /** Local time minus UTC. */
  offsetMsAt(instant: number): number;
  /** Ascending: none in a skipped hour, two in a repeated one. */
  instantsAt(localMs: number): number[];
  /** The earlier reading of a repeated time. A skipped time moves forward by the gap. */
  resolve(localMs: number): number;
}

const DAY_MS = 86_400_000;
const MAX_CACHED_DAYS = 100_000;
const OFFSET = /GMT(?:([+\-\u2212])(\d\d):(\d\d)(?::(\d\d))?)?$/;

const UTC: TimeZone = {
  name: "UTC",
  offsetMsAt: () => 0,
  instantsAt: (localMs) => [localMs],
  resolve: (localMs) => localMs,
};

const zones = new Map<string, TimeZone>([["utc", UTC]]);

/** Looks up an IANA name, in any case. `setting` names the option in the error. */
export function timeZone(name: string, setting: string): TimeZone {
  const spelling = String(name).toLowerCase();
  let zone = zones.get(spelling);
  if (!zone) {
    const format = offsetFormat(String(name), setting);
    zone = format.resolvedOptions().timeZone === "UTC" ? UTC : new IntlZone(format);
    zones.set(spelling, zone);
  }
  return zone;
}

function offsetFormat(name: string, setting: string): Intl.DateTimeFormat {
  try {
    return new Intl.DateTimeFormat("en-US", { timeZone: name, timeZoneName: "longOffset" });
  } catch (cause) {
    const advice = "use an IANA name like Europe/Berlin, America/New_York or UTC";
    throw new MillraceError("FIX_USAGE", `${setting}: ${JSON.stringify(name)} is not a time zone; ${advice}`, {
      cause,
    });
  }
}

/** The first instant in `(from, to]` whose offset is not that of `from`. The offset must change once in between. */
export function transitionBetween(offsetMsAt: (instant: number) => number, from: number, to: number): number {
  const offsetMs = offsetMsAt(from);
  let before = from;
  let after = to;
  while (after - before > 1) {
    const middle = before + Math.floor((after - before) / 2);
    if (offsetMsAt(middle) === offsetMs) before = middle;
    else after = middle;
  }
  return after;
}

/** The offsets of one UTC day. */
interface Day {
  readonly transition: number;
  readonly beforeMs: number;
  readonly afterMs: number;
}

/**
 * `Intl` takes microseconds to give one offset, so each UTC day is asked about once. This relies on no zone
 * changing its offset twice within two days.
 */
class IntlZone implements TimeZone {
  readonly name: string;
  private readonly days = new Map<number, Day>();

  constructor(private readonly format: Intl.DateTimeFormat) {
    this.name = format.resolvedOptions().timeZone;
  }

  offsetMsAt(instant: number): number {
    const index = Math.floor(instant / DAY_MS);
    const day = this.days.get(index) ?? this.learnDay(index);
    return instant < day.transition ? day.beforeMs : day.afterMs;
  }

  instantsAt(localMs: number): number[] {
    const beforeMs = this.offsetMsAt(localMs - DAY_MS);
    const afterMs = this.offsetMsAt(localMs + DAY_MS);
    if (beforeMs === afterMs) return [localMs - beforeMs];
    return [localMs - beforeMs, localMs - afterMs].filter((instant) => instant + this.offsetMsAt(instant) === localMs);
  }

  resolve(localMs: number): number {
    return this.instantsAt(localMs)[0] ?? localMs - this.offsetMsAt(localMs - DAY_MS);
  }

  private learnDay(index: number): Day {
    const start = index * DAY_MS;
    const end = start + DAY_MS;
    const beforeMs = this.askOffsetMs(start);
    const afterMs = this.askOffsetMs(end);
    const transition = beforeMs === afterMs ? end : transitionBetween((time) => this.askOffsetMs(time), start, end);
    const day = { transition, beforeMs, afterMs };
    if (this.days.size >= MAX_CACHED_DAYS) this.days.clear();
    this.days.set(index, day);
    return day;
  }

  private askOffsetMs(instant: number): number {
    const text = this.format.format(Math.max(-MAX_TIME, Math.min(instant, MAX_TIME)));
    const [, sign = "+", hours = "0", minutes = "0", seconds = "0"] = OFFSET.exec(text)!;
    const ms = (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)) * 1000;
    return sign === "+" ? ms : 0 - ms;
  }
}
