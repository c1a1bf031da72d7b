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
import type { ConsumeOptions, LeasedShard } from "./consumer-types.js";
import { followPages, getPage } from "./reading.js";
import type {
  CreateLogOptions,
  LogDescription,
  LogName,
  LogPage,
  LogReadOptions,
  LogReceipt,
  LogWriter,
  NewLogRecord,
  ProducerOptions,
} from "./types.js";
import { BatchingLogWriter } from "./writer.js";

/**
 * A connection to a log server. Every call is retried while the server is out of reach, and takes effect once.
 *
 * @example
 * const logs = connectLogs("127.0.0.1:7500");
 * await logs.append("clicks", [{ key: "ada", value: { page: "/" } }]);
 * for await (const { records } of logs.subscribe("clicks")) console.log(records.length);
 */
export interface LogClient {
  create(name: string, options?: CreateLogOptions): Promise<LogDescription>;
  list(): Promise<Omit<LogDescription, "shards" | "producers" | "groups">[]>;
  describe(log: LogName): Promise<LogDescription>;
  delete(log: LogName): Promise<void>;
  /** `atSlot` is the first slot of the second child; by default the middle. */
  split(log: LogName, shard: number, options?: { readonly atSlot?: number | undefined }): Promise<LogDescription>;
  merge(log: LogName, shard: number, neighbour: number): Promise<LogDescription>;
  /** A released producer stops holding the watermark until it sends another. A forgotten one also starts from 1. */
  setProducers(
    log: LogName,
    changes: { readonly [Change in "declare" | "release" | "forget"]?: readonly string[] | undefined },
  ): Promise<LogDescription>;
  /**
   * Appends up to 10,000 records or 4 MiB, all or none, and resolves once they are committed. A `watermark` or `end`
   * follows them. A producer's calls take effect in the order in which they were made, awaited or not.
   */
  append<T>(
    log: LogName,
    records: Iterable<NewLogRecord<T>>,
    options?: ProducerOptions & { readonly watermark?: number | Date | undefined; readonly end?: boolean | undefined },
  ): Promise<LogReceipt>;
  /** `onReceipt` is called for each batch, in order, once it is committed. */
  writer<T>(log: LogName, options?: ProducerOptions & { onReceipt?(receipt: LogReceipt): void }): LogWriter<T>;
  /** One page, without waiting for more. */
  get<T>(log: LogName, options?: LogReadOptions): Promise<LogPage<T>>;
  /**
   * A page at once, and another whenever there are records or the watermark moves: each record once, across broken
   * connections and restarts. It ends after a page that is `ended`, on `signal`, or when the client is closed.
   */
  subscribe<T>(
    log: LogName,
    options?: LogReadOptions & { readonly signal?: AbortSignal | undefined },
  ): AsyncIterable<LogPage<T>>;
  /**
   * Joins a consumer group, and calls `process` for each shard that this member is given, parents before their
   * children. Resolves once it has left: on `signal`, or at the log's end. If a processor throws, it leaves and rejects.
   */
  consume<T>(log: LogName, options: ConsumeOptions, process: (shard: LeasedShard<T>) => Promise<void>): Promise<void>;
  /** Forgets the checkpoints of a group that has no live members. */
  deleteGroup(log: LogName, group: string): Promise<void>;
  /** Ends subscriptions, and fails appends that have no answer. */
  close(): void;
}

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
