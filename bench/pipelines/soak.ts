import { computation, count, grpcSink, grpcSource, pipeline, sum, tumbling } from "millrace";

export interface Use {
  readonly serial: number;
  readonly key: string;
  readonly ts: number;
  readonly amount: number;
}

/** What a result is about, its numbers, and the event time at which it can first be known. */
export interface Finding {
  readonly kind: "use" | "death" | "window";
  readonly key: string;
  readonly at: number;
  readonly count: number;
  readonly sum: number;
}

export const QUIET_MS = 20_000;
export const WINDOW_MS = 10_000;

const life = computation<Use, Finding, Pick<Finding, "count" | "sum">>({
  // The dedup stage spreads a key's records over the shards, and they come back in any order.
  ordered: true,
  processRecord(ctx, { value, timestamp }) {
    const before = ctx.state.get() ?? { count: 0, sum: 0 };
    const totals = { count: before.count + 1, sum: before.sum + value.amount };
    ctx.state.set(totals);
    ctx.setTimer("quiet", timestamp + QUIET_MS);
    ctx.produce({ kind: "use", key: ctx.key, at: timestamp, ...totals });
  },
  processTimer(ctx, { time }) {
    ctx.produce({ kind: "death", key: ctx.key, at: time, ...ctx.state.get()! });
    ctx.state.clear();
  },
});

// All that the job keeps has a horizon, which is short so that the soak is soon past it.
const app = pipeline("soak");
const uses = app
  .read("uses", grpcSource<Use>({ time: "ts", watermarks: true, idHorizon: "1m" }))
  .keyBy((use) => use.key)
  .dedup("once", (use) => use.serial, { horizon: "30s" });
const windows = uses
  .window(tumbling(WINDOW_MS))
  .aggregate("windows", { count: count(), sum: sum((use) => use.amount) })
  .map(({ key, end, count, sum }): Finding => ({ kind: "window", key, at: Number(end), count, sum: Number(sum) }));
uses
  .process("life", life)
  .union(windows)
  .write("findings", grpcSink({ retainBytes: 8 << 20 }));
export default app;
