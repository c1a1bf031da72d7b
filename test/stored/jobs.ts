import { once } from "node:events";
import { isDeepStrictEqual } from "node:util";
import {
  computation,
  count,
  counted,
  customSource,
  Decimal,
  distinct,
  exactSum,
  fileSink,
  first,
  grpcSink,
  grpcSource,
  last,
  max,
  mean,
  min,
  pipeline,
  quantile,
  remote,
  session,
  sliding,
  sum,
  top,
  tumbling,
} from "../../src/index.js";

// The jobs whose state lies in format-1/, and their input. Like that state, they never change what they mean.

export const START = Date.UTC(2019, 11, 31, 12);
export const SECOND = 1000;
const USERS = ["ada", "bob", "ada", "cy", "ada", "dée", "ada", "eve", "fay"];

/** One a second, a little out of order. "fay" has pauses, and every seventh repeats an id of its user's. */
export const EVENTS = Array.from({ length: 360 }, (_, n) => ({
  id: n % 7 === 0 ? n % 63 : n,
  user: n % 90 > 50 && n % 9 === 8 ? "bob" : USERS[n % 9],
  cents: 100 + ((n * 7919) % 997),
  ts: START + (n % 10 === 4 ? n + 1 : n % 10 === 5 ? n - 1 : n) * SECOND,
}));

/** Of the other partition, and of the other side of each join. */
export const RATES = EVENTS.filter((_, n) => n % 25 === 0).map(({ user, ts }, n) => ({
  user,
  rate: n + 1,
  ts: ts + 500,
}));

const EVERY_KIND_OF_VALUE = [
  ...[
    undefined,
    null,
    true,
    false,
    7,
    -7,
    0.5,
    "text",
    "é",
    "\ud800",
    2n ** 70n,
    new Date(START),
    new Decimal(1999n, 2),
  ],
  ...[new Map([[1, 2]]), new Set([3]), Buffer.of(4), new Float64Array([5]), Array(40).fill(6), { a: 1 }, { a: 2 }],
  Object.create(null),
];

/** With `until`, it reads up to that second, and then waits for the job to be stopped. */
function sourceOf(name, records, partitions, until) {
  const connection = {
    partitions: () => partitions,
    async *read(partition, position = 0, signal) {
      const own = records.filter((_, n) => partitions[n % partitions.length] === partition);
      const end = until === undefined ? own.length : own.findIndex(({ ts }) => ts >= START + until * SECOND);
      if (end > position) yield { values: structuredClone(own.slice(position, end)), position: end };
      if (until !== undefined) await once(signal, "abort");
    },
  };
  return customSource({ name, connect: () => connection }, { time: "ts", maxDelay: "20s", finite: true });
}

const cents = (event) => event.cents;
const everyAggregate = () => ({
  count: count(),
  sum: sum(cents),
  exact: exactSum((event) => new Decimal(BigInt(event.cents), 2)),
  min: min(cents),
  max: max(cents),
  mean: mean(cents),
  distinct: distinct((event) => event.cents % 10),
  median: quantile(cents, 0.5),
  first: first(cents),
  last: last(cents),
  top: top(2, cents),
});

/** Holds a user's records in each kind of state, and tells what it has once they are over. */
const ledger = computation({
  ordered: true,
  processRecord(ctx, { value: event }) {
    if (ctx.state.get() === undefined) {
      ctx.state.set(EVERY_KIND_OF_VALUE);
      ctx.setTimer("wall", START + 40 * 86_400_000, { domain: "wall" });
    }
    ctx.map("by time").set(event.ts, event.cents);
    ctx.list("rates").push(ctx.broadcast("rates").get("ada")?.rate ?? 0);
    ctx.setTimer("over", event.ts + 1000 * SECOND);
  },
  processTimer(ctx, { tag, time }) {
    if (tag === "wall") return ctx.produce({ key: ctx.key, tag });
    const isIntact = isDeepStrictEqual(ctx.state.get(), EVERY_KIND_OF_VALUE);
    ctx.produce({ key: ctx.key, tag, time, isIntact, byTime: [...ctx.map("by time")], rates: [...ctx.list("rates")] });
  },
});

/** Every stateful operator. Each result is a line `[stage, value]` of `out`. */
export function operatorsJob(out: string, until?: number) {
  const app = pipeline("operators");
  const events = app.read("events", sourceOf("events", EVENTS, ["even", "odd"], until)).keyBy((event) => event.user);
  const rates = app.read("rates", sourceOf("rates", RATES, ["all"], until)).keyBy((rate) => rate.user);
  const pair = ({ left, right }) => [left?.ts ?? null, right?.ts ?? null];
  const windowed = (name, window) =>
    events
      .window(window)
      .aggregate(name, everyAggregate())
      .map((result) => ({ ...result, top: result.top.map(cents) }));
  const results = {
    fixed: windowed("fixed", tumbling("2m")),
    sliding: windowed("sliding", sliding("4m", "1m")),
    sessions: windowed("sessions", session("30s")),
    counted: windowed("counted", counted(50)),
    repeats: events.dedup("once", (event) => event.id).duplicates.map((event) => event.ts),
    near: rates.leftJoin("near", events, { within: "10s" }).map(pair),
    together: rates.join("together", rates, { window: tumbling("2m") }).map(pair),
    priced: events.asOfJoin("priced", rates).map(pair),
    ledger: events.process("ledger", ledger, { broadcast: { rates } }),
  };
  const [lines, ...others] = Object.entries(results).map(([stage, stream]) =>
    stream.map((value) => ({ stage, value })),
  );
  lines.union(...others).write("out", fileSink(out));
  return app;
}

/** What the remote computation's service runs. It has each kind of state, and tells of it once a user's records are over. */
export const tally = computation({
  processRecord(ctx, { value: event }) {
    ctx.state.set((ctx.state.get() ?? 0) + event.cents);
    ctx.map("by time").set(event.ts, event.cents);
    ctx.setTimer("over", START + 1000 * SECOND);
  },
  processTimer: (ctx) => ctx.produce({ key: ctx.key, cents: ctx.state.get(), byTime: [...ctx.map("by time")] }),
});

/** `tally` both here and at `address`. Each result is a line `{ stage, value }` of `out`. */
export function talliesJob(address: string, out: string, until?: number) {
  const app = pipeline("tallies");
  const events = app.read("events", sourceOf("events", EVENTS, ["all"], until)).keyBy((event) => event.user);
  const lines = (stage, handlers) => events.process(stage, handlers).map((value) => ({ stage, value }));
  lines("here", tally)
    .union(lines("far", remote(address)))
    .write("out", fileSink(out));
  return app;
}

export const ID_OPTIONS = { horizonMs: 1000 * SECOND, filterBytes: 1 << 20 };
/** They fill two pages of a sealed generation. Their lengths take from one to four blocks of the digest. */
export const SEALED_IDS = Array.from({ length: 2100 }, (_, n) => `${n}é`.padEnd(n % 50, "-"));

/** Ids, a call in flight, running totals, and results that are retained for subscribers. */
export function serviceJob(price: (event) => Promise<number>) {
  const app = pipeline("service");
  app
    .read("events", grpcSource({ idHorizon: "36500d" }))
    .mapAsync("priced", async (event) => ({ user: event.user, cents: await price(event) }))
    .keyBy((event) => event.user)
    .aggregate("totals", { cents: sum(cents) })
    .write("results", grpcSink());
  return app;
}

export const AGGREGATE =
  "aggregate events.csv --time ts --key user --window 2m --count --sum cents --max cents --distinct id --id id --max-delay 20s --out out.csv --state state".split(
    " ",
  );

export function csvOf(events): string {
  return `id,user,cents,ts\n${events.map(({ id, user, cents, ts }) => `${id},${user},${cents},${new Date(ts).toISOString()}\n`).join("")}`;
}
