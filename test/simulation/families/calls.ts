import type { CallContext } from "../../../src/model/async-call.js";
import type { Computation, Context } from "../../../src/model/computation.js";
import { count, tumbling } from "../../../src/operators/index.js";
import type { KeyedStream, MapAsyncOptions } from "../../../src/pipeline/index.js";
import * as model from "../../model/batch-model.js";
import type { Event } from "../../model/workload.js";
import { digest, digestsOf } from "../computations.js";
import { AROUND_EPOCH, type Family, type Job, type PipelineKind, type Row } from "../pipeline-kind.js";
import type { Random } from "../random.js";

const LOOK_AGAIN_MS = 4;
const AFTER_ALL_INPUT = 1e12;

type Tables = { prices: number };

/** Only the weather's errors are retried, and those until they pass. */
function patient(random: Random): MapAsyncOptions {
  return { concurrency: random.pick([1, 3, 100]), retries: Infinity, retryIf: () => false };
}

function echoed<T>(name: string, input: KeyedStream<T>, random: Random): KeyedStream<T> {
  return input.mapAsync(name, async (value) => value, patient(random));
}

function counted(input: KeyedStream<Event>, records: model.DueRecord[]): Job {
  const { final, late } = input.window(tumbling(10), { allowedLateness: 4 }).aggregate("windows", { count: count() });
  const answer = model.windows(records, model.epochWindows(10), 4);
  const counts = (answer.final as Row[]).map(({ key, start, end, count }) => ({ key, start, end, count }));
  return { outputs: { final, late }, expected: () => ({ final: counts, late: answer.late }) };
}

/** A service that does its work once for each idempotency key, and never gives two pieces of work one receipt. */
class Ledger {
  readonly #receipts = new Map<string, { receipt: number; paid: unknown }>();

  readonly charge = async (paid: unknown, { idempotencyKey }: CallContext) => {
    if (!this.#receipts.has(idempotencyKey)) this.#receipts.set(idempotencyKey, { receipt: this.#receipts.size, paid });
    return this.#receipts.get(idempotencyKey)!;
  };

  /** Each of `payments` is charged once, and its receipt is written once. */
  job(receipts: KeyedStream<{ paid: unknown }>, payments: unknown[]): Job {
    return {
      outputs: { receipts, paid: receipts.map(({ paid }) => paid) },
      expected: () => ({ receipts: [...this.#receipts.values()], paid: payments }),
    };
  }
}

/** Pays once for each record, each time from a wall timer with the same key, tag and time. */
const standingOrder: Computation<Event, string, number> = {
  processRecord(ctx) {
    ctx.state.set((ctx.state.get() ?? 0) + 1);
    ctx.setTimer("pay", 0, { domain: "wall" });
  },
  processTimer(ctx) {
    for (let owed = ctx.state.get()!; owed > 0; owed--) ctx.produce(ctx.key);
    ctx.state.clear();
  },
};

// Two records in five are changes to a table, whose few keys are set and deleted again and again.
const isChange = ({ id }: Event): boolean => id % 5 < 2;
const itemOf = ({ cents }: Event): string => `item ${Math.abs(cents) % 4}`;
const priceOf = ({ id, cents }: Event): number | null => (Math.abs(cents) % 3 === 0 ? null : id);

function pricesOf(events: KeyedStream<Event>, random: Random): KeyedStream<number | null> {
  const changes = events.filter(isChange);
  return (random.chance(0.5) ? changes : echoed("delay", changes, random)).keyBy(itemOf).map(priceOf);
}

/** The table once every change that is due by `time` has been made. */
function tableAt(records: model.DueRecord[], time: number): [string, number][] {
  const latest = new Map<string, number | null>();
  for (const { value, due } of records) if (isChange(value) && due <= time) latest.set(itemOf(value), priceOf(value));
  return [...latest].filter((row): row is [string, number] => row[1] !== null).sort();
}

function lookAt(ctx: Context<Row, never, object, Tables>, who: unknown): void {
  const prices = ctx.broadcast("prices");
  ctx.produce({ who, size: prices.size, first: prices.get("item 0"), rows: [...prices] });
}

function seen(who: unknown, rows: [string, number][]): Row {
  return { who, size: rows.length, first: new Map(rows).get("item 0"), rows };
}

/** Each key looks at the table once, when the input has ended. */
function lastLook(ordered: boolean): Computation<Event, Row, never, object, Tables> {
  return {
    ordered,
    processRecord: (ctx) => ctx.setTimer("look", AFTER_ALL_INPUT),
    processTimer: (ctx) => lookAt(ctx, ctx.key),
  };
}

function keysOf(records: model.DueRecord[]): string[] {
  return [...new Set(records.map(({ value }) => value.key))];
}

function kind(build: PipelineKind["build"]): PipelineKind {
  return { shape: AROUND_EPOCH, build };
}

export const CALLS: Family = {
  "calls before a window": kind((events, records, random) => {
    const spread = events.keyBy(({ id }) => id % 3);
    return counted(
      echoed("call", spread, random).keyBy(({ key }) => key),
      records,
    );
  }),

  "calls before an ordered stage": kind((events, records, random) => {
    const once = echoed("call", events, random);
    const input = random.chance(0.5)
      ? once
      : echoed(
          "again",
          once.keyBy(({ id }) => id),
          random,
        );
    return {
      outputs: { digests: input.keyBy(({ key }) => key).process("digest", digest) },
      expected: () => ({ digests: digestsOf(records) }),
    };
  }),

  "calls that are refused": kind((events, records, random) => {
    const isRefused = ({ cents }: Event): boolean => cents % 3 === 0;
    const check = async (event: Event) => {
      if (isRefused(event)) throw new Error(`no ${event.id}`);
      return event;
    };
    const checked = events.mapAsync("check", check, patient(random));
    const job = counted(
      checked,
      records.filter(({ value }) => !isRefused(value)),
    );
    const refused = records.filter(({ value }) => isRefused(value));
    const letters = checked.deadLetters.map(({ value, timestamp, error }) => [value, timestamp, error]);
    return {
      outputs: { ...job.outputs, letters },
      expected: (written) => ({
        ...job.expected(written),
        letters: refused.map(({ value, timestamp }) => [value, timestamp, `no ${value.id}`]),
      }),
    };
  }),

  // The weather decides which records run out of attempts. Each must still come out one way or the other, and once.
  "calls that are given up": kind((events, records, random) => {
    const results = events.mapAsync("call", async ({ id }) => ({ id }), { retries: random.pick([0, 1]) });
    return {
      outputs: { results, letters: results.deadLetters.map(({ value }) => ({ id: value!.id })) },
      expected: ({ letters }) => {
        const all = records.map(({ value: { id } }) => ({ id }));
        const failed = ({ id }: Row): boolean => letters!.some((letter) => letter.id === id);
        return { results: all.filter((row) => !failed(row)), letters: all.filter(failed) };
      },
    };
  }),

  // Many records have the same key and value, so only their origins tell them apart.
  "charges for equal records": kind((events, records, random) => {
    const ledger = new Ledger();
    const payments = events.union(events).flatMap(({ key }) => [key, key]);
    const receipts = payments.mapAsync("charge", ledger.charge, patient(random));
    return ledger.job(
      receipts,
      records.flatMap(({ value }) => Array(4).fill(value.key)),
    );
  }),

  "charges from wall timers": kind((events, records, random) => {
    const ledger = new Ledger();
    const receipts = events.process("orders", standingOrder).mapAsync("charge", ledger.charge, patient(random));
    return ledger.job(
      receipts,
      records.map(({ value }) => value.key),
    );
  }),

  "ordered broadcast": kind((events, records, random) => {
    const reader: Computation<Event, Row, never, object, Tables> = {
      ordered: true,
      processRecord(ctx, { value, due }) {
        lookAt(ctx, value.id);
        ctx.setTimer(`timer ${value.id}`, due + LOOK_AGAIN_MS);
      },
      processTimer: (ctx, { tag }) => lookAt(ctx, tag),
    };
    const broadcast = { prices: pricesOf(events, random) };
    return {
      outputs: { looks: events.process("reader", reader, { broadcast }) },
      expected: () => ({
        looks: records.flatMap(({ value, due }) => [
          seen(value.id, tableAt(records, due)),
          seen(`timer ${value.id}`, tableAt(records, due + LOOK_AGAIN_MS - 1)),
        ]),
      }),
    };
  }),

  // What a record sees depends on timing. What every shard is left with does not.
  "unordered broadcast": kind((events, records, random) => ({
    outputs: { looks: events.process("reader", lastLook(false), { broadcast: { prices: pricesOf(events, random) } }) },
    expected: () => ({ looks: keysOf(records).map((key) => seen(key, tableAt(records, Infinity))) }),
  })),

  // The wall clock decides which change is last, and shards pass an idle input at different times. They must agree.
  "broadcast from idle partitions": {
    shape: AROUND_EPOCH,
    idleMs: 10,
    build(events, records, random) {
      const prices = pricesOf(events, random).filter((price) => price !== null);
      const changes = records.map(({ value }) => value).filter((event) => isChange(event) && priceOf(event) !== null);
      return {
        outputs: { looks: events.process("reader", lastLook(random.chance(0.5)), { broadcast: { prices } }) },
        expected({ looks }) {
          const chosen = new Map(looks![0]?.rows as [string, number][] | undefined);
          const rows = [...new Set(changes.map(itemOf))].sort().map((item): [string, number] => {
            const own = changes.filter((change) => itemOf(change) === item);
            return [item, (own.find(({ id }) => id === chosen.get(item)) ?? own[0]!).id];
          });
          return { looks: keysOf(records).map((key) => seen(key, rows)) };
        },
      };
    },
  },
};
