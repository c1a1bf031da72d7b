import type { ServerWritableStream } from "@grpc/grpc-js";
import type { millrace } from "../../generated/log.js";
import type { LogAddress } from "../../log/catalog.js";
import { parseLogCursor, WHOLE_LOG } from "../../log/cursor.js";
import type { Logs } from "../../log/logs.js";
import type { Page, PageSize, Start } from "../../log/read.js";
import { LogRefusal, quoted } from "../../log/refusal.js";
import { isTime } from "../../model/record.js";
import { type ContentForm, encodePage } from "./encode-page.js";
import { optionalNumber } from "./protocol.js";

const MAX_PAGE_RECORDS = 10_000;
const PAGE_BYTES: Readonly<Record<ContentForm, number>> = { data: 1 << 20, text: 1 << 20, value: 256 << 10 };

export type FollowCall = ServerWritableStream<millrace.v1.ReadRequest, Uint8Array>;

/** A ReadRequest that has been checked. */
interface Reading extends LogAddress {
  readonly shard: number;
  readonly start: Start;
  readonly size: PageSize;
  readonly form: ContentForm;
}

export function readOnce(logs: Logs, request: millrace.v1.ReadRequest): Uint8Array {
  const reading = readingOf(request);
  return encodePage(pageOf(logs, reading), reading.form);
}

/** The next page is read only when the last has left, so a subscriber that does not read costs one page of memory. */
export async function follow(logs: Logs, call: FollowCall): Promise<void> {
  let reading = readingOf(call.request);
  let resume = (): void => {};
  const until = (begin?: () => void): Promise<void> =>
    new Promise((resolve) => {
      resume = resolve;
      begin?.();
    });
  let isWriting = false;
  const stopWatching = logs.loop.watch(reading.log, () => isWriting || resume());
  call.on("close", () => resume());
  try {
    for (let shown: Page | undefined; call.writable && !shown?.ended; ) {
      const page = pageOf(logs, reading);
      isWriting = page.cursor.count !== shown?.cursor.count || page.ended || page.watermark !== shown.watermark;
      await until(isWriting ? () => call.write(encodePage(page, reading.form), () => resume()) : undefined);
      reading = { ...reading, logId: page.cursor.logId, start: page.cursor };
      shown = page;
    }
  } finally {
    stopWatching();
  }
}

function pageOf(logs: Logs, reading: Reading): Page {
  return logs.read(reading, reading.shard, reading.start, reading.size);
}

function readingOf(request: millrace.v1.ReadRequest): Reading {
  const { log, logId, shard, from, asData, asValues } = request;
  if (asData && asValues) throw invalid("ask for as_data or for as_values, not both");
  const form: ContentForm = asData ? "data" : asValues ? "value" : "text";
  const size = { records: Math.min(request.limit || MAX_PAGE_RECORDS, MAX_PAGE_RECORDS), sizeBytes: PAGE_BYTES[form] };
  const { firstSlot, endSlot } = request;
  const reading = { log, logId, shard, size: endSlot > 0 ? { ...size, slots: { firstSlot, endSlot } } : size, form };

  const sequence = optionalNumber(request.fromSequence);
  if (sequence !== undefined) {
    if (shard === WHOLE_LOG) throw invalid("a sequence number belongs to a shard; say which");
    if (sequence === 0) throw invalid("sequence numbers start at 1");
    return { ...reading, start: { count: sequence - 1 } };
  }
  const timeMs = optionalNumber(request.fromTimeMs);
  if (timeMs !== undefined) {
    if (!isTime(timeMs)) throw invalid(`${timeMs} is not a time in milliseconds`);
    return { ...reading, start: { timeMs } };
  }
  if (!from || from === "oldest" || from === "newest")
    return { ...reading, start: from === "newest" ? from : "oldest" };
  const cursor = parseLogCursor(from);
  if (!cursor) throw invalid(`${quoted(from)} is not "oldest", "newest" or a cursor`);
  if (logId !== "" && logId !== cursor.logId) throw invalid(`the cursor ${from} is not of the log ${quoted(logId)}`);
  if (shard !== WHOLE_LOG && shard !== cursor.shard) throw invalid(`the cursor ${from} is not of shard ${shard}`);
  return { ...reading, logId: cursor.logId, shard: cursor.shard, start: cursor };
}

function invalid(problem: string): LogRefusal {
  return new LogRefusal("INVALID_ARGUMENT", problem);
}
