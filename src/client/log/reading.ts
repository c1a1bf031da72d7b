import type { millrace } from "../../generated/log.js";
import { type LogCursor, logCursorText, parseLogCursor } from "../../log/cursor.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import { isTime } from "../../model/record.js";
import { fromExactJsonText } from "../../rpc/json-value.js";
import { LOG_METHODS, optionalNumber, watermarkFromWire } from "../../rpc/log/protocol.js";
import { follow } from "../follow.js";
import type { Route } from "../retry.js";
import { timeOf } from "./append-builder.js";
import { addressOf, callLog, countIn } from "./calls.js";
import type { LogName, LogPage, LogReadOptions, LogRecord } from "./types.js";

const NO_BYTES = Buffer.alloc(0);

export async function getPage<T>(route: Route, log: LogName, options: LogReadOptions): Promise<LogPage<T>> {
  return pageOf<T>(await callLog(route, LOG_METHODS.read, requestOf(log, options)));
}

export async function* followPages<T>(
  route: Route,
  log: LogName,
  options: LogReadOptions & { readonly signal?: AbortSignal | undefined },
): AsyncGenerator<LogPage<T>> {
  const first = requestOf(log, options);
  let shown: Pick<LogPage, "cursor" | "watermark"> | undefined;
  const request = (): millrace.v1.IReadRequest =>
    shown ? { log: first.log, limit: first.limit, asData: true, from: shown.cursor } : first;
  for await (const response of follow(route, LOG_METHODS.follow, request, options.signal)) {
    const page = pageOf<T>(response);
    const { cursor, watermark, ended } = page;
    if (cursor !== shown?.cursor || watermark !== shown.watermark || ended) yield page;
    if (ended) return;
    shown = { cursor, watermark };
  }
}

function requestOf(log: LogName, { shard, from = "oldest", limit }: LogReadOptions): millrace.v1.IReadRequest {
  const request = { ...addressOf(log), shard: countIn(shard, "shard"), limit: countIn(limit, "limit"), asData: true };
  if (typeof from === "string") return { ...request, from };
  if ("sequence" in from) {
    return { ...request, fromSequence: countIn(from.sequence, "from.sequence", Number.MAX_SAFE_INTEGER) };
  }
  const fromTimeMs = timeOf(from.time);
  if (isTime(fromTimeMs)) return { ...request, fromTimeMs };
  throw new MillraceError("FIX_USAGE", `from.time: ${from.time} is not a time`);
}

function pageOf<T>(response: millrace.v1.ReadResponse): LogPage<T> {
  const { logId, cursor, caughtUp, ended, children } = response;
  const batches = response.batches as millrace.v1.LogBatch[];
  const end = parseLogCursor(cursor)!;
  const records: LogRecord<T>[] = [];
  let count = batches.reduce((before, batch) => before - batch.records.length, end.count);
  for (const batch of batches) {
    const shared = {
      shard: batch.shard,
      appendTime: Number(batch.appendTimeMs),
      watermark: watermarkFromWire(batch.watermarkMs),
      end,
    };
    let sequence = Number(batch.sequence);
    for (const message of batch.records as millrace.v1.LogRecord[]) {
      records.push(new ReadRecord<T>(message, shared, sequence++, ++count));
    }
  }
  return { logId, records, cursor, watermark: watermarkFromWire(response.watermarkMs), caughtUp, ended, children };
}

class ReadRecord<T> implements LogRecord<T> {
  readonly shard: number;
  readonly sequence: number;
  readonly key: string;
  readonly data: Buffer;
  readonly timestamp: number;
  readonly due: number;
  readonly origin: Uint8Array;
  readonly appendTime: number;
  readonly watermark: number;
  readonly #pageEnd: LogCursor;
  readonly #count: number;

  constructor(
    { key, data, timestampMs, dueMs, origin }: millrace.v1.LogRecord,
    batch: Pick<LogRecord, "shard" | "appendTime" | "watermark"> & { readonly end: LogCursor },
    sequence: number,
    count: number,
  ) {
    this.shard = batch.shard;
    this.sequence = sequence;
    this.key = key;
    this.data = (data as Buffer | null) ?? NO_BYTES;
    this.timestamp = optionalNumber(timestampMs) ?? batch.appendTime;
    this.due = Math.max(this.timestamp, optionalNumber(dueMs) ?? this.timestamp);
    this.origin = origin.length > 0 ? origin : NO_BYTES;
    this.appendTime = batch.appendTime;
    this.watermark = batch.watermark;
    this.#pageEnd = batch.end;
    this.#count = count;
  }

  get value(): T {
    try {
      return fromExactJsonText(this.data.toString()) as T;
    } catch (error) {
      const problem = `record ${this.sequence} of shard ${this.shard} is not JSON (${messageOf(error)})`;
      throw new MillraceError("FIX_INPUT", `${problem}; its bytes are in \`data\``, { cause: error });
    }
  }

  get cursor(): string {
    return logCursorText({ ...this.#pageEnd, count: this.#count });
  }
}
