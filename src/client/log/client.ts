import { randomUUID } from "node:crypto";
import type { millrace } from "../../generated/log.js";
import { durationMs } from "../../model/duration.js";
import { GROUP_METHODS, LOG_METHODS } from "../../rpc/log/protocol.js";
import { CallError } from "../call-error.js";
import { type ClientOptions, openRoute } from "../route.js";
import { AppendBuilder } from "./append-builder.js";
import { AppendStream } from "./append-stream.js";
import { addressOf, callLog, countIn, descriptionIn, summaryIn } from "./calls.js";
import { Consumer } from "./consumer.js";
import { followPages, getPage } from "./reading.js";
import type { LogClient, LogDescription, LogName, LogReceipt } from "./types.js";
import { BatchingLogWriter } from "./writer.js";

/**
 * Makes a client for the log server at HOST:PORT. It connects on first use. For a cluster, give a list of its servers.
 * For a server that may come back at another address, give a function, which is asked before each attempt.
 *
 * @example
 * const logs = connectLogs("logs.internal:7500", { security: { token: process.env.MILLRACE_TOKEN } });
 */
export function connectLogs(
  address: string | readonly string[] | (() => string | Promise<string>),
  options: ClientOptions = {},
): LogClient {
  const { route, close } = openRoute(address, options, "log server");
  /** What `append` has used, by the log's name and then by its id and the producer. */
  const streams = new Map<string, Map<string, AppendStream>>();

  const streamTo = (log: LogName, producer: string | undefined): AppendStream => {
    const { log: name, logId } = addressOf(log);
    const ofLog = streams.get(name) ?? new Map<string, AppendStream>();
    const key = `${logId} ${producer ?? ""}`;
    const known = ofLog.get(key);
    const stream = known && !known.failure ? known : new AppendStream(route, log, producer);
    streams.set(name, ofLog.set(key, stream));
    return stream;
  };
  /** For when this client has itself made what the streams know of a log untrue. */
  const forgetStreams = (log: LogName): void => {
    const name = addressOf(log).log;
    for (const stream of streams.get(name)?.values() ?? []) stream.end();
    streams.delete(name);
  };
  const describe = async (log: LogName): Promise<LogDescription> =>
    descriptionIn(await callLog(route, LOG_METHODS.describe, addressOf(log)));

  return {
    async create(log, { shards, retention, retentionBytes, producers = [] } = {}): Promise<LogDescription> {
      const response = await callLog(route, LOG_METHODS.create, {
        log,
        shards: countIn(shards, "shards"),
        retentionMs: retention === undefined ? undefined : retentionIn(retention),
        retentionBytes: countIn(retentionBytes, "retentionBytes", Number.MAX_SAFE_INTEGER),
        producers: [...producers],
        requestId: randomUUID(),
      });
      forgetStreams(log);
      return descriptionIn(response);
    },
    list: async () => ((await callLog(route, LOG_METHODS.list, {})).logs as millrace.v1.LogInfo[]).map(summaryIn),
    describe,
    async delete(log): Promise<void> {
      // With its id, a retry cannot reach a new log of the same name, and finding none means that it has been done.
      await callLog(route, LOG_METHODS.delete, addressOf(await describe(log))).catch((error: unknown) => {
        if (!(error instanceof CallError && error.status === "NOT_FOUND")) throw error;
      });
      forgetStreams(log);
    },
    async split(log, shard, { atSlot } = {}): Promise<LogDescription> {
      const request = { shard: countIn(shard, "shard"), atSlot: countIn(atSlot, "atSlot"), requestId: randomUUID() };
      return descriptionIn(await callLog(route, LOG_METHODS.split, { ...addressOf(log), ...request }));
    },
    async merge(log, ...ids): Promise<LogDescription> {
      const request = { shards: ids.map((id) => countIn(id, "shard")), requestId: randomUUID() };
      return descriptionIn(await callLog(route, LOG_METHODS.merge, { ...addressOf(log), ...request }));
    },
    async setProducers(log, { declare = [], release = [], forget = [] }): Promise<LogDescription> {
      const changes = { declare: [...declare], release: [...release], forget: [...forget] };
      const response = await callLog(route, LOG_METHODS.setProducers, { ...addressOf(log), ...changes });
      if (forget.length > 0) forgetStreams(log);
      return descriptionIn(response);
    },
    async append(log, records, { watermark, end, ...producing } = {}): Promise<LogReceipt> {
      const builder = new AppendBuilder(producing);
      for (const record of records) builder.add(record);
      return streamTo(log, producing.producer).send(builder.take(watermark, end));
    },
    writer: (log, producing = {}) => new BatchingLogWriter(route, log, producing),
    get: (log, reading = {}) => getPage(route, log, reading),
    subscribe: <T>(log: LogName, reading = {}) => ({
      [Symbol.asyncIterator]: () => followPages<T>(route, log, reading),
    }),
    consume: async (log, consuming, process) => new Consumer(route, log, consuming, process).run(),
    async deleteGroup(log, group): Promise<void> {
      await callLog(route, GROUP_METHODS.deleteGroup, { ...addressOf(log), group });
    },
    close,
  };
}

function retentionIn(retention: Parameters<typeof durationMs>[0]): number {
  return countIn(durationMs(retention, "retention"), "retention", Number.MAX_SAFE_INTEGER);
}
