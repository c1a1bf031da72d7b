// The right answers, worked out the plain way: sort the input by due time, and keep every window's records.
// It shares no code with the product, and has no panes, timers or waiting.
import { Temporal } from "temporal-polyfill";
import type { Arrival, Event, Workload } from "./workload.js";

export interface DueRecord extends Arrival {
  readonly due: number;
}

export type Bounds = readonly [start: number, end: number];
export type WindowRule = { gapMs: number } | { windowsOf(timestamp: number): Bounds[] };

export interface Answer {
  readonly results: object[];
  readonly final: object[];
  readonly late: Event[];
}

interface OpenWindow {
  key: string;
  start: number;
  end: number;
  events: Event[];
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

export function columnsOf(events: Event[]) {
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

export function windows(records: DueRecord[], rule: WindowRule, latenessMs: number): Answer {
  const answer: Answer = { results: [], final: [], late: [] };
  let open: OpenWindow[] = [];
  const rowOf = ({ key, start, end, events }: OpenWindow) => ({
    key,
    start: new Date(start),
    end: new Date(end),
    ...columnsOf(events),
  });
  const print = (window: OpenWindow) => {
    answer.results.push({ ...rowOf(window), ...(window.printed > 0 && { revision: window.printed }) });
    window.printed++;
  };
  const advanceTo = (time: number) => {
    for (const window of open) {
      if (window.end <= time && window.printed === 0) print(window);
      if (window.end + latenessMs <= time) answer.final.push(rowOf(window));
    }
    open = open.filter((window) => window.end + latenessMs > time);
  };
  const windowAt = (key: string, [start, end]: Bounds) => {
    const found = open.find((window) => window.key === key && window.start === start && window.end === end);
    if (!found) open.push({ key, start, end, events: [], printed: 0 });
    return found ?? open.at(-1)!;
  };

  for (const { value, timestamp, due } of records) {
    advanceTo(due);
    const isOwn = (window: OpenWindow) => window.key === value.key;
    const touched =
      "gapMs" in rule ? open.filter((w) => isOwn(w) && w.start < timestamp + rule.gapMs && timestamp < w.end) : [];
    const all = "gapMs" in rule ? [hull([timestamp, timestamp + rule.gapMs], touched)] : rule.windowsOf(timestamp);
    const live = all.filter(([, end]) => end + latenessMs > due);
    if (live.length === 0) answer.late.push(value);
    for (const window of live.map((bounds) => windowAt(value.key, bounds))) {
      for (const old of touched.filter((other) => other !== window)) {
        if (old.printed > 0) answer.results.push({ ...rowOf(old), retract: true });
        window.events.push(...old.events);
        open = open.filter((other) => other !== old);
      }
      window.events.push(value);
      if (window.end <= due) print(window);
    }
  }
  advanceTo(Number.POSITIVE_INFINITY);
  return answer;
}

function hull([start, end]: Bounds, others: OpenWindow[]): Bounds {
  return [Math.min(start, ...others.map((other) => other.start)), Math.max(end, ...others.map((other) => other.end))];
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
