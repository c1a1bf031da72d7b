import type { VNode } from "preact";
import { sumOf } from "../../model/sums.js";
import { counted } from "../../model/wording.js";
import { type Part, partsOf } from "../../vitals/add-up.js";
import { explain } from "../../vitals/explain.js";
import { countOf, quantileOf } from "../../vitals/histogram.js";
import type { PartitionReading, PartitionState } from "../../vitals/shard-vitals.js";
import type { StageVitals } from "../../vitals/vitals.js";
import { bound, bytes, count, duration, finding, instant, percent, timerTime, watermark } from "./format.js";
import { backpressureOf, type Picture } from "./history.js";
import { type Column, type Fact, Facts, Panel, Table } from "./panel.js";
import { latenessOf, roleOf, watermarkOf } from "./stages.js";

/** A partition that is read as fast as it fills is silent between any two records. */
const NOTABLE_SILENCE_MS = 2000;
const STATE_WORDS: Readonly<Record<PartitionState, string>> = {
  reading: "reading",
  held: "waits for a slower one",
  silent: "caught up",
  idle: "idle",
  ended: "ended",
};

export function StagePanel({ picture, stage }: { readonly picture: Picture; readonly stage: StageVitals }): VNode {
  const { vitals } = picture;
  const parts = partsOf(vitals.shards, stage.name);
  const [cause] = explain(vitals, stage.name).causes;
  const atLeast = stage.isPartial ? "≥ " : "";
  const outputs = Object.entries(stage.produced).filter(([output, records]) => output === "main" || records > 0);
  const facts: Fact[] = [
    ["Received", atLeast + count(stage.received)],
    ...outputs.map(
      ([output, records]): Fact => [output === "main" ? "Produced" : `To ${output}`, atLeast + count(records)],
    ),
    ["Watermark", watermark(watermarkOf(stage), vitals.atMs)],
    ["Newest record", instant(stage.highest, vitals.atMs)],
    ["Backlog", bytes(stage.backlogBytes)],
    ["Backpressure", percent(backpressureOf(picture, stage.name))],
    ...factsOfKind(stage, parts, vitals.atMs),
  ];
  return (
    <Panel title={`Stage ${stage.name}`} aside={`${roleOf(stage)}, on ${counted(stage.shards.length, "shard")}`}>
      <p class={`note ${cause!.isStall ? "warn" : ""}`}>{finding(cause!.problem, vitals.atMs)}</p>
      <Facts facts={facts} />
      <Partitions parts={parts} nowMs={vitals.atMs} />
    </Panel>
  );
}

function factsOfKind({ timing }: StageVitals, parts: readonly Part[], nowMs: number): Fact[] {
  const facts: Fact[] = [];
  const nextTimer = Math.min(...parts.map((part) => part.nextTimer));
  const calls = parts.flatMap((part) => part.calls ?? []);
  const blockers = new Set(parts.flatMap(({ blockedBy }) => blockedBy.map(({ stage }) => stage)));
  const failure = parts.find(({ sink }) => sink?.lastFailure)?.sink?.lastFailure;
  const lateness = latenessOf(parts);
  if (Number.isFinite(nextTimer)) facts.push(["Next timer", timerTime(nextTimer, nowMs)]);
  if (timing?.maxDelayMs !== undefined) facts.push(["maxDelay", duration(timing.maxDelayMs)]);
  if (countOf(lateness) > 0) facts.push(["Lateness of 99.9%", bound(quantileOf(lateness, 0.999))]);
  if (timing?.idleMs !== undefined) facts.push(["Idle after", duration(timing.idleMs)]);
  if (calls.length > 0) facts.push(["Calls outstanding", count(sumOf(calls, ({ outstanding }) => outstanding))]);
  if (blockers.size > 0) facts.push(["Blocked by", [...blockers].join(", ")]);
  if (failure) facts.push([`Failed at ${instant(failure.sinceMs, nowMs)}`, failure.message]);
  return facts;
}

function Partitions({ parts, nowMs }: { readonly parts: readonly Part[]; readonly nowMs: number }): VNode {
  const sources = parts.flatMap(({ source }) => source ?? []);
  // By name, so that rows do not change places every second.
  const partitions = sources
    .flatMap((source) => source.partitions)
    .sort((one, other) => one.name.localeCompare(other.name, "en", { numeric: true }));
  const all = sumOf(sources, ({ partitionCounts }) => sumOf(Object.values(partitionCounts), Number));
  const stateOf = ({ state, silentSinceMs = nowMs }: PartitionReading): VNode =>
    state === "silent" && nowMs - silentSinceMs >= NOTABLE_SILENCE_MS ? (
      <span class="dot warn">silent for {duration(nowMs - silentSinceMs)}</span>
    ) : (
      <span class={`dot ${state === "idle" || state === "ended" ? "" : "good"}`}>{STATE_WORDS[state]}</span>
    );
  const columns: Column<PartitionReading>[] = [
    ["Partition", ({ name }) => name || "(unnamed)", "data"],
    ["State", stateOf],
    ["Watermark", (partition) => watermark(partition.watermark, nowMs), "figure"],
    ["Records", ({ records }) => count(records), "figure"],
  ];
  return (
    <>
      <Table label="Partitions" rows={partitions} columns={columns} />
      {all > partitions.length && <p class="quiet">These are the slowest of {counted(all, "partition")}.</p>}
    </>
  );
}
