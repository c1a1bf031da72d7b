import protobuf from "protobufjs/minimal.js";
import { jsonText } from "../../formats/output/json-text.js";
import { millrace } from "../../generated/log.js";
import type { LogAddress } from "../../log/catalog.js";
import { MAX_APPEND_RECORDS } from "../../log/limits.js";
import type { Append } from "../../log/log.js";
import { RECORD_TAG, type Records, RecordWriter, scanRecords, tooManyRecords } from "../../log/record-format.js";
import { LogRefusal } from "../../log/refusal.js";
import { messageOf } from "../../model/errors.js";
import { fromProtoValue } from "../json-value.js";
import { optionalNumber } from "./protocol.js";

const { AppendRequest } = millrace.v1;

export function decodeAppend(bytes: Buffer): LogAddress & Append {
  try {
    return scanAppend(bytes) ?? decodeAppendPlainly(bytes);
  } catch (error) {
    if (error instanceof LogRefusal) throw error;
    throw new LogRefusal("INVALID_ARGUMENT", `the request is not an AppendRequest: ${messageOf(error)}`);
  }
}

/** Takes records in any form, and rewrites them in the stored one. */
export function decodeAppendPlainly(bytes: Buffer): LogAddress & Append {
  const message = AppendRequest.decode(bytes);
  if (message.records.length > MAX_APPEND_RECORDS) throw tooManyRecords();
  const writer = new RecordWriter();
  for (const [index, record] of (message.records as millrace.v1.LogRecord[]).entries()) {
    const { key, data, text, value, timestampMs, dueMs, origin } = record;
    const content = value ? jsonText(fromProtoValue(value)) : (text ?? data ?? "");
    writer.add(index, key, content, optionalNumber(timestampMs), optionalNumber(dueMs), origin);
  }
  return appendOf(message, scanRecords(writer.take(), 0)!);
}

/** The fast path, for records that come in the stored form: they stay where they are. Undefined for any other. */
export function scanAppend(bytes: Buffer): (LogAddress & Append) | undefined {
  const reader = protobuf.Reader.create(bytes);
  const otherFields: Uint8Array[] = [];
  let records: Records | undefined;
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const tag = reader.uint32();
    if (tag !== RECORD_TAG) {
      otherFields.push(bytes.subarray(start, reader.skipType(tag & 7).pos));
    } else {
      if (records !== undefined) return undefined;
      records = scanRecords(bytes, start);
      if (!records?.slots.length) return undefined;
      reader.pos = records.bounds.at(-1)!;
    }
  }
  return appendOf(AppendRequest.decode(Buffer.concat(otherFields)), records ?? scanRecords(bytes, bytes.length)!);
}

function appendOf(message: millrace.v1.AppendRequest, records: Records): LogAddress & Append {
  const { log, logId, producer, sequence, watermarkMs, end, firstAttempt } = message;
  const numbers = { sequence: Number(sequence), watermark: optionalNumber(watermarkMs) };
  return { log, logId, producer, ...numbers, end, firstAttempt, records };
}
