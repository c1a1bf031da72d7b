import type { millrace } from "../../generated/rpc.js";
import type { Cause, CauseKind, Explanation } from "../../vitals/explanation.js";
import type { Vitals } from "../../vitals/vitals.js";
import type { Connections } from "../connections.js";
import { DESCRIBE, GET_VITALS, type JobSummary, type ShardSummary, type StageSummary, WHY } from "./protocol.js";

// These reject with grpc-js's `ServiceError`.

const TIMEOUT_MS = 10_000;

export async function describeJob(
  connections: Connections,
  address: string,
  { localOnly = false, timeoutMs = TIMEOUT_MS }: { readonly localOnly?: boolean; readonly timeoutMs?: number } = {},
): Promise<JobSummary> {
  const { job, shards, stages } = await connections.call(address, DESCRIBE, { localOnly }, timeoutMs);
  return { job, shards: shards.map(shardFrom), stages: stages.map(stageFrom) };
}

export async function jobVitals(connections: Connections, address: string): Promise<Vitals> {
  return JSON.parse((await connections.call(address, GET_VITALS, {}, TIMEOUT_MS)).json) as Vitals;
}

export async function askWhy(connections: Connections, address: string, stage?: string): Promise<Explanation> {
  const { causes, lateness } = await connections.call(address, WHY, { stage }, TIMEOUT_MS);
  return {
    causes: causes.map(causeFrom),
    lateness: lateness.map(({ stage, late, received, source, maxDelayMs, text }) => ({
      ...{ stage: stage!, late: Number(late), received: Number(received) },
      ...{ source: source!, maxDelayMs: maxDelayMs!, text: text! },
    })),
  };
}

function causeFrom({
  kind,
  isStall,
  stage,
  shard,
  partition,
  sinceMs,
  problem,
  remedy,
  path,
}: millrace.v1.ICause): Cause {
  return {
    ...{ kind: kind as CauseKind, isStall: isStall!, stage: stage! },
    ...{ shard: shard ?? undefined, partition: partition ?? undefined, sinceMs: sinceMs ?? undefined },
    ...{ problem: problem!, remedy: remedy!, path: path! },
  };
}

function shardFrom(shard: millrace.v1.IShardSummary): ShardSummary {
  const place = { name: shard.name!, address: shard.address! };
  if (!shard.up) return { ...place, up: false, problem: shard.problem! };
  return {
    ...place,
    up: true,
    epoch: Number(shard.epoch),
    commit: Number(shard.commit),
    backlogBundles: Number(shard.backlogBundles),
    backlogBytes: Number(shard.backlogBytes),
    stages: shard.stages!.map(stageFrom),
  };
}

function stageFrom(stage: millrace.v1.IStageSummary): StageSummary {
  return {
    name: stage.name!,
    kind: stage.kind!,
    received: Number(stage.received),
    produced: Object.fromEntries(Object.entries(stage.produced!).map(([output, count]) => [output, Number(count)])),
    watermark: stage.watermarkMs!,
    idle: stage.idle!,
    partial: stage.partial!,
  };
}
