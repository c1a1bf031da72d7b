import { calendar, count, sliding, tumbling, type Window } from "../../../src/operators/index.js";
import { computation, type Joined, type KeyedStream, type Tagged, tagged } from "../../../src/pipeline/index.js";
import type { JoinOptions } from "../../../src/pipeline/join-stream.js";
import { calendarWindows, type DueRecord, epochWindows, type WindowRule } from "../../model/batch-model.js";
import type { Event } from "../../model/workload.js";
import * as model from "../join-model.js";
import { AROUND_EPOCH, type Family, type PipelineKind } from "../pipeline-kind.js";
import type { Random } from "../random.js";

const HAVANA = "America/Havana";
const HOURS = { startMs: Date.parse("2025-10-31"), tickMs: 3_600_000 };
const METHODS = { inner: "join", left: "leftJoin", full: "fullJoin" } as const;
const KINDS = ["inner", "left", "full"] as const;

const isLeft = (event: Event): boolean => event.cents % 2 === 0;
const isRight = (event: Event): boolean => !isLeft(event);
const isDeletion = (event: Event): boolean => event.id % 4 === 0;
const all = (): boolean => true;

/** The model's records of both sides. A record that is on both comes first as a left one. */
function sidesOf(records: DueRecord[], left = isLeft, right = isRight): model.SideRecord<Event>[] {
  return records.flatMap(({ value, timestamp, due }) => {
    const record = { key: value.key, value, timestamp, due };
    return [
      ...(left(value) ? [{ ...record, input: "left" as const }] : []),
      ...(right(value) ? [{ ...record, input: "right" as const }] : []),
    ];
  });
}

function join<L, R>(
  kind: model.Kind,
  left: KeyedStream<L>,
  right: KeyedStream<R>,
  options: JoinOptions,
  name = "join",
) {
  return left[METHODS[kind] as "fullJoin"](name, right, options);
}

function drawReach(random: Random, tickMs = 1): model.Reach {
  return { before: random.pick([0, 3, 12, 50]) * tickMs, after: random.pick([0, 3, 12, 50]) * tickMs };
}

const withTimestamp = computation<unknown, unknown>({
  processRecord: (ctx, { value, timestamp }) => ctx.produce([value, timestamp]),
});

/** Checks a join's results, their timestamps and its late records. */
function checked(results: KeyedStream<unknown> & { late: KeyedStream<unknown> }, answer: model.Answer<unknown>) {
  return {
    outputs: { results: results.process("stamped", withTimestamp), late: results.late },
    expected: () => ({ results: answer.results.map(({ value, timestamp }) => [value, timestamp]), late: answer.late }),
  };
}

function intervalJoin(shape = AROUND_EPOCH, left = isLeft, right = isRight): PipelineKind {
  return {
    shape,
    build(events, records, random) {
      const [kind, within] = [random.pick(KINDS), drawReach(random, shape.tickMs)];
      const results = join(kind, events.filter(left), events.filter(right), { within });
      return checked(results, model.intervalJoin(sidesOf(records, left, right), kind, within));
    },
  };
}

function windowJoin(window: Window, rule: WindowRule, shape = AROUND_EPOCH): PipelineKind {
  return {
    shape,
    build(events, records, random) {
      const kind = random.pick(KINDS);
      const results = join(kind, events.filter(isLeft), events.filter(isRight), { window });
      return checked(results, model.windowJoin(sidesOf(records), kind, rule));
    },
  };
}

function asOfJoin(shape = AROUND_EPOCH): PipelineKind {
  return {
    shape,
    build(events, records, random) {
      const kind = random.pick(["inner", "left"] as const);
      const [left, table] = [events.filter(isLeft), events.filter(isRight)];
      const options = { deleted: isDeletion };
      const results =
        kind === "left" ? left.leftAsOfJoin("join", table, options) : left.asOfJoin("join", table, options);
      return checked(results, model.asOfJoin(sidesOf(records), kind, isDeletion));
    },
  };
}

/** Only the records that are on time, so that nothing at all may be late further on. */
function onTime(events: KeyedStream<Event>, records: DueRecord[]): [KeyedStream<Event>, DueRecord[]] {
  const kept = records.filter(({ due, timestamp }) => due === timestamp);
  const ids = new Set(kept.map(({ value }) => value.id));
  return [events.filter(({ id }) => ids.has(id)), kept];
}

/** One of the three joins, in the pipeline and in the model. */
function anyJoin<L, R>(
  random: Random,
  name: string,
  [left, right]: [KeyedStream<L>, KeyedStream<R>],
  records: model.SideRecord<unknown>[],
): [KeyedStream<Joined<unknown, unknown>> & { late: KeyedStream<unknown> }, model.Answer<unknown>] {
  const [kind, within] = [random.pick(KINDS), drawReach(random)];
  const how = random.pick(["interval", "interval", "window", "as of"]);
  if (how === "interval") return [join(kind, left, right, { within }, name), model.intervalJoin(records, kind, within)];
  if (how === "as of") return [left.leftAsOfJoin(name, right), model.asOfJoin(records, "left", () => false)];
  const results = join(kind, left, right, { window: sliding(17, 7) }, name);
  return [results, model.windowJoin(records, kind, epochWindows(17, 7))];
}

/** How many of `results` each key has in each window, as a window's rows. */
function countsOf(results: readonly model.Stamped<unknown>[], sizeMs: number): model.Stamped<unknown>[] {
  const rows = new Map<string, model.Stamped<{ key: string; start: Date; end: Date; count: number }>>();
  for (const { key, timestamp } of results) {
    const start = Math.floor(timestamp / sizeMs) * sizeMs;
    const value = { key, start: new Date(start), end: new Date(start + sizeMs), count: 0 };
    const row = rows.get(`${start} ${key}`) ?? { key, timestamp: start + sizeMs - 1, value };
    rows.set(`${start} ${key}`, row);
    row.value.count++;
  }
  return [...rows.values()];
}

function asLeft(results: readonly model.Stamped<unknown>[]): model.SideRecord<unknown>[] {
  return results.map((result) => ({ ...result, due: result.timestamp, input: "left" }));
}

/** Lists a key's events in the order in which they are run. */
const chronicle = computation<Tagged<{ even: Event; odd: number }>, string, string>({
  ordered: true,
  processRecord(ctx, { value: { input, value } }) {
    ctx.state.set(`${ctx.state.get() ?? ""} ${input}:${input === "even" ? value.id : value}`);
    ctx.produce(ctx.state.get()!);
  },
});

export const JOINS: Family = {
  interval: intervalJoin(),
  "interval in hours": intervalJoin(HOURS),
  "self-join": intervalJoin(AROUND_EPOCH, all, all),
  tumbling: windowJoin(tumbling(10), epochWindows(10)),
  sliding: windowJoin(sliding(17, 7), epochWindows(17, 7)),
  calendar: windowJoin(calendar("1d", { timeZone: HAVANA }), calendarWindows("days", 1, HAVANA), HOURS),
  "as of": asOfJoin(),
  "as of, over days": asOfJoin(HOURS),

  forever: {
    shape: AROUND_EPOCH,
    build(events, records, random) {
      const before = random.pick([0, 12, "forever"] as const);
      const results = events
        .filter(isLeft)
        .join("join", events.filter(isRight), { within: { before, after: "forever" } });
      const reach = { before: before === "forever" ? Infinity : before, after: Infinity };
      return checked(results, model.intervalJoin(sidesOf(records), "inner", reach));
    },
  },

  "window after a join": {
    shape: AROUND_EPOCH,
    build(allEvents, allRecords, random) {
      const [events, records] = onTime(allEvents, allRecords);
      const [pairs, answer] = anyJoin(
        random,
        "join",
        [events.filter(isLeft), events.filter(isRight)],
        sidesOf(records),
      );
      const counts = pairs.window(tumbling(10)).aggregate("counts", { count: count() });
      return {
        outputs: {
          counts: counts.map(({ key, start, end, count }) => ({ key, start, end, count })),
          late: counts.late,
        },
        expected: () => ({ counts: countsOf(answer.results, 10).map(({ value }) => value), late: [] }),
      };
    },
  },

  "join after a join": {
    shape: AROUND_EPOCH,
    build(allEvents, allRecords, random) {
      const [events, records] = onTime(allEvents, allRecords);
      const [pairs, first] = anyJoin(
        random,
        "first",
        [events.filter(isLeft), events.filter(isRight)],
        sidesOf(records),
      );
      const sides = [...asLeft(first.results), ...sidesOf(records, () => false, isDeletion)];
      return checked(...anyJoin(random, "second", [pairs, events.filter(isDeletion)], sides));
    },
  },

  "join after a window": {
    shape: AROUND_EPOCH,
    build(allEvents, allRecords, random) {
      const [events, records] = onTime(allEvents, allRecords);
      const windows = events.window(tumbling(5), { allowedLateness: random.pick([0, 25]) });
      const { final } = windows.aggregate("counts", { count: count() });
      const rows = final.map(({ key, start, end, count }) => ({ key, start, end, count }));
      const sides = [
        ...asLeft(
          countsOf(
            sidesOf(records, all, () => false),
            5,
          ),
        ),
        ...sidesOf(records, () => false),
      ];
      return checked(...anyJoin(random, "join", [rows, events.filter(isRight)], sides));
    },
  },

  tagged: {
    shape: AROUND_EPOCH,
    build(events, records) {
      const inputs = { even: events.filter(isLeft), odd: events.filter(isRight).map(({ id }) => id) };
      const lineAt = (index: number): string =>
        records
          .slice(0, index + 1)
          .filter(({ value }) => value.key === records[index]!.value.key)
          .reduce((line, { value }) => `${line} ${isLeft(value) ? "even" : "odd"}:${value.id}`, "");
      return {
        outputs: { lines: tagged(inputs).process("chronicle", chronicle) },
        expected: () => ({ lines: records.map((_, index) => lineAt(index)) }),
      };
    },
  },
};
