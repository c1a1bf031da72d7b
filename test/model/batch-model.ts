// The right answers, worked out the plain way: sort the input by due time, and keep every window's records.
// It shares no code with the product, and has no panes, timers or waiting.
import { Temporal } from "temporal-polyfill";
import type { Arrival, Event, Workload } from "./workload.js";

export interface DueRecord extends Arrival {
  readonly due: number;
}

export type Bounds = readonly [start: number, end: number];
export type WindowRule = SessionRule | { windowsOf(timestamp: number, key?: string): Bounds[] };

interface SessionRule {
  readonly gapMs: number;
  readonly maxLengthMs?: number;
}

/** A window's columns, from its records in the order in which they were due. `timing` is absent for a final value. */
export type Summary = (records: DueRecord[], timing?: "on-time" | "late") => object;

const USUAL_COLUMNS: Summary = (records) => columnsOf(records.map(({ value }) => value));

export interface Answer {
  readonly results: object[];
  readonly final: object[];
  readonly late: Event[];
}

interface OpenWindow {
  key: string;
  start: number;
  end: number;
  records: DueRecord[];
  printed: number;
}

/** In the order (due, partition, position). */
export function inDueOrder({ partitions, maxDelayMs, arrivals }: Workload): DueRecord[] {
  const records = partitions.flatMap((partition) => {
    let highest = Number.NEGATIVE_INFINITY;
    const own = arrivals.filter((arrival) => arrival.partition === partition);
    return own.map((arrival) => {
      highest = Math.max(highest, arrival.timestamp);
      return { ...arrival, due: Math.max(arrival.timestamp, highest - (maxDelayMs ?? Number.POSITIVE_INFINITY)) };
    });
  });
  return records.sort((a, b) => a.due - b.due);
}

export function firstOfEachId(records: DueRecord[]): DueRecord[] {
  return records.filter((record) => records.find(({ value }) => value.id === record.value.id) === record);
}

function columnsOf(events: Event[]) {
  const cents = events.map((event) => event.cents);
  return {
    count: events.length,
    total: cents.reduce((a, b) => a + b, 0) / 100,
    least: Math.min(...cents),
    ids: new Set(events.map((event) => event.id)).size,
  };
}

export function totals(records: DueRecord[]): object[] {
  const events = records.map((record) => record.value);
  const keys = new Set(events.map((event) => event.key));
  return [...keys].map((key) => ({ key, ...columnsOf(events.filter((event) => event.key === key)) }));
}

export function windows(records: DueRecord[], rule: WindowRule, latenessMs: number, summary = USUAL_COLUMNS): Answer {
  const answer: Answer = { results: [], final: [], late: [] };
  let open: OpenWindow[] = [];
  const rowOf = ({ key, start, end, records }: OpenWindow, timing?: "on-time" | "late") => ({
    key,
    start: new Date(start),
    end: new Date(end),
    ...summary(records, timing),
  });
  const print = (window: OpenWindow, timing: "on-time" | "late") => {
    answer.results.push({ ...rowOf(window, timing), ...(window.printed > 0 && { revision: window.printed }) });
    window.printed++;
  };
  const advanceTo = (time: number) => {
    for (const window of open) {
      if (window.end <= time && window.printed === 0) print(window, "on-time");
      if (window.end + latenessMs <= time) answer.final.push(rowOf(window));
    }
    open = open.filter((window) => window.end + latenessMs > time);
  };
  const windowAt = (key: string, [start, end]: Bounds) => {
    const found = open.find((window) => window.key === key && window.start === start && window.end === end);
    if (!found) open.push({ key, start, end, records: [], printed: 0 });
    return found ?? open.at(-1)!;
  };

  for (const record of records) {
    const { value, timestamp, due } = record;
    advanceTo(due);
    const isOwn = (window: OpenWindow) => window.key === value.key;
    const all =
      "gapMs" in rule ? [sessionOf(timestamp, rule, open.filter(isOwn))] : rule.windowsOf(timestamp, value.key);
    const touched = "gapMs" in rule ? open.filter((w) => isOwn(w) && w.start < all[0]![1] && all[0]![0] < w.end) : [];
    const live = all.filter(([, end]) => end + latenessMs > due);
    if (live.length === 0) answer.late.push(value);
    for (const window of live.map((bounds) => windowAt(value.key, bounds))) {
      for (const old of touched.filter((other) => other !== window)) {
        if (old.printed > 0) answer.results.push({ ...rowOf(old), retract: true });
        window.records.push(...old.records);
        open = open.filter((other) => other !== old);
      }
      window.records.push(record);
      if (window.end <= due) print(window, "late");
    }
  }
  advanceTo(Number.POSITIVE_INFINITY);
  return answer;
}

/** The hull of the record's own gap and the sessions that it overlaps, less what would make that too long. */
function sessionOf(timestamp: number, { gapMs, maxLengthMs = Infinity }: SessionRule, open: OpenWindow[]): Bounds {
  const overlapped = open.filter(({ start, end }) => start < timestamp + gapMs && timestamp < end);
  const start = Math.min(timestamp, ...overlapped.map((other) => other.start));
  const end = Math.max(timestamp + gapMs, ...overlapped.map((other) => other.end));
  const leftOut = overlapped.filter((other) => other.end > start + maxLengthMs);
  return [start, Math.min(end, start + maxLengthMs, ...leftOut.map((other) => other.start))];
}

/** Sorts each key's records by time, and starts a window at each one that the window before does not take. */
export function cutInOrder(
  records: DueRecord[],
  rule: { takes(held: DueRecord[], timestamp: number): boolean; endOf(held: DueRecord[]): number },
  summary = USUAL_COLUMNS,
): object[] {
  const groups: DueRecord[][] = [];
  const latest = new Map<string, DueRecord[]>();
  const sorted = [...records].sort((a, b) => a.timestamp - b.timestamp);
  for (const record of sorted) {
    const held = latest.get(record.value.key);
    if (held && rule.takes(held, record.timestamp)) held.push(record);
    else latest.set(record.value.key, groups[groups.push([record]) - 1]!);
  }
  return groups.map((held) => ({
    key: held[0]!.value.key,
    start: new Date(held[0]!.timestamp),
    end: new Date(rule.endOf(held)),
    ...summary(held),
  }));
}

export function epochWindows(sizeMs: number, slideMs = sizeMs): WindowRule {
  return {
    windowsOf(timestamp) {
      const found: Bounds[] = [];
      for (let start = Math.floor(timestamp / slideMs) * slideMs; start + sizeMs > timestamp; start -= slideMs) {
        found.push([start, start + sizeMs]);
      }
      return found;
    },
  };
}

/** Windows `length` units long, one starting on each day, Monday or first of the month. */
export function calendarWindows(unit: "days" | "weeks" | "months", length: number, zone: string): WindowRule {
  const midnight = (date: Temporal.PlainDate) => date.toZonedDateTime(zone).epochMilliseconds;
  return {
    windowsOf(timestamp) {
      const date = Temporal.Instant.fromEpochMilliseconds(timestamp).toZonedDateTimeISO(zone).toPlainDate();
      const latest = date.subtract({ days: { days: 0, weeks: date.dayOfWeek - 1, months: date.day - 1 }[unit] });
      return Array.from({ length }, (_, back) => {
        const start = latest.subtract({ [unit]: back });
        return [midnight(start), midnight(start.add({ [unit]: length }))];
      });
    },
  };
}
