import type { millrace } from "../../generated/log.js";
import { stopping } from "../../log/commit-loop.js";
import type { Logs } from "../../log/logs.js";
import { LogRefusal } from "../../log/refusal.js";
import type { RpcService } from "../method.js";
import { type AppendCall, takeAppends } from "./append-stream.js";
import { decodeAppend } from "./decode-append.js";
import { descriptionOf, summaryOf } from "./describe.js";
import { answering, logFailure } from "./failure.js";
import { LOG_METHODS } from "./protocol.js";
import { type FollowCall, follow, readOnce } from "./reading.js";

type StreamCall = AppendCall | FollowCall;

export function logService(logs: Logs): RpcService {
  const streams = new Set<StreamCall>();
  const streaming =
    <Call extends StreamCall>(serve: (logs: Logs, call: Call) => Promise<void>) =>
    async (call: Call): Promise<void> => {
      streams.add(call);
      const failure = await serve(logs, call).catch(logFailure);
      if (!streams.delete(call) || !call.writable) return;
      if (failure) fail(call, failure);
      else call.end();
    };

  return {
    definition: LOG_METHODS,
    implementation: {
      create: answering(async (request: millrace.v1.CreateLogRequest) => {
        const { log, shards, producers, requestId } = request;
        const retention = { retentionMs: Number(request.retentionMs), retentionBytes: Number(request.retentionBytes) };
        return descriptionOf(await logs.create({ log, shards, producers, requestId, ...retention }));
      }),
      list: answering(async () => ({ logs: (await logs.list()).map(summaryOf) })),
      describe: answering((request: millrace.v1.DescribeLogRequest) => logs.describe(request).then(descriptionOf)),
      delete: answering((request: millrace.v1.DeleteLogRequest) => logs.delete(request).then(() => ({}))),
      split: answering((request: millrace.v1.SplitLogShardRequest) =>
        logs.split(request, request.shard, request.atSlot ?? undefined, request.requestId).then(descriptionOf),
      ),
      merge: answering((request: millrace.v1.MergeLogShardsRequest) =>
        logs.merge(request, request.shards, request.requestId).then(descriptionOf),
      ),
      setProducers: answering((request: millrace.v1.SetProducersRequest) =>
        logs.setProducers(request, request).then(descriptionOf),
      ),
      append: answering(async (bytes: Buffer) => {
        if (logs.loop.isOverloaded) throw new LogRefusal("UNAVAILABLE", "the server's queue is full; try again");
        return logs.append(decodeAppend(bytes));
      }),
      read: answering(async (request: millrace.v1.ReadRequest) => readOnce(logs, request)),
      appendStream: streaming(takeAppends),
      follow: streaming(follow),
    },
    close(): void {
      for (const call of streams) fail(call, logFailure(stopping()));
      streams.clear();
    },
  };
}

function fail(call: NodeJS.EventEmitter, failure: object): void {
  call.emit("error", failure);
}
