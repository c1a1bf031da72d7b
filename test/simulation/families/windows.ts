import type { Aggregate } from "../../../src/operators/index.js";
import {
  calendar,
  count,
  counted,
  first,
  last,
  session,
  sliding,
  sum,
  top,
  tumbling,
} from "../../../src/operators/index.js";
import type { Window, WindowRule } from "../../../src/operators/windows/window.js";
import * as model from "../../model/batch-model.js";
import type { Event } from "../../model/workload.js";
import { AROUND_EPOCH, type Family, type PipelineKind, type Row } from "../pipeline-kind.js";

/** A kind of window, and the batch model's answer for it. */
interface Shape {
  readonly window: Window;
  answer(records: model.DueRecord[], latenessMs: number, summary: model.Summary): model.Answer;
}

const ZONES = ["America/Havana", "Asia/Kathmandu", "Pacific/Kiritimati", "UTC"];
const zoneOf = (key: string): string => ZONES[(key.charCodeAt(0) + Number(key.at(-1))) % ZONES.length]!;
const AROUND_CLOCK_CHANGE = { startMs: Date.parse("2025-10-31"), tickMs: 3_600_000 };

const ids: Aggregate<Event, number[], number[]> = {
  create: () => [],
  add: (held, event) => [...held, event.id],
  merge: (held, others) => [...held, ...others],
  result: (held) => ascending(held),
};
const columns = {
  ids,
  open: first((event: Event) => event.cents),
  close: last((event: Event) => event.cents),
  best: top(2, (event: Event) => event.cents % 3),
};

const summary: model.Summary = (records) => {
  const byTime = [...records].sort((a, b) => a.timestamp - b.timestamp || a.value.cents - b.value.cents);
  const byScore = [...records].sort(
    (a, b) => (b.value.cents % 3) - (a.value.cents % 3) || a.timestamp - b.timestamp || a.value.id - b.value.id,
  );
  return {
    ids: ascending(records.map(({ value }) => value.id)),
    open: byTime[0]!.value.cents,
    close: byTime.at(-1)!.value.cents,
    best: byScore.slice(0, 2).map(({ value }) => value),
  };
};

function ascending(numbers: number[]): number[] {
  return [...numbers].sort((a, b) => a - b);
}

function ruled(window: Window, rule: model.WindowRule): Shape {
  return { window, answer: (records, latenessMs, columnsOf) => model.windows(records, rule, latenessMs, columnsOf) };
}

function countedShape(size: number, maxLength?: number): Shape {
  return {
    window: counted(size, { maxLength }),
    answer(records, latenessMs, columnsOf) {
      const late = records.filter(({ timestamp, due }) => due > timestamp + latenessMs);
      const inTime = records.filter((record) => !late.includes(record));
      const byOrigin = inTime.sort((a, b) => a.partition.localeCompare(b.partition) || a.value.id - b.value.id);
      const takes = (held: model.DueRecord[], timestamp: number): boolean =>
        held.length < size && timestamp < held[0]!.timestamp + (maxLength ?? Infinity);
      const final = model.cutInOrder(byOrigin, { takes, endOf: (held) => held.at(-1)!.timestamp + 1 }, columnsOf);
      return { results: final, final, late: late.map(({ value }) => value) };
    },
  };
}

/** Where no record is behind, the answer is that of sorting the input and cutting it. */
function limitedSessions(gapMs: number, maxLengthMs: number): Shape {
  const endOf = (held: model.DueRecord[]): number =>
    Math.min(held.at(-1)!.timestamp + gapMs, held[0]!.timestamp + maxLengthMs);
  return {
    window: session(gapMs, { maxLength: maxLengthMs }),
    answer(records, latenessMs, columnsOf) {
      const answer = model.windows(records, { gapMs, maxLengthMs }, latenessMs, columnsOf);
      if (records.some(({ timestamp, due }) => due > timestamp)) return answer;
      return {
        ...answer,
        final: model.cutInOrder(records, { takes: (held, time) => time < endOf(held), endOf }, columnsOf),
      };
    },
  };
}

const TUMBLING = ruled(tumbling(10), model.epochWindows(10));
const SLIDING = ruled(sliding(17, 7), model.epochWindows(17, 7));
const OVERLAPPING = ruled(sliding(35, 2), model.epochWindows(35, 2));
const SESSION = ruled(session(6), { gapMs: 6 });
const LIMITED = limitedSessions(6, 11);
const ZONED = ruled(calendar("1d", { timeZone: zoneOf }), {
  windowsOf(timestamp, key = "") {
    const days = model.calendarWindows("days", 1, zoneOf(key));
    return "windowsOf" in days ? days.windowsOf(timestamp, key) : [];
  },
});
const NESTABLE = [TUMBLING, SLIDING, SESSION, LIMITED, countedShape(3, 9)];

/** One key has enough panes for runs of them to be kept. */
const underOneKey = (event: Event): Event => ({ ...event, key: "all" });

function plain(shapes: Shape[], shape = AROUND_EPOCH, change = (event: Event) => event): PipelineKind {
  return {
    shape,
    build(events, records, random) {
      const { window, answer } = random.pick(shapes);
      const allowedLateness = random.pick([0, 4, 30]) * shape.tickMs;
      const input = events.map(change).keyBy((event) => event.key);
      const results = input.window(window, { allowedLateness }).aggregate("windows", columns);
      const changed = records.map((record) => ({ ...record, value: change(record.value) }));
      return {
        outputs: { results, final: results.final, late: results.late },
        expected: () => ({ ...answer(changed, allowedLateness, summary) }),
      };
    },
  };
}

/** What a reader has that applies each result in turn. Or else, the first that does not follow from those before. */
function applyInTurn(results: Row[]): Row[] {
  const table = new Map<string, Row>();
  const replaced: Row[] = [];
  for (const { revision = 0, retract, ...row } of results) {
    const bounds = `${row.key} ${row.start} ${row.end}`;
    const { revision: heldRevision, ...held } = table.get(bounds) ?? {};
    const follows = retract
      ? JSON.stringify(held) === JSON.stringify(row)
      : revision === 0 ||
        (revision === Number(heldRevision) + 1 && (held.timing === "early") === (row.timing !== "late"));
    if (!follows) return [{ outOfTurn: row, after: held }];
    // A record that is behind may start a session with the very bounds of one that has closed.
    if (!retract && revision === 0 && heldRevision !== undefined) replaced.push(held);
    if (retract) table.delete(bounds);
    else table.set(bounds, { ...row, revision });
  }
  return [...replaced, ...table.values()].map(({ revision: _revision, timing: _timing, ...row }) => row);
}

/** Early results depend on timing. The others do not, and all of them together must add up to the final ones. */
function triggered(shapes: Shape[], shape = AROUND_EPOCH, change = (event: Event) => event): PipelineKind {
  return {
    shape,
    build(events, records, random) {
      const { window, answer } = random.pick(shapes);
      const allowedLateness = random.pick([0, 4, 30]) * shape.tickMs;
      const early = random.pick([{ every: 0 }, { every: 10 }, { count: 1 }, { count: 3 }]);
      const panes = random.pick(["accumulating", "discarding"] as const);
      const input = events.map(change).keyBy((event) => event.key);
      const results = input.window(window, { allowedLateness, early, panes }).aggregate("windows", columns);
      const changed = records.map((record) => ({ ...record, value: change(record.value) }));
      const { final, late } = answer(changed, allowedLateness, summary);

      const discards = panes === "discarding";
      const marked = answer(changed, allowedLateness, (held, timing) => ({ ...summary(held), timing }))
        .results as Row[];
      const firmOf = ({ key, start, end, timing, ids }: Row) => [key, start, end, timing, discards ? [] : ids];
      const isFirm = (row: Row): boolean => row.timing !== "early" && !row.retract;
      // A session's bounds grow from pane to pane.
      const membersOf = ({ start, ids }: Row) =>
        (ids as number[]).map((id) => [id, (window as WindowRule).kind === "session" || start]);
      return {
        outputs: {
          results,
          final: results.final,
          late: results.late,
          firm: results.filter(isFirm).map(firmOf),
          whole: discards ? results.final.flatMap(membersOf) : results.final,
        },
        expected: (written) => ({
          final,
          late,
          firm: marked.filter(isFirm).map(firmOf),
          whole: discards ? written.results!.flatMap(membersOf) : applyInTurn(written.results!),
        }),
      };
    },
  };
}

const sizeOf: model.Summary = (held) => ({ n: held.length });

export const WINDOWS: Family = {
  "first, last and top": plain([TUMBLING, SLIDING, SESSION]),
  "much overlap": plain([OVERLAPPING], AROUND_EPOCH, underOneKey),
  "sessions with a longest length": plain([LIMITED, limitedSessions(6, 6)]),
  counted: plain([countedShape(1), countedShape(3), countedShape(4, 12)]),
  "zones by key": plain([ZONED], AROUND_CLOCK_CHANGE),

  "early fixed windows": triggered([TUMBLING, SLIDING]),
  "early, with much overlap": triggered([OVERLAPPING], AROUND_EPOCH, underOneKey),
  "early sessions": triggered([SESSION, LIMITED]),
  "early, in zones by key": triggered([ZONED], AROUND_CLOCK_CHANGE),

  "top across keys": {
    shape: AROUND_EPOCH,
    build(events, records, random) {
      const { window, answer } = random.pick(NESTABLE);
      const allowedLateness = random.pick([0, 25]);
      const perKey = events.window(window, { allowedLateness }).aggregate("per-key", { n: count() });
      const hottest = perKey.acrossKeys("hottest", { keys: top(1, (row) => row.n, { ties: true }) });
      const byLetter = perKey.acrossKeys("by-letter", { n: sum((row) => row.n) }, { by: (row) => row.key[0]! });

      const rows = answer(records, allowedLateness, sizeOf).final as {
        key: string;
        start: Date;
        end: Date;
        n: number;
      }[];
      const groups = (groupOf: (key: string) => string) => {
        const nameOf = ({ key, start, end }: (typeof rows)[0]): string => `${groupOf(key)} ${+start} ${+end}`;
        return [...new Set(rows.map(nameOf))].map((name) => rows.filter((row) => nameOf(row) === name));
      };
      return {
        outputs: { hottest, byLetter, late: hottest.late },
        expected: () => ({
          hottest: groups(() => "").map((group) => ({
            start: group[0]!.start,
            end: group[0]!.end,
            keys: group.filter(({ n }) => group.every((row) => row.n <= n)).sort((a, b) => (a.key < b.key ? -1 : 1)),
          })),
          byLetter: groups((key) => key[0]!).map((group) => ({
            ...group[0]!,
            key: group[0]!.key[0],
            n: group.reduce((total, { n }) => total + n, 0),
          })),
          late: [],
        }),
      };
    },
  },

  "any window over any other": {
    shape: AROUND_EPOCH,
    build(events, records, random) {
      const [inner, outer] = [random.pick(NESTABLE), random.pick([...NESTABLE, countedShape(2), ZONED])];
      const allowedLateness = random.pick([0, 25]);
      const early =
        (inner.window as WindowRule).kind === "counted" ? undefined : random.pick([undefined, { count: 2 }]);
      const short = events.window(inner.window, { allowedLateness, early }).aggregate("short", { n: count() });
      const long = short.final
        .keyBy(() => "all0")
        .window(outer.window)
        .aggregate("long", { n: count() });
      const results = (inner.answer(records, allowedLateness, sizeOf).final as { end: Date }[])
        .map(({ end }) => +end - 1)
        .sort((a, b) => a - b)
        .map((timestamp, id) => ({ value: { id, key: "all0", cents: 0 }, timestamp, due: timestamp, partition: "" }));
      return {
        outputs: { long, late: long.late },
        expected: () => ({ long: outer.answer(results, 0, sizeOf).final, late: [] }),
      };
    },
  },
};
