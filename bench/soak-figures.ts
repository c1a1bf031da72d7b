import { median } from "./race.js";
import { markdown } from "./tables.js";

export const PERIODS = 10;
/** While horizons, caches and LevelDB's levels fill. */
const WARM_UP_PERIODS = 2;

/** What was sampled in one period. */
export class Period {
  readonly sparedRssBytes: number[] = [];
  readonly killedRssBytes: number[] = [];
  readonly diskBytes: number[] = [];
  readonly recordDelaysMs: number[] = [];
  readonly timerDelaysMs: number[] = [];
  /** Those of records that met a kill, which are in neither list above. */
  readonly killDelaysMs: number[] = [];
}

interface Figure {
  readonly name: string;
  of(period: Period): number;
  /** Makes one figure of several periods, and says how many times its earlier value that may come to. */
  readonly rule: { over(values: readonly number[]): number; readonly limit: number };
}

const peak = (values: readonly number[]): number => quantile(values, 1);
const peakMegabytes = (bytes: readonly number[]): number => peak(bytes) / 1e6;

/** Steady growth from nothing would give 1.67 for a peak, and 2 for a median. */
const FIGURES: readonly Figure[] = [
  { name: "Spared RSS, MB", of: (p) => peakMegabytes(p.sparedRssBytes), rule: { over: peak, limit: 1.1 } },
  { name: "Killed RSS, MB", of: (p) => peakMegabytes(p.killedRssBytes), rule: { over: peak, limit: 1.1 } },
  { name: "Disk, MB", of: (p) => peakMegabytes(p.diskBytes), rule: { over: peak, limit: 1.25 } },
  { name: "Record p50, ms", of: (p) => quantile(p.recordDelaysMs, 0.5), rule: { over: median, limit: 1.25 } },
  { name: "Record p99, ms", of: (p) => quantile(p.recordDelaysMs, 0.99), rule: { over: median, limit: 1.5 } },
  { name: "Timer p50, ms", of: (p) => quantile(p.timerDelaysMs, 0.5), rule: { over: median, limit: 1.25 } },
  { name: "After a kill, ms", of: (p) => peak(p.killDelaysMs), rule: { over: median, limit: 1.5 } },
];

/** Compares the two halves of what follows the warm-up. `growing` names the figures that are over their limit. */
export function judge(periods: readonly Period[], periodMinutes: number): { table: string[]; growing: string[] } {
  const middle = (WARM_UP_PERIODS + periods.length) / 2;
  const growths = FIGURES.map(({ of, rule }) => {
    const over = (some: readonly Period[]): number => rule.over(some.map(of));
    return over(periods.slice(middle)) / over(periods.slice(WARM_UP_PERIODS, middle));
  });
  const minute = (period: number): number => Number((period * periodMinutes).toFixed(1));
  const rows = [
    ...periods.map((period, n) => [`${minute(n)}-${minute(n + 1)}`, ...FIGURES.map(({ of }) => of(period).toFixed(0))]),
    [
      `${minute(middle)}-${minute(periods.length)} over ${minute(WARM_UP_PERIODS)}-${minute(middle)}`,
      ...growths.map((growth) => growth.toFixed(2)),
    ],
    ["Limit", ...FIGURES.map(({ rule }) => rule.limit.toFixed(2))],
  ];
  return {
    table: markdown(["Minutes", ...FIGURES.map(({ name }) => name)], rows),
    // A figure with no samples is NaN, and does not pass.
    growing: FIGURES.filter(({ rule }, n) => !(growths[n]! <= rule.limit)).map(({ name }) => name),
  };
}

function quantile(values: readonly number[], share: number): number {
  return Float64Array.from(values).sort()[Math.ceil(share * values.length) - 1] ?? Number.NaN;
}
