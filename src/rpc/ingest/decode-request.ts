import { isUtf8 } from "node:buffer";
import protobuf from "protobufjs/minimal.js";
import { SEPARATOR, Texts } from "../../formats/input/texts.js";
import { jsonText } from "../../formats/output/json-text.js";
import { millrace } from "../../generated/rpc.js";
import { messageOf } from "../../model/errors.js";
import { fromProtoValue } from "../json-value.js";
import { type IngestRequest, Refusal } from "./intake.js";
import { MAX_REQUEST_RECORDS } from "./limits.js";

const { SendRequest } = millrace.v1;

/** Field numbers with their wire types. */
const RECORDS_TAG = (2 << 3) | 2;
const ID_TAG = (1 << 3) | 2;
const JSON_TAG = (2 << 3) | 2;
const TIMESTAMP_TAG = 4 << 3;

type Columns = Pick<IngestRequest, "ids" | "jsons" | "timestamps">;

export function decodeRequest(bytes: Uint8Array): IngestRequest {
  try {
    return scanRequest(bytes) ?? decodePlainly(bytes);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal("INVALID_ARGUMENT", `the request is not a SendRequest: ${messageOf(error)}`);
  }
}

export function decodePlainly(bytes: Uint8Array): IngestRequest {
  const message = SendRequest.decode(bytes);
  const records = message.records as millrace.v1.SendRecord[];
  if (records.length > MAX_REQUEST_RECORDS) throw tooManyRecords();
  const columns = {
    ids: Texts.of(records.map(({ id }) => id)),
    jsons: Texts.of(records.map(({ json, value }) => json ?? (value ? jsonText(fromProtoValue(value)) : ""))),
    timestamps: records.map(({ timestampMs }) => optionalNumber(timestampMs)),
  };
  return requestOf(message, columns, bytes.length);
}

/** Where each record's id starts and ends, and its JSON. They are reused, so that only what is filled is copied. */
const idBounds = new Int32Array(2 * MAX_REQUEST_RECORDS);
const jsonBounds = new Int32Array(2 * MAX_REQUEST_RECORDS);

/**
 * The fast path beside `decodePlainly`, for records that are JSON text. It makes no message and no string for a
 * record, and only notes where its parts lie. Undefined leaves the request to the plain path.
 */
export function scanRequest(bytes: Uint8Array): IngestRequest | undefined {
  const reader = protobuf.Reader.create(bytes);
  const otherFields: Uint8Array[] = [];
  const timestamps: (number | undefined)[] = [];
  let count = 0;
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const tag = reader.uint32();
    if (tag !== RECORDS_TAG) {
      otherFields.push(bytes.subarray(start, reader.skipType(tag & 7).pos));
      continue;
    }
    if (count === MAX_REQUEST_RECORDS) throw tooManyRecords();
    const end = reader.uint32() + reader.pos;
    if (end > reader.len) return undefined;
    scanText(reader, end, ID_TAG, idBounds, count);
    scanText(reader, end, JSON_TAG, jsonBounds, count);
    if (reader.pos < end && bytes[reader.pos] === TIMESTAMP_TAG) timestamps[count] = Number(reader.skip(1).int64());
    if (reader.pos !== end) return undefined;
    count++;
  }
  const text = withoutFraming(bytes, count);
  if (!isUtf8(text)) return undefined;
  const [ids, jsons] = [new Texts(text, idBounds.slice(0, 2 * count)), new Texts(text, jsonBounds.slice(0, 2 * count))];
  return requestOf(SendRequest.decode(Buffer.concat(otherFields)), { ids, jsons, timestamps }, bytes.length);
}

function scanText(reader: protobuf.Reader, recordEnd: number, tag: number, bounds: Int32Array, index: number): void {
  const sizeBytes = reader.pos < recordEnd && reader.buf[reader.pos] === tag ? reader.skip(1).uint32() : 0;
  bounds[2 * index] = reader.pos;
  bounds[2 * index + 1] = reader.skip(sizeBytes).pos;
}

/** A copy with separators in place of all but the texts, so that one check of UTF-8 covers them all. */
function withoutFraming(bytes: Uint8Array, count: number): Buffer {
  const end = count === 0 ? 0 : jsonBounds[2 * count - 1]!;
  const text = Buffer.allocUnsafe(end + 1);
  text.set(bytes.subarray(0, end));
  for (let index = 0, at = 0; index < 2 * count; index += 2) {
    while (at < idBounds[index]!) text[at++] = SEPARATOR;
    for (at = idBounds[index + 1]!; at < jsonBounds[index]!; ) text[at++] = SEPARATOR;
    at = jsonBounds[index + 1]!;
  }
  text[end] = SEPARATOR;
  return text;
}

function requestOf(message: millrace.v1.SendRequest, columns: Columns, sizeBytes: number): IngestRequest {
  const { source, producer, sequence, watermarkMs } = message;
  const numbers = { sequence: Number(sequence), watermarkMs: optionalNumber(watermarkMs), sizeBytes };
  return { source, producer, ...numbers, ...columns };
}

function optionalNumber(int64: unknown): number | undefined {
  return int64 === null || int64 === undefined ? undefined : Number(int64);
}

function tooManyRecords(): Refusal {
  return new Refusal("RESOURCE_EXHAUSTED", `a request holds at most ${MAX_REQUEST_RECORDS} records; send several`);
}
