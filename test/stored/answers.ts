import { EVENTS, RATES, SECOND } from "./jobs.js";

// What the stored jobs must come to, worked out from their input with nothing of Millrace's.

const MINUTE = 60 * SECOND;
const iso = (ms) => new Date(ms).toISOString();
export const sumOf = (numbers) => numbers.reduce((sum, number) => sum + number, 0);
export const centsOf = (events) => events.map(({ cents }) => cents);

/** Each user's events, in the order of time. */
export function byUser(events = EVENTS) {
  const sorted = events.toSorted((a, b) => a.ts - b.ts);
  const users = [...new Set(sorted.map(({ user }) => user))];
  return users.map((key) => ({ key, events: sorted.filter(({ user }) => user === key) }));
}

const isRepeat = (event, n, events) => events.findIndex(({ id }) => id === event.id) < n;

function slidingWindows(events, sizeMs, slideMs) {
  const windows = [];
  for (let start = Math.floor(events[0].ts / slideMs) * slideMs - sizeMs; start <= events.at(-1).ts; start += slideMs) {
    windows.push({ start, end: start + sizeMs, events: events.filter(({ ts }) => ts >= start && ts < start + sizeMs) });
  }
  return windows.filter((window) => window.events.length > 0);
}

/** A window starts wherever `starts` says, and ends some time after its last event. */
function runs(events, starts, tailMs) {
  const groups = [];
  for (const [n, event] of events.entries()) {
    if (n === 0 || starts(n)) groups.push([]);
    groups.at(-1).push(event);
  }
  return groups.map((own) => ({ start: own[0].ts, end: own.at(-1).ts + tailMs, events: own }));
}

function resultOf(key, { start, end, events }, near) {
  const cents = centsOf(events);
  const sorted = cents.toSorted((a, b) => a - b);
  return {
    ...{ key, start: iso(start), end: iso(end), count: cents.length, sum: sumOf(cents), exact: sumOf(cents) / 100 },
    ...{ min: sorted[0], max: sorted.at(-1), mean: sumOf(cents) / cents.length },
    distinct: new Set(cents.map((each) => each % 10)).size,
    median: near(sorted[Math.ceil(cents.length / 2) - 1]),
    ...{ first: cents[0], last: cents.at(-1), top: sorted.slice(-2).reverse() },
  };
}

/** The results of `operatorsJob` by stage, in no order. `near` stands for a quantile, which is approximate. */
export function operatorsAnswer(near) {
  const windowed = (cut) =>
    byUser().flatMap(({ key, events }) => cut(events).map((window) => resultOf(key, window, near)));
  const pairs = (lefts, rights, matches) =>
    lefts.flatMap((left) =>
      rights
        .filter((right) => right.user === left.user && matches(left.ts, right.ts))
        .map((right) => [left.ts, right.ts]),
    );
  const rateAt = (user, time) => RATES.findLast((rate) => rate.user === user && rate.ts <= time);
  return {
    fixed: windowed((events) => slidingWindows(events, 2 * MINUTE, 2 * MINUTE)),
    sliding: windowed((events) => slidingWindows(events, 4 * MINUTE, MINUTE)),
    sessions: windowed((events) => runs(events, (n) => events[n].ts - events[n - 1].ts >= 30 * SECOND, 30 * SECOND)),
    counted: windowed((events) => runs(events, (n) => n % 50 === 0, 1)),
    repeats: byUser().flatMap(({ events }) => events.filter(isRepeat).map(({ ts }) => ts)),
    near: pairs(RATES, EVENTS, (left, right) => Math.abs(left - right) <= 10 * SECOND),
    together: pairs(
      RATES,
      RATES,
      (left, right) => Math.floor(left / (2 * MINUTE)) === Math.floor(right / (2 * MINUTE)),
    ),
    priced: EVENTS.filter(({ user, ts }) => rateAt(user, ts)).map(({ user, ts }) => [ts, rateAt(user, ts).ts]),
    ledger: byUser().flatMap(({ key, events }) => [
      { key, tag: "wall" },
      {
        ...{ key, tag: "over", time: events.at(-1).ts + 1000 * SECOND, isIntact: true },
        byTime: events.map(({ ts, cents }) => [ts, cents]),
        rates: events.map(({ ts }) => rateAt("ada", ts)?.rate ?? 0),
      },
    ]),
  };
}

/** The lines of the aggregate command's CSV. */
export function aggregateAnswer(): string[] {
  const lines = byUser().flatMap(({ key, events: all }) =>
    slidingWindows(
      all.filter((...event) => !isRepeat(...event)),
      2 * MINUTE,
      2 * MINUTE,
    ).map(({ start, end, events }) =>
      [
        key,
        iso(start),
        iso(end),
        events.length,
        sumOf(centsOf(events)),
        Math.max(...centsOf(events)),
        events.length,
      ].join(),
    ),
  );
  return ["key,start,end,count,sum_cents,max_cents,distinct_id", ...lines];
}
