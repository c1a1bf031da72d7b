import { sumByName, sumOf } from "../model/sums.js";
import { DEAD_LETTERS_OUTPUT, LATE_OUTPUT, REJECTS_OUTPUT } from "../model/topology.js";
import type { RecentRecord, StageReading } from "./shard-vitals.js";
import type { HotKey, ShardVitals, StageOutline, StageVitals } from "./vitals.js";

const HOT_KEYS = 10;
const RECENT_RECORDS = 10;

/** One shard's part of a stage. */
export type Part = StageReading & { readonly shard: string };

interface Progress {
  readonly outputWatermark: number;
  readonly isIdle: boolean;
}

export function partsOf(shards: readonly ShardVitals[], stage: string): Part[] {
  return shards.flatMap((shard) =>
    shard.isUp ? shard.stages.filter(({ name }) => name === stage).map((part) => ({ ...part, shard: shard.name })) : [],
  );
}

/** Adds each stage up over its shards. */
export function addUp(
  outlines: readonly StageOutline[],
  shards: readonly ShardVitals[],
  ownerOf: (stage: string, key: string) => string,
): StageVitals[] {
  const stages: StageVitals[] = [];
  for (const outline of outlines) {
    const parts = partsOf(shards, outline.name);
    const feeders = stages.filter(({ name }) => outline.inputs.some(({ stage }) => stage === name));
    const timed = outline.kind === "sink" ? feeders : parts;
    const output = merged(timed);
    const input = merged(parts.map(({ inputWatermark, isIdle }) => ({ outputWatermark: inputWatermark, isIdle })));
    stages.push({
      ...outline,
      ...countsOf(parts),
      ...output,
      isPartial: parts.length < outline.shards.length,
      inputWatermark: (outline.kind === "computation" ? input : output).outputWatermark,
      highest: Math.max(...timed.map(({ highest }) => highest)),
      backlogBytes: sumOf(parts, ({ backlogBytes }) => backlogBytes),
      isBlocked: parts.some(({ blockedBy }) => blockedBy.length > 0),
      hotKeys: hotKeysOf(shards, outline.name).map((hot) => ({ ...hot, shard: ownerOf(outline.name, hot.key) })),
      recent: newest(parts.flatMap(({ recent }) => recent)),
    });
  }
  return stages;
}

function countsOf(
  parts: readonly Part[],
): Pick<StageVitals, "received" | "produced" | "late" | "rejected" | "deadLetters"> {
  const produced = sumByName(parts.map((part) => part.produced));
  return {
    received: sumOf(parts, ({ received }) => received),
    produced,
    late: produced[LATE_OUTPUT] ?? 0,
    rejected: produced[REJECTS_OUTPUT] ?? 0,
    deadLetters: produced[DEAD_LETTERS_OUTPUT] ?? 0,
  };
}

/** As a reader of them all sees it: the slowest that is active, or else the furthest that is idle. */
function merged(all: readonly Progress[]): Progress {
  const open = all.filter(({ outputWatermark }) => outputWatermark !== Number.POSITIVE_INFINITY);
  const active = open.filter(({ isIdle }) => !isIdle).map(({ outputWatermark }) => outputWatermark);
  if (active.length > 0 || (open.length === 0 && all.length > 0)) {
    return { outputWatermark: Math.min(...active), isIdle: false };
  }
  return { outputWatermark: Math.max(...open.map(({ outputWatermark }) => outputWatermark)), isIdle: open.length > 0 };
}

function hotKeysOf(shards: readonly ShardVitals[], stage: string): Omit<HotKey, "shard">[] {
  const all = shards.flatMap((shard) => (shard.isUp ? shard.keyCounts.filter((each) => each.stage === stage) : []));
  const total = sumOf(all, ({ records }) => records);
  const counts = new Map<string, number>();
  for (const [key, records] of all.flatMap(({ keys }) => keys)) counts.set(key, (counts.get(key) ?? 0) + records);
  const hottest = [...counts].sort((a, b) => b[1] - a[1]).slice(0, HOT_KEYS);
  return hottest.map(([key, records]) => ({ key, share: records / total }));
}

function newest(oldestFirst: RecentRecord[]): RecentRecord[] {
  const seen = new Map<string, number>();
  const hasRoom = ({ output }: RecentRecord): boolean => {
    seen.set(output, (seen.get(output) ?? 0) + 1);
    return seen.get(output)! <= RECENT_RECORDS;
  };
  return oldestFirst
    .reverse()
    .sort((a, b) => b.atMs - a.atMs)
    .filter(hasRoom);
}
