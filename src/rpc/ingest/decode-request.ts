import { isAscii, isUtf8 } from "node:buffer";
import protobuf from "protobufjs/minimal.js";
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
    ids: records.map(({ id }) => id),
    jsons: records.map(({ json, value }) => json ?? (value ? jsonText(fromProtoValue(value)) : "")),
    timestamps: records.map(({ timestampMs }) => optionalNumber(timestampMs)),
  };
  return requestOf(message, columns, bytes.length);
}

/**
 * The fast path beside `decodePlainly`, for records that are JSON text. It makes no message for a record, and turns
 * all their bytes into text in one call. Undefined leaves the request to the plain path.
 */
export function scanRequest(bytes: Uint8Array): IngestRequest | undefined {
  const reader = protobuf.Reader.create(bytes);
  const otherFields: Uint8Array[] = [];
  /** For each record, where its id starts and ends, and then its JSON. */
  const bounds: number[] = [];
  const timestamps: (number | undefined)[] = [];
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const tag = reader.uint32();
    if (tag !== RECORDS_TAG) {
      otherFields.push(bytes.subarray(start, reader.skipType(tag & 7).pos));
      continue;
    }
    if (timestamps.length === MAX_REQUEST_RECORDS) throw tooManyRecords();
    const end = reader.uint32() + reader.pos;
    if (end > reader.len) return undefined;
    scanText(reader, end, ID_TAG, bounds);
    scanText(reader, end, JSON_TAG, bounds);
    const isTimed = reader.pos < end && bytes[reader.pos] === TIMESTAMP_TAG;
    timestamps.push(isTimed ? Number(reader.skip(1).int64()) : undefined);
    if (reader.pos !== end) return undefined;
  }
  const texts = textsAt(bytes, bounds);
  return texts && requestOf(SendRequest.decode(Buffer.concat(otherFields)), { ...texts, timestamps }, bytes.length);
}

function scanText(reader: protobuf.Reader, recordEnd: number, tag: number, bounds: number[]): void {
  const sizeBytes = reader.pos < recordEnd && reader.buf[reader.pos] === tag ? reader.skip(1).uint32() : 0;
  bounds.push(reader.pos, reader.skip(sizeBytes).pos);
}

/** Undefined if any is not UTF-8. */
function textsAt(bytes: Uint8Array, bounds: readonly number[]): Pick<Columns, "ids" | "jsons"> | undefined {
  // With the framing between them blanked, one check covers them all.
  const blanked = Buffer.from(bytes.subarray(0, bounds.at(-1) ?? 0));
  for (let index = 0, at = 0; index < bounds.length; index += 2) {
    while (at < bounds[index]!) blanked[at++] = 0;
    at = bounds[index + 1]!;
  }
  const ascii = isAscii(blanked) ? blanked.toString("latin1") : undefined;
  if (ascii === undefined && !isUtf8(blanked)) return undefined;
  const textAt = (index: number): string =>
    ascii?.slice(bounds[index], bounds[index + 1]) ?? blanked.toString("utf8", bounds[index], bounds[index + 1]);
  const ids: string[] = [];
  const jsons: string[] = [];
  for (let index = 0; index < bounds.length; index += 4) {
    ids.push(textAt(index));
    jsons.push(textAt(index + 2));
  }
  return { ids, jsons };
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
