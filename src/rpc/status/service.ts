import { shardsOf } from "../../engine/layout.js";
import type { ShardStatus } from "../../engine/shard-status.js";
import type { millrace } from "../../generated/rpc.js";
import { messageOf } from "../../model/errors.js";
import type { Stage } from "../../model/topology.js";
import { NOT_STARTED } from "../../watermark/progress.js";
import { describeFailure } from "../call-failure.js";
import type { Connections } from "../connections.js";
import { isCallFailure, type RpcService, unary } from "../method.js";
import type { ServedJob } from "../served-job.js";
import { describeJob } from "./client.js";
import { DESCRIBE, type JobSummary, type ShardSummary, type StageSummary } from "./protocol.js";
import { vitalsMethods } from "./vitals-service.js";

const PEER_TIMEOUT_MS = 1000;

export function statusService(job: ServedJob, connections: Connections): RpcService {
  const describe = unary<millrace.v1.DescribeRequest, millrace.v1.IDescribeResponse>(async ({ localOnly }, call) => {
    const names = shardsOf(job.layout);
    const elsewhere = localOnly ? [] : names.filter((name) => !job.directory.isLocal(name));
    const remote = await askPeers(elsewhere, job, connections);
    const found = [...localShards(job, call.getHost()), ...remote];
    const shards = names.flatMap((name) => found.filter((shard) => shard.name === name));
    const stages = job.topology.stages.map((stage) => addUp(stage, shards, job.layout.get(stage.name)!.length));
    return { job: job.topology.name, shards: shards.map(shardMessage), stages: stages.map(stageMessage) };
  });
  const { definition, implementation } = vitalsMethods(job);
  return { definition: { describe: DESCRIBE, ...definition }, implementation: { describe, ...implementation } };
}

function shardMessage(shard: ShardSummary): millrace.v1.IShardSummary {
  return shard.up ? { ...shard, stages: shard.stages.map(stageMessage) } : shard;
}

function stageMessage({ watermark, ...stage }: StageSummary): millrace.v1.IStageSummary {
  return { ...stage, watermarkMs: watermark };
}

function localShards(job: ServedJob, calledAt: string): ShardSummary[] {
  const running = job.status();
  return shardsOf(job.layout)
    .filter((name) => job.directory.isLocal(name))
    .map((name) => {
      const address = job.directory.addressOf(name) ?? calledAt;
      const shard = running.find((status) => status.name === name);
      return shard ? summarise(shard, address, job) : { name, address, up: false, problem: "it is not open yet" };
    });
}

function summarise(shard: ShardStatus, address: string, { topology }: ServedJob): ShardSummary {
  const { name, epoch, commit, outboxes } = shard;
  const stages = shard.stages.map(({ name, received, produced, output: { watermark, idle } }) => {
    const { kind } = topology.stages.find((stage) => stage.name === name)!;
    return { name, kind, received, produced, watermark, idle, partial: false };
  });
  const backlogBundles = sumOf(outboxes, ({ batches }) => batches.next - batches.first);
  const backlogBytes = sumOf(outboxes, ({ sizeBytes }) => sizeBytes);
  return { name, address, up: true, epoch, commit, backlogBundles, backlogBytes, stages };
}

/** Asks each process once, and all of them at the same time. */
function askPeers(names: readonly string[], job: ServedJob, connections: Connections): Promise<ShardSummary[]> {
  const answers = new Map<string, Promise<JobSummary>>();
  const ask = async (name: string): Promise<ShardSummary> => {
    const address = job.directory.addressOf(name);
    if (address === undefined) return { name, address: "", up: false, problem: "its process is not running" };
    const answer =
      answers.get(address) ?? describeJob(connections, address, { localOnly: true, timeoutMs: PEER_TIMEOUT_MS });
    answers.set(address, answer);
    try {
      const shard = (await answer).shards.find((summary) => summary.name === name);
      return shard ? { ...shard, address } : { name, address, up: false, problem: `${address} does not host it` };
    } catch (error) {
      const problem = isCallFailure(error) ? describeFailure(error, address) : messageOf(error);
      return { name, address, up: false, problem };
    }
  };
  return Promise.all(names.map(ask));
}

function addUp({ name, kind }: Stage, shards: readonly ShardSummary[], shardCount: number): StageSummary {
  const parts = shards.flatMap((shard) => (shard.up ? shard.stages.filter((stage) => stage.name === name) : []));
  const outputs = new Set(parts.flatMap((part) => Object.keys(part.produced)));
  const produced = Array.from(outputs, (output) => [output, sumOf(parts, (part) => part.produced[output] ?? 0)]);
  const active = parts.filter((part) => !part.idle);
  const watermarks = (active.length > 0 ? active : parts).map((part) => part.watermark);
  return {
    name,
    kind,
    received: sumOf(parts, (part) => part.received),
    produced: Object.fromEntries(produced),
    watermark: parts.length > 0 ? Math.min(...watermarks) : NOT_STARTED,
    idle: parts.length > 0 && active.length === 0,
    partial: parts.length < shardCount,
  };
}

function sumOf<T>(items: readonly T[], numberOf: (item: T) => number): number {
  return items.reduce((sum, item) => sum + numberOf(item), 0);
}
