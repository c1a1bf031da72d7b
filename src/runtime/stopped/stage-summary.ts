import { stageHead } from "../../engine/head.js";
import { Partitions } from "../../engine/partitions.js";
import type { Settings } from "../../model/settings.js";
import { sumByName, sumOf } from "../../model/sums.js";
import { ENDED } from "../../watermark/progress.js";
import type { StoredStage } from "../folder/manifest.js";
import { KeyContents } from "./key-contents.js";
import { countUnderWay, countWaiting, edgesInto, keysOf, unwrittenBytes } from "./stage-contents.js";
import type { StoppedJob } from "./stopped-job.js";
import type { StoppedShard } from "./stopped-shard.js";

/** What one state folder holds for a stage. Fields that its kind does not have are left out. */
export interface StoredStageSummary extends Partial<KeyCounts> {
  readonly name: string;
  readonly kind: StoredStage["kind"];
  readonly version: number | undefined;
  readonly keyVersion: string | undefined;
  readonly settings: Settings;
  readonly received: number;
  readonly produced: Readonly<Record<string, number>>;
  /** Records that are in line for it or in a channel to it. */
  readonly waiting: number;
  /** Of its output: the lowest of its shards that are not idle. */
  readonly watermark?: number;
  readonly shards?: readonly { readonly name: string; readonly watermark: number; readonly idle: boolean }[];
  readonly partitions?: readonly PartitionSummary[];
  readonly unwrittenBytes?: number;
}

interface PartitionSummary {
  readonly name: string;
  readonly read: number;
  readonly watermark: number;
}

interface KeyCounts {
  keys: number;
  timers: number;
  /** The earliest in each domain, if there is one. */
  nextEventTimer: number | undefined;
  nextWallTimer: number | undefined;
}

/** Reads every key of the stage. */
export async function summariseStage(job: StoppedJob, stage: StoredStage): Promise<StoredStageSummary> {
  const { name, kind, version, keyVersion, settings } = stage;
  const all = await job.shards();
  const own = stage.place.map((shard) => all.get(shard)!);
  const heads = own.map(({ head }) => stageHead(head, name));

  let waiting = sumOf(edgesInto(stage, job.manifest.stages), (edge) => countUnderWay(all, edge));
  for (const shard of own) waiting += await countWaiting(shard, name);
  const received = sumOf(heads, (head) => head.received);
  const common = {
    name,
    kind,
    version,
    keyVersion,
    settings,
    received,
    produced: sumByName(heads.map((head) => head.produced)),
    waiting,
  };
  if (kind === "sink") return { ...common, unwrittenBytes: unwrittenBytes(all, stage) };

  const shards = heads.map(({ output: { watermark, idle } }, index) => ({ name: own[index]!.name, watermark, idle }));
  const active = shards.some(({ idle }) => !idle) ? shards.filter(({ idle }) => !idle) : shards;
  const times = { watermark: Math.min(...active.map(({ watermark }) => watermark)), shards };
  if (kind === "computation") return { ...common, ...times, ...(await countKeysAndTimers(own, stage)) };
  return { ...common, ...times, partitions: own.flatMap((shard) => partitionsOn(shard, name)) };
}

function partitionsOn({ cache }: StoppedShard, source: string): PartitionSummary[] {
  const partitions = new Partitions(cache, source);
  return Array.from(partitions.positions().keys(), (name) => {
    const { count, watermark } = partitions.named(name);
    return { name, read: count, watermark };
  });
}

async function countKeysAndTimers(shards: readonly StoppedShard[], stage: StoredStage): Promise<KeyCounts> {
  const next = { event: ENDED, wall: ENDED };
  let [keys, timers] = [0, 0];
  for (const shard of shards) {
    const contents = new KeyContents(shard, stage);
    for await (const page of keysOf(shard, stage)) {
      keys += page.length;
      for (const key of page) {
        for (const { time, domain } of contents.moveTo(key).timers()) {
          timers++;
          next[domain] = Math.min(next[domain], time);
        }
      }
    }
  }
  const [nextEventTimer, nextWallTimer] = [next.event, next.wall].map((time) => (time === ENDED ? undefined : time));
  return { keys, timers, nextEventTimer, nextWallTimer };
}
