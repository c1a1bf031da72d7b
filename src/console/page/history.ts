import { sumOf } from "../../model/sums.js";
import { type Histogram, LATENCY_BOUNDS_MS, mergeHistograms } from "../../vitals/histogram.js";
import type { ShardReading, StageReading } from "../../vitals/shard-vitals.js";
import type { StageVitals, Vitals } from "../../vitals/vitals.js";
import { lagMsOf, shardsUp, sourcesOf } from "./stages.js";

export const KEPT_MS = 300_000;
/** Windows close in bursts, so a rate over one second would mostly be zero. */
const RATE_MS = 10_000;

export interface StageStep {
  readonly received: number;
  readonly produced: ReadonlyMap<string, number>;
  /** On the shard where it waited longest. */
  readonly blockedMs: number;
}

/** What happened between two readings. */
export interface Step {
  readonly atMs: number;
  readonly spanMs: number;
  readonly stages: ReadonlyMap<string, StageStep>;
  readonly commitsByShard: ReadonlyMap<string, number>;
  readonly cpuMsByWorker: ReadonlyMap<string, number>;
  readonly inputToCommit: Histogram;
  readonly commitLatency: Histogram;
  readonly sourceLagMs: number | undefined;
  readonly worstLagMs: number | undefined;
}

/** All that the page shows: the last reading, and the steps that led to it. */
export interface Picture {
  readonly vitals: Vitals;
  readonly steps: readonly Step[];
}

type Pair<T> = readonly [before: T, after: T];

export function advance(picture: Picture | undefined, vitals: Vitals): Picture {
  if (picture?.vitals.job !== vitals.job || vitals.atMs < picture.vitals.atMs) return { vitals, steps: [] };
  if (vitals.atMs === picture.vitals.atMs) return picture;
  const kept = picture.steps.filter(({ atMs }) => atMs > vitals.atMs - KEPT_MS);
  const stages = vitals.stages.map((stage) => withKnownCounts(stage, picture.vitals));
  return { vitals: { ...vitals, stages }, steps: [...kept, stepBetween(picture.vitals, vitals)] };
}

/** How fast a figure has lately grown, per second. Undefined until there are two readings. */
export function rateOf({ vitals, steps }: Picture, growthIn: (step: Step) => number | undefined): number | undefined {
  const recent = steps.filter(({ atMs }) => atMs > vitals.atMs - RATE_MS);
  if (recent.length === 0) return undefined;
  return (1000 * sumOf(recent, (step) => growthIn(step) ?? 0)) / sumOf(recent, ({ spanMs }) => spanMs);
}

/** The part of the time that a stage has lately spent waiting for room downstream. */
export function backpressureOf(picture: Picture, stage: string): number | undefined {
  const blockedMsPerSecond = rateOf(picture, (step) => step.stages.get(stage)?.blockedMs);
  return blockedMsPerSecond && Math.min(1, blockedMsPerSecond / 1000);
}

export function receivedIn(step: Step, stages: readonly StageVitals[]): number {
  return sumOf(stages, ({ name }) => step.stages.get(name)?.received ?? 0);
}

export function producedIn(step: Step, output: string): number {
  return sumOf([...step.stages.values()], ({ produced }) => produced.get(output) ?? 0);
}

/** A shard that is down has lost none of its commits, so a count that lacks it is still at least what it was. */
function withKnownCounts(stage: StageVitals, before: Vitals): StageVitals {
  const known = stage.isPartial ? before.stages.find(({ name }) => name === stage.name) : undefined;
  if (!known) return stage;
  const outputs = Object.keys({ ...known.produced, ...stage.produced });
  const most = (output: string): number => Math.max(known.produced[output] ?? 0, stage.produced[output] ?? 0);
  return {
    ...stage,
    received: Math.max(known.received, stage.received),
    produced: Object.fromEntries(outputs.map((output) => [output, most(output)])),
    late: Math.max(known.late, stage.late),
    rejected: Math.max(known.rejected, stage.rejected),
    deadLetters: Math.max(known.deadLetters, stage.deadLetters),
  };
}

/** Goes shard by shard, so that one which dies, returns or is split makes no false leap. */
function stepBetween(before: Vitals, after: Vitals): Step {
  const shards = pairsOf(shardsUp(before), shardsUp(after));
  const parts = shards.flatMap(([was, is]) => pairsOf(was.stages, is.stages));
  const partsOf = (stage: string): Pair<StageReading>[] => parts.filter(([{ name }]) => name === stage);
  const cpuMs = pairsOf(before.workers, after.workers).map(
    (pair) => [pair[0].name, growth(pair, ({ process }) => process?.cpuMs ?? 0)] as const,
  );
  return {
    atMs: after.atMs,
    spanMs: after.atMs - before.atMs,
    stages: new Map(after.stages.map(({ name }) => [name, stageStep(partsOf(name))])),
    commitsByShard: new Map(shards.map((pair) => [pair[0].name, growth(pair, ({ commit }) => commit)])),
    cpuMsByWorker: new Map(cpuMs),
    inputToCommit: latencyStep(shards, "inputToCommit"),
    commitLatency: latencyStep(shards, "commitLatency"),
    sourceLagMs: lagMsOf(after, sourcesOf(after)),
    worstLagMs: lagMsOf(after, after.stages),
  };
}

function stageStep(parts: readonly Pair<StageReading>[]): StageStep {
  const outputs = new Set(parts.flatMap(([, { produced }]) => Object.keys(produced)));
  const total = (figureOf: (part: StageReading) => number): number => sumOf(parts, (pair) => growth(pair, figureOf));
  return {
    received: total(({ received }) => received),
    produced: new Map([...outputs].map((output) => [output, total(({ produced }) => produced[output] ?? 0)])),
    blockedMs: Math.max(0, ...parts.map((pair) => growth(pair, ({ blockedMs }) => blockedMs))),
  };
}

function latencyStep(shards: readonly Pair<ShardReading>[], which: "inputToCommit" | "commitLatency"): Histogram {
  const grown = shards.map(([{ epoch, [which]: was }, shard]): Histogram => {
    const is = shard[which];
    if (epoch !== shard.epoch) return is;
    const counts = is.counts.map((_, bucket) => growth([was, is], ({ counts }) => counts[bucket]!));
    return { ...is, counts, sumMs: growth([was, is], ({ sumMs }) => sumMs) };
  });
  return mergeHistograms(LATENCY_BOUNDS_MS, grown);
}

function pairsOf<T extends { readonly name: string }>(before: readonly T[], after: readonly T[]): Pair<T>[] {
  const earlier = new Map(before.map((item) => [item.name, item]));
  return after.filter(({ name }) => earlier.has(name)).map((item) => [earlier.get(item.name)!, item]);
}

/** A count that has fallen was started again. */
function growth<T>([before, after]: Pair<T>, figureOf: (item: T) => number): number {
  return Math.max(0, figureOf(after) - figureOf(before));
}
