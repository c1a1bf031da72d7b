import { millrace } from "../generated/log.js";
import { MillraceError } from "../model/errors.js";
import type { Store } from "../state/store.js";

// All logs of a server share one store. Numbers are big-endian; the messages are in stored/v1/log.proto.
//
//   01 | log (4) | block (6) | shard (4)    a block's records of one shard, as `record-format.ts` has them
//   01 | log (4) | block (6) | 0 (4)        StoredReceipts
//   02 | log (4) | block (6)                StoredBlock
//   f8 | log (4)                            StoredGroups
//   f9 | log (4) | row (4)                  StoredGroup
//   fa | log (4) | row (4)                  StoredProducer
//   fb | log (4)                            StoredLogHead
//   fc | log (4)                            StoredLog
//   fd                                      StoredCatalog
//
// A log's blocks are written in the order of their keys and deleted in that order, so what retention drops is two
// ranges. The rows that are rewritten lie together at the end, so that rewriting them drags no old blocks along.

const { StoredBlock } = millrace.stored.v1;

/** A message with all of its fields. */
type Whole<Message> = { [Name in Exclude<keyof Message, "$unknowns">]: Message[Name] };

export type Block = Readonly<Whole<millrace.stored.v1.StoredBlock>>;
export type Shard = Readonly<Whole<millrace.stored.v1.StoredLogShard>>;
export type Settings = Readonly<Omit<Whole<millrace.stored.v1.StoredLog>, "shards"> & { shards: readonly Shard[] }>;
export type Head = Readonly<
  Omit<Whole<millrace.stored.v1.StoredLogHead>, "base" | "tip"> & { base: Block; tip: Block }
>;
export type Receipt = Readonly<Whole<millrace.stored.v1.StoredReceipt>>;
export type ProducerFields = Whole<millrace.stored.v1.StoredProducer>;

/** A log as one commit left it. Nothing in it ever changes. */
export interface LogView {
  /** Its rows are stored under this number, which no other log of the server has had. */
  readonly number: number;
  readonly settings: Settings;
  readonly head: Head;
}

export const CATALOG_KEY = Buffer.of(0xfd);
/** Stands for the shard in the key of a block's receipts. */
export const RECEIPTS = 0;

export function partKey(log: number, block: number, shard: number): Buffer {
  const key = keyOf(0x01, log, 10);
  key.writeUInt32BE(shard, key.writeUIntBE(block, 5, 6));
  return key;
}

export function blockKey(log: number, block: number): Buffer {
  const key = keyOf(0x02, log, 6);
  key.writeUIntBE(block, 5, 6);
  return key;
}

export function groupsKey(log: number): Buffer {
  return keyOf(0xf8, log, 0);
}

export function groupKey(log: number, row: number): Buffer {
  return numberedKey(0xf9, log, row);
}

export function producerKey(log: number, row: number): Buffer {
  return numberedKey(0xfa, log, row);
}

export function headKey(log: number): Buffer {
  return keyOf(0xfb, log, 0);
}

export function settingsKey(log: number): Buffer {
  return keyOf(0xfc, log, 0);
}

export function readBlock(store: Store, log: number, block: number): Block {
  return StoredBlock.decode(readRow(store, blockKey(log, block)));
}

/** A decoded message only inherits the fields that have their default values, so spreading it would lose them. */
export function whole<Message extends object>(message: Message): Whole<Message> {
  const fields: Partial<Message> = {};
  for (const name in message) fields[name] = message[name];
  return fields as Whole<Message>;
}

/** Reads a row that another row says exists. */
export function readRow(store: Store, key: Buffer): Uint8Array {
  const row = store.get(key);
  if (row !== undefined) return row;
  const finding = `row ${key.toString("hex")} is missing`;
  throw new MillraceError("RESTORE_STATE", `the logs' folder is damaged: ${finding}; restore it from a copy`);
}

function numberedKey(kind: number, log: number, row: number): Buffer {
  const key = keyOf(kind, log, 4);
  key.writeUInt32BE(row, 5);
  return key;
}

function keyOf(kind: number, log: number, restBytes: number): Buffer {
  const key = Buffer.allocUnsafe(5 + restBytes);
  key[0] = kind;
  key.writeUInt32BE(log, 1);
  return key;
}
