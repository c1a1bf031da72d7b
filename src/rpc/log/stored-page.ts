import protobuf from "protobufjs/minimal.js";
import { millrace } from "../../generated/log.js";
import { RECORD_TAG } from "../../log/record-format.js";
import { watermarkFromWire } from "./protocol.js";

const { LogBatch, ReadResponse } = millrace.v1;

const BATCHES_TAG = (2 << 3) | 2;

/** Consecutive records of one shard and block, as `record-format.ts` has them. */
export interface StoredBatch {
  readonly shard: number;
  readonly sequence: number;
  readonly block: number;
  readonly appendTimeMs: number;
  readonly records: Buffer;
}

/** A page of a whole log, with no object made for a record. */
export interface StoredPage {
  readonly batches: readonly StoredBatch[];
  readonly cursor: string;
  readonly watermark: number;
  readonly caughtUp: boolean;
  readonly ended: boolean;
}

/** Precondition: the page was asked for `as_data`, so that each batch's records follow its other fields. */
export function decodeStoredPage(bytes: Buffer): StoredPage {
  const reader = protobuf.Reader.create(bytes);
  const otherFields: Uint8Array[] = [];
  const batches: StoredBatch[] = [];
  while (reader.pos < reader.len) {
    const start = reader.pos;
    const tag = reader.uint32();
    if (tag === BATCHES_TAG) batches.push(decodeBatch(reader.bytes() as Buffer));
    else otherFields.push(bytes.subarray(start, reader.skipType(tag & 7).pos));
  }
  const { cursor, watermarkMs, caughtUp, ended } = ReadResponse.decode(Buffer.concat(otherFields));
  return { batches, cursor, watermark: watermarkFromWire(watermarkMs), caughtUp, ended };
}

function decodeBatch(bytes: Buffer): StoredBatch {
  const reader = protobuf.Reader.create(bytes);
  while (reader.pos < reader.len && bytes[reader.pos] !== RECORD_TAG) reader.skipType(reader.uint32() & 7);
  const { shard, sequence, block, appendTimeMs } = LogBatch.decode(bytes.subarray(0, reader.pos));
  const numbers = { sequence: Number(sequence), block: Number(block), appendTimeMs: Number(appendTimeMs) };
  return { shard, ...numbers, records: bytes.subarray(reader.pos) };
}
