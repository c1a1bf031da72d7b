import type { millrace } from "../../generated/rpc.js";
import type { Connections } from "../connections.js";
import { DESCRIBE, type JobSummary, type ShardSummary, type StageSummary } from "./protocol.js";

/** Rejects with grpc-js's `ServiceError`. */
export async function describeJob(
  connections: Connections,
  address: string,
  { localOnly = false, timeoutMs = 10_000 }: { readonly localOnly?: boolean; readonly timeoutMs?: number } = {},
): Promise<JobSummary> {
  const { job, shards, stages } = await connections.call(address, DESCRIBE, { localOnly }, timeoutMs);
  return { job, shards: shards.map(shardFrom), stages: stages.map(stageFrom) };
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
    watermark: stage.watermark!,
    idle: stage.idle!,
    partial: stage.partial!,
  };
}
