import { isUtf8 } from "node:buffer";
import type { LogPage, LogRecord } from "../client/index.js";
import type { LogReadOptions } from "../client/log/types.js";
import { parseLogCursor } from "../log/cursor.js";
import { MillraceError } from "../model/errors.js";
import { usageError } from "./exit.js";
import type { ClientFlags } from "./job-client.js";
import { timeText, withLogs } from "./log-client.js";
import { logger } from "./logger.js";
import { print } from "./print.js";
import { stopSignal } from "./stop-signal.js";
import { timeIn } from "./time-flag.js";

interface GetFlags extends ClientFlags {
  readonly shard?: number;
  readonly from?: string;
  readonly sequence?: number;
  readonly limit?: number;
  readonly follow?: boolean;
  readonly values?: boolean;
  readonly watermarks?: boolean;
}

export async function printRecords(log: string, flags: GetFlags): Promise<void> {
  const from = startIn(flags);
  let left = flags.limit ?? Number.POSITIVE_INFINITY;
  let shownWatermark = Number.NEGATIVE_INFINITY;
  const watermarkLine = (watermark: number): string => {
    if (!flags.watermarks || watermark <= shownWatermark) return "";
    shownWatermark = watermark;
    return `${JSON.stringify({ watermark: timeText(watermark) })}\n`;
  };
  const recordLine = (record: LogRecord): string =>
    flags.values ? valueLine(record) : watermarkLine(record.watermark) + fullLine(record);

  await withLogs(flags, async (logs) => {
    stopSignal().addEventListener("abort", () => logs.close());
    let reached: Pick<LogPage, "cursor" | "children"> | undefined;
    try {
      for await (const page of logs.subscribe(log, { shard: flags.shard, from })) {
        const records = page.records.slice(0, left);
        const isWhole = records.length === page.records.length;
        if (!(await print(records.map(recordLine).join("") + (isWhole ? watermarkLine(page.watermark) : "")))) {
          reached = undefined;
          break;
        }
        reached = isWhole ? page : { cursor: records.at(-1)!.cursor, children: [] };
        left -= records.length;
        if (left === 0 || (page.caughtUp && !flags.follow)) break;
      }
    } finally {
      if (reached) logger.info([wayOn(reached)]);
    }
  });
}

function startIn({ shard, from = "oldest", sequence }: GetFlags): LogReadOptions["from"] {
  if (sequence !== undefined && shard === undefined) throw usageError("--sequence belongs to a shard; give --shard");
  if (sequence !== undefined) return { sequence };
  if (from === "oldest" || from === "newest" || parseLogCursor(from)) return from;
  // Digits alone would read as a time since the epoch, although a sequence number is at least as likely to be meant.
  if (!/^\d{4}-/.test(from)) {
    const places = "oldest, newest, a cursor, or a time like 2026-02-01T00:00:00Z";
    throw usageError(`--from: ${JSON.stringify(from)} is not ${places}; for a sequence number, give --sequence`);
  }
  return { time: timeIn(from, "--from") };
}

function wayOn({ cursor, children }: Pick<LogPage, "cursor" | "children">): string {
  if (children.length === 0) return `To go on from here: --from ${cursor}`;
  return `The shard is closed, and has been read to its end. Its keys went to ${children.join(" and ")}.`;
}

function fullLine({ shard, sequence, key, timestamp, due, appendTime, data }: LogRecord): string {
  const times = { timestamp: timeText(timestamp), due: due > timestamp ? timeText(due) : undefined };
  const fields = JSON.stringify({ shard, sequence, key, ...times, appendTime: timeText(appendTime) });
  const json = jsonIn(data);
  const content = json === undefined ? `"data":"${data.toString("base64")}"` : `"value":${json}`;
  return `${fields.slice(0, -1)},${content}}\n`;
}

function valueLine({ shard, sequence, data }: LogRecord): string {
  const json = jsonIn(data);
  if (json !== undefined) return `${json}\n`;
  const problem = `record ${sequence} of shard ${shard} is not JSON; without --values it is printed as base64`;
  throw new MillraceError("FIX_INPUT", problem);
}

/** As it was written, so that no number is rounded, but on one line. Undefined if the bytes are not JSON. */
function jsonIn(data: Buffer): string | undefined {
  if (!isUtf8(data)) return undefined;
  const text = data.toString();
  try {
    JSON.parse(text);
  } catch {
    return undefined;
  }
  return text.replace(/[\r\n]+/g, " ").trim();
}
