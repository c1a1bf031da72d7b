import { isUtf8 } from "node:buffer";
import protobuf from "protobufjs/minimal.js";
import { millrace } from "../../generated/log.js";
import { logCursorText } from "../../log/cursor.js";
import type { Batch, Page } from "../../log/read.js";
import { fromExactJsonText, toProtoValue } from "../json-value.js";
import { watermarkToWire } from "./protocol.js";

const { LogBatch, ReadResponse } = millrace.v1;

const BATCHES_TAG = (2 << 3) | 2;
/** Each level of JSON is three of protobuf's, and parsers refuse more than 100 of those. */
const MAX_VALUE_DEPTH = 30;
/** As a message, JSON can take six times its size, and must still fit in a response. */
const MAX_VALUE_BYTES = 256 << 10;

export type ContentForm = "data" | "text" | "value";

/** An encoded ReadResponse. As `data`, records go out as they are stored. */
export function encodePage(page: Page, form: ContentForm): Uint8Array {
  const { cursor, caughtUp, ended } = page;
  const place = { logId: cursor.logId, cursor: logCursorText(cursor), watermarkMs: watermarkToWire(page.watermark) };
  const response = { ...place, caughtUp, ended, children: [...page.children] };
  if (form !== "data") {
    const batches = page.batches.map((batch) => ({ ...headerOf(batch), records: readable(batch, form) }));
    return ReadResponse.encode({ ...response, batches }).finish();
  }
  const pieces = page.batches.flatMap((batch) => {
    const header = LogBatch.encode(headerOf(batch)).finish();
    const framing = protobuf.Writer.create().uint32(BATCHES_TAG);
    return [framing.uint32(header.length + batch.records.length).finish(), header, batch.records];
  });
  return Buffer.concat([ReadResponse.encode(response).finish(), ...pieces]);
}

function headerOf({ shard, sequence, block, appendTimeMs, watermark }: Batch): millrace.v1.ILogBatch {
  return { shard, sequence, block, appendTimeMs, watermarkMs: watermarkToWire(watermark) };
}

function readable(batch: Batch, form: ContentForm): millrace.v1.ILogRecord[] {
  return LogBatch.decode(batch.records).records.map(({ key, data, timestampMs, dueMs, origin }) => ({
    key,
    ...contentOf((data as Buffer | null) ?? Buffer.alloc(0), form),
    timestampMs: timestampMs ?? batch.appendTimeMs,
    dueMs,
    origin,
  }));
}

function contentOf(data: Buffer, form: ContentForm): millrace.v1.ILogRecord {
  if (!isUtf8(data)) return { data };
  const text = data.toString();
  if (form === "text" || data.length > MAX_VALUE_BYTES) return { text };
  try {
    const json = fromExactJsonText(text);
    return isWithinDepth(json, MAX_VALUE_DEPTH) ? { value: toProtoValue(json) } : { text };
  } catch {
    return { text };
  }
}

function isWithinDepth(json: unknown, depth: number): boolean {
  if (typeof json !== "object" || json === null) return true;
  return depth > 0 && Object.values(json).every((member) => isWithinDepth(member, depth - 1));
}
