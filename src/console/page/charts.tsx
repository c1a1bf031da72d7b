import type { VNode } from "preact";
import { sumOf } from "../../model/sums.js";
import { partsOf } from "../../vitals/add-up.js";
import { countOf, type Histogram, LATENESS_BOUNDS_MS, quantileOf } from "../../vitals/histogram.js";
import type { StageVitals, Vitals } from "../../vitals/vitals.js";
import { bound, clock, duration, short } from "./format.js";
import { type Picture, producedIn, receivedIn, type Step } from "./history.js";
import { Plot, type PlotStyle, type Series } from "./plot.js";
import { isLive, latenessOf, resultSinksOf, sourceBehind, sourcesOf } from "./stages.js";

const SHORTEST_SPAN_MS = 30_000;
/** A step this long is an average over a time when the page was not looking, so the lines break there. */
const GAP_MS = 10_000;
const FEWEST_BARS = 8;
const POWERS_OF_TEN = Array.from({ length: 13 }, (_, power) => 10 ** power);

const overTime = (spellY: (y: number) => string): PlotStyle => ({
  xAxis: { incrs: [10_000, 15_000, 30_000, 60_000, 120_000, 300_000], space: 64 },
  // Not from the bounds that it is offered, which for a single point span a century.
  xRange: ({ data: [xs] }) => {
    const lastMs = xs[xs.length - 1] ?? Date.now();
    return [Math.min(xs[0] ?? lastMs, lastMs - SHORTEST_SPAN_MS), lastMs];
  },
  yScale: { range: (_, __, highest) => [0, highest * 1.15 || 1] },
  // Steps of 2.5 would be rounded in their labels.
  yAxis: { incrs: POWERS_OF_TEN.flatMap((power) => [0.1 * power, 0.2 * power, 0.5 * power]) },
  spellX: clock,
  spellY,
});
const RATES = overTime(short);
const DURATIONS = overTime(duration);
const BUCKETS: PlotStyle = {
  xAxis: { incrs: [1, 2, 3, 4, 6, 8], space: 56 },
  xRange: (_, first, last) => [first - 0.5, last + 0.5],
  // The few records that come very late are the ones that matter, and a plain scale would hide them.
  yScale: { distr: 3, range: (_, __, highest) => [0.5, Math.max(10, highest * 2)] },
  yAxis: { splits: (_, __, ___, highest) => POWERS_OF_TEN.filter((power) => power <= highest) },
  hasBars: true,
  spellX: (bucket) => (bucket === 0 ? "0" : bound(LATENESS_BOUNDS_MS[bucket])),
  spellY: short,
};

export function Charts({ picture, stage }: { readonly picture: Picture; readonly stage: StageVitals }): VNode {
  const { vitals, steps } = picture;
  const xs = steps.map(({ atMs }) => atMs);
  const line = (name: string, tone: Series["tone"], valueIn: (step: Step) => number | undefined): Series => ({
    name,
    tone,
    values: steps.map((step) => (step.spanMs > GAP_MS ? null : (valueIn(step) ?? null))),
  });
  const perSecond = (growthIn: (step: Step) => number) => (step: Step) => (1000 * growthIn(step)) / step.spanMs;
  const [sources, sinks] = [sourcesOf(vitals), resultSinksOf(vitals)];
  const [read, written] = [(step: Step) => receivedIn(step, sources), (step: Step) => receivedIn(step, sinks)];
  const late = (step: Step): number => producedIn(step, "late");
  const throughput = [
    line("in", "info", perSecond(read)),
    line("out", "violet", perSecond(written)),
    line("late", "warn", perSecond(late)),
  ];
  const latency = [
    line("mean", "info", ({ inputToCommit }) => meanOf(inputToCommit)),
    line("p99 up to", "violet", ({ inputToCommit }) => p99Of(inputToCommit)),
    line("sync", "warn", ({ commitLatency }) => meanOf(commitLatency)),
  ];
  const lag = [
    line("slowest stage", "info", ({ worstLagMs }) => worstLagMs),
    line("sources", "violet", ({ sourceLagMs }) => sourceLagMs),
  ];
  const behind = isLive(vitals) ? "behind the clock" : "behind the newest record";
  return (
    <div class="charts">
      <Plot title="Throughput" note="records a second" look={RATES} xs={xs} series={throughput} />
      <Plot title="Latency" note="from input to commit" look={DURATIONS} xs={xs} series={latency} />
      <Plot title="Watermark lag" note={behind} look={DURATIONS} xs={xs} series={lag} />
      <Lateness vitals={vitals} source={sourceBehind(vitals, stage)} />
    </div>
  );
}

/** How far out of order a source's records are, against what its `maxDelay` allows. */
function Lateness({ vitals, source }: { readonly vitals: Vitals; readonly source: StageVitals }): VNode {
  const all = latenessOf(partsOf(vitals.shards, source.name)).counts;
  const counts = all.slice(0, Math.max(FEWEST_BARS, all.findLastIndex(Boolean) + 2));
  const maxDelayMs = source.timing?.maxDelayMs;
  const lastWithin = maxDelayMs === undefined ? all.length : LATENESS_BOUNDS_MS.findLastIndex((ms) => ms <= maxDelayMs);
  const bars = (name: string, tone: Series["tone"], has: (bucket: number) => boolean): Series => {
    const values = counts.map((records, bucket) => (has(bucket) && records > 0 ? records : null));
    return { name, tone, values, summary: short(sumOf(values, Number)) };
  };
  const within = maxDelayMs === undefined ? "with no maxDelay" : `within ${duration(LATENESS_BOUNDS_MS[lastWithin])}`;
  const series = [
    bars(within, "info", (bucket) => bucket <= lastWithin),
    bars("beyond", "warn", (bucket) => bucket > lastWithin),
  ];
  const xs = counts.map((_, bucket) => bucket);
  return <Plot title="Lateness" note={`records of ${source.name}`} look={BUCKETS} xs={xs} series={series} />;
}

function meanOf(histogram: Histogram): number | undefined {
  return countOf(histogram) > 0 ? histogram.sumMs / countOf(histogram) : undefined;
}

function p99Of(histogram: Histogram): number | undefined {
  const boundMs = quantileOf(histogram, 0.99);
  return boundMs > 0 && Number.isFinite(boundMs) ? boundMs : undefined;
}
