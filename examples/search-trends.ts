// The running example of the MillWheel paper: count each search query by the minute, keep a model of its usual
// traffic, and report spikes and dips. A minute with no searches has no count, so only a timer can notice it. The timer
// waits for the watermark, and so tells a query that has stopped from a front end whose log is merely behind.
// With one log per front end in searches/, and again whenever they have grown: millrace run search-trends.ts --state ./state
import { type Context, computation, count, fileSink, fileSource, pipeline, tumbling } from "millrace";

interface Search {
  at: string;
  query: string;
}

interface Anomaly {
  query: string;
  kind: "spike" | "dip";
  minute: Date;
  searches: number;
  expected: number;
}

interface Model {
  /** Searches per minute: a moving average in which older minutes fade. */
  expected: number;
  minutesSeen: number;
}

const MINUTE_MS = 60_000;
const WARM_UP_MINUTES = 5;
/** The weight of the newest minute in the average. */
const SMOOTHING = 0.1;
/** Searches arrive roughly as a Poisson process, whose standard deviation is the root of its mean. */
const DEVIATIONS = 4;
/** A query that has faded to less than this is forgotten, so state is kept only for those in use. */
const LEAST_EXPECTED = 0.5;

function judge(ctx: Context<Anomaly, Model>, endMs: number, searches: number): void {
  const { expected, minutesSeen } = ctx.state.get() ?? { expected: searches, minutesSeen: 0 };
  if (minutesSeen >= WARM_UP_MINUTES && Math.abs(searches - expected) > DEVIATIONS * Math.sqrt(Math.max(1, expected))) {
    const kind = searches > expected ? "spike" : "dip";
    ctx.produce({
      query: ctx.key,
      kind,
      minute: new Date(endMs - MINUTE_MS),
      searches,
      expected: Math.round(expected),
    });
  }
  const model = { expected: expected + SMOOTHING * (searches - expected), minutesSeen: minutesSeen + 1 };
  if (model.expected < LEAST_EXPECTED) {
    ctx.state.clear();
    return;
  }
  ctx.state.set(model);
  // The next minute's count, if it has one, comes just before this timer and replaces it.
  ctx.setTimer("next minute", endMs + MINUTE_MS);
}

const detector = computation<{ end: Date; searches: number }, Anomaly, Model>({
  ordered: true,
  processRecord: (ctx, { value }) => judge(ctx, value.end.getTime(), value.searches),
  processTimer: (ctx, timer) => judge(ctx, timer.time, 0),
});

const app = pipeline("search-trends");
const minutes = app
  .read("searches", fileSource<Search>("searches", { time: "at", maxDelay: "2m", keepOpen: true }))
  .keyBy((search) => search.query.trim().toLowerCase())
  .window(tumbling(MINUTE_MS))
  .aggregate("per-minute", { searches: count() });

minutes.late.write("late", fileSink("late.ndjson"));
minutes.process("detector", detector).write("anomalies", fileSink("anomalies.ndjson"));

export default app;
