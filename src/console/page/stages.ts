import { type Histogram, LATENESS_BOUNDS_MS, mergeHistograms } from "../../vitals/histogram.js";
import type { ShardReading, StageReading } from "../../vitals/shard-vitals.js";
import type { StageVitals, Vitals } from "../../vitals/vitals.js";

/** The outputs by which records leave the main path. What a sink gets from them is not a result. */
const SET_ASIDE = new Set(["late", "rejects", "deadLetters", "duplicates", "overlap"]);

export function isSetAside(output: string): boolean {
  return SET_ASIDE.has(output);
}

export function shardsUp({ shards }: Vitals): ShardReading[] {
  return shards.flatMap((shard) => (shard.isUp ? shard : []));
}

export function latenessOf(parts: readonly StageReading[]): Histogram {
  return mergeHistograms(
    LATENESS_BOUNDS_MS,
    parts.flatMap(({ source }) => source?.lateness ?? []),
  );
}

export function sourcesOf({ stages }: Vitals): StageVitals[] {
  return stages.filter(({ kind }) => kind === "source");
}

export function resultSinksOf({ stages }: Vitals): StageVitals[] {
  return stages.filter(({ kind, inputs }) => kind === "sink" && inputs.some(({ output }) => !isSetAside(output)));
}

/** The first source that feeds a stage, which may be the stage itself. */
export function sourceBehind(vitals: Vitals, stage: StageVitals): StageVitals {
  const feeder = vitals.stages.find(({ name }) => name === stage.inputs[0]?.stage);
  return feeder ? sourceBehind(vitals, feeder) : stage;
}

/** A dedup works on each key and id joined together, which is no key that a user would know. */
export function hasUsersKeys({ type }: StageVitals): boolean {
  return type !== "dedup";
}

export function roleOf({ kind, type }: StageVitals): string {
  return kind === "computation" ? type || kind : `${type} ${kind}`.trim();
}

export function watermarkOf(stage: StageVitals): number {
  return stage.kind === "source" ? stage.outputWatermark : stage.inputWatermark;
}

/** History has nothing to do with the clock, so a job that will end is measured against its newest record. */
export function isLive(vitals: Vitals): boolean {
  return sourcesOf(vitals).some(({ timing }) => !timing?.isFinite);
}

/** How far the furthest behind of these stages is. Undefined when none has a watermark. */
export function lagMsOf(vitals: Vitals, stages: readonly StageVitals[]): number | undefined {
  const byClock = isLive(vitals);
  const lags = stages.map((stage) => (byClock ? vitals.atMs : stage.highest) - watermarkOf(stage));
  const known = lags.filter(Number.isFinite);
  return known.length > 0 ? Math.max(0, ...known) : undefined;
}
