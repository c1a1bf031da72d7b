import { calendar, count, distinct, min, session, sliding, sum, tumbling } from "../../../src/operators/index.js";
import type { KeyedStream } from "../../../src/pipeline/index.js";
import * as model from "../../model/batch-model.js";
import type { Event } from "../../model/workload.js";
import { digest, digestsOf, lottery, relay, reminder } from "../computations.js";
import { AROUND_EPOCH, type Family, type Job, type PipelineKind, type Row } from "../pipeline-kind.js";

/** The stages that run user code, and so may be moved to a service. */
export const USER_STAGES = ["digest", "left", "right", "detour", "lottery", "reminder"];

const HAVANA = "America/Havana";
/** A few of these fill a bundle, so that one turn's output is cut into several. */
const BALLAST = "x".repeat(400_000);

const columns = {
  count: count(),
  total: sum((event: Event) => event.cents / 100),
  least: min((event: Event) => event.cents),
  ids: distinct((event: Event) => event.id),
};

function windowed(window: ReturnType<typeof tumbling>, rule: model.WindowRule, shape = AROUND_EPOCH): PipelineKind {
  return {
    shape,
    build(events, records, random) {
      const allowedLateness = random.pick([0, 4, 30]) * shape.tickMs;
      const results = events.window(window, { allowedLateness }).aggregate("windows", columns);
      return {
        outputs: { results, final: results.final, late: results.late },
        expected: () => ({ ...model.windows(records, rule, allowedLateness) }),
      };
    },
  };
}

/** The answer of a tumbling window that is fed `records`, less the revisions, whose order ties would decide. */
function lastValues(input: KeyedStream<Event>, records: model.DueRecord[]): Job {
  const { final, late } = input.window(tumbling(10), { allowedLateness: 4 }).aggregate("windows", columns);
  const answer = model.windows(records, model.epochWindows(10), 4);
  return { outputs: { final, late }, expected: () => ({ final: answer.final, late: answer.late }) };
}

export const CORE: Family = {
  tumbling: windowed(tumbling(10), model.epochWindows(10)),
  sliding: windowed(sliding(17, 7), model.epochWindows(17, 7)),
  session: windowed(session(6), { gapMs: 6 }),
  calendar: windowed(calendar("1d", { timeZone: HAVANA }), model.calendarWindows("days", 1, HAVANA), {
    startMs: Date.parse("2025-10-31"),
    tickMs: 3_600_000,
  }),

  "windows of windows": {
    shape: AROUND_EPOCH,
    build(events, records, random) {
      const allowedLateness = random.pick([0, 25]);
      const short = events.window(tumbling(5), { allowedLateness }).aggregate("short", columns);
      const long = short.final.window(tumbling(20)).aggregate("long", { count: sum((row) => row.count) });
      const { late } = model.windows(records, model.epochWindows(5), allowedLateness);
      const counted = records.filter(({ value }) => !late.includes(value)).map((r) => ({ ...r, due: -Infinity }));
      const rows = model.windows(counted, model.epochWindows(20), 0).final as Row[];
      return {
        outputs: { long, late: long.late },
        expected: () => ({ long: rows.map(({ key, start, end, count }) => ({ key, start, end, count })), late: [] }),
      };
    },
  },

  dedup: {
    shape: { ...AROUND_EPOCH, copies: true },
    build(events, records) {
      const once = events.dedup("once", (event) => event.id);
      const firsts = model.firstOfEachId(records);
      const duplicates = records.filter((record) => !firsts.includes(record)).map(({ value }) => value);
      const job = lastValues(once, firsts);
      return {
        outputs: { ...job.outputs, duplicates: once.duplicates },
        expected: (written) => ({ ...job.expected(written), duplicates }),
      };
    },
  },

  totals: {
    shape: AROUND_EPOCH,
    build(events, records) {
      const totals = events.aggregate("totals", columns);
      const rows = model.totals(records);
      return {
        outputs: { totals, keys: totals.keyBy(() => "all").aggregate("keys", { n: count() }) },
        expected: () => ({ totals: rows, keys: rows.length > 0 ? [{ key: "all", n: rows.length }] : [] }),
      };
    },
  },

  ordered: {
    shape: AROUND_EPOCH,
    build: (events, records) => ({
      outputs: { digests: events.process("digest", digest) },
      expected: () => ({ digests: digestsOf(records) }),
    }),
  },

  diamond: {
    shape: AROUND_EPOCH,
    build(events, records, random) {
      const ballast = random.chance(0.05) ? BALLAST : "";
      const heavy = events.map((event) => ({ event, ballast })).keyBy(({ event }) => event.id % 5);
      const left = heavy.process("left", relay(false)).map(({ event }) => event);
      const right = events.process("right", relay(random.chance(0.5)));
      const twice = records.flatMap((record) => [record, record]);
      return lastValues(
        left.union(right).keyBy((event) => event.key),
        twice,
      );
    },
  },

  "self-union": {
    shape: AROUND_EPOCH,
    build(events, records) {
      const thrice = records.flatMap((record) => [record, record, record]);
      return lastValues(events.union(events, events.process("detour", relay(false))), thrice);
    },
  },

  "non-deterministic": {
    shape: AROUND_EPOCH,
    build(events, records, random) {
      const tickets = events.process("lottery", lottery(random));
      return {
        outputs: {
          direct: tickets,
          delayed: tickets.keyBy(({ luck }) => luck % 7).process("reminder", reminder(random)),
          ids: tickets.map(({ id }) => id),
          serials: tickets.map(({ key, serial }) => [key, serial]),
        },
        expected: ({ direct }) => ({
          delayed: direct!,
          ids: records.map(({ value }) => value.id),
          serials: (model.totals(records) as { key: string; count: number }[]).flatMap(({ key, count }) =>
            Array.from({ length: count }, (_, serial) => [key, serial]),
          ),
        }),
      };
    },
  },

  // The wall clock decides which records are late. Each must still be either late or counted, and once.
  "idle partitions": {
    shape: AROUND_EPOCH,
    idleMs: 10,
    build(events, records, random) {
      const input = random.chance(0.5) ? events : events.process("detour", relay(false));
      const { final, late } = input.window(tumbling(10), { allowedLateness: 4 }).aggregate("windows", columns);
      return {
        outputs: { final, late },
        expected(written) {
          const isLate = ({ value }: model.DueRecord): boolean => written.late!.some(({ id }) => id === value.id);
          const counted = records.filter((record) => !isLate(record)).map((r) => ({ ...r, due: -Infinity }));
          return {
            final: model.windows(counted, model.epochWindows(10), 0).final,
            late: records.filter(isLate).map(({ value }) => value),
          };
        },
      };
    },
  },
};
