/**
 * The keys of a shard's rows. Names and ids are UTF-8; numbers are big-endian.
 *
 *   slot:u16  table 00 id      a cell that belongs to a key; a range of slots is a range of rows
 *   f0 00     table 00 id      a cell that belongs to the shard
 *   f1                         the ShardHead
 *   f2        number:u48       a JournalSegment
 *   f3        number:u48 name  a Bundle or SinkBatch in the named outbox
 *   f4                         the last restore, if there was one
 *   f5                         in a cluster, how far this copy has followed the shard's log
 *   ff ...                     left to the store
 *
 * An id with a lone surrogate has no UTF-8 form, and is written as ff and then its UTF-16 code units.
 */
export const HEAD_KEY: Uint8Array = Buffer.from([0xf1]);
export const RESTORATION_KEY: Uint8Array = Buffer.from([0xf4]);
export const LOG_POSITION_KEY: Uint8Array = Buffer.from([0xf5]);

/** In place of a slot, for cells that belong to the shard. */
export const NO_SLOT = 0xf000;

export function isEngineKey(key: Uint8Array): boolean {
  return key.length > 0 && key[0] !== 0xff;
}

export function cellKey(slot: number, table: string, id: string): Uint8Array {
  const key = asciiCellKey(table, id) ?? plainCellKey(table, id);
  key[0] = slot >> 8;
  key[1] = slot & 0xff;
  return key;
}

function plainCellKey(table: string, id: string): Buffer {
  if (id.isWellFormed()) return Buffer.from(`\0\0${table}\0${id}`);
  return Buffer.concat([Buffer.from(`\0\0${table}\0`), Buffer.from([0xff]), Buffer.from(id, "utf16le")]);
}

/** The fast path beside `plainCellKey`. Undefined unless both texts are ASCII. */
function asciiCellKey(table: string, id: string): Buffer | undefined {
  const key = Buffer.allocUnsafe(3 + table.length + id.length);
  key[2 + table.length] = 0;
  return copyAscii(table, key, 2) && copyAscii(id, key, 3 + table.length) ? key : undefined;
}

function copyAscii(text: string, to: Buffer, at: number): boolean {
  let bits = 0;
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    to[at + index] = unit;
    bits |= unit;
  }
  return bits < 0x80;
}

export function slotOfCellKey(key: Uint8Array): number {
  return (key[0]! << 8) | key[1]!;
}

export function tableOfCellKey(key: Uint8Array): string {
  return Buffer.from(key.subarray(2, key.indexOf(0, 2))).toString();
}

export function idOfCellKey(key: Uint8Array, table: string): string {
  const id = Buffer.from(key.subarray(3 + Buffer.byteLength(table)));
  return id[0] === 0xff ? id.toString("utf16le", 1) : id.toString();
}

/** The bounds of a table's rows in one slot. */
export function slotRange(slot: number, table: string): [from: Uint8Array, to: Uint8Array] {
  const from = cellKey(slot, table, "");
  return [from, Buffer.concat([from.subarray(0, -1), Buffer.from([1])])];
}

export function journalKey(number: number): Uint8Array {
  return numberedKey(0xf2, number, "");
}

export function outboxKey(outbox: string, number: number): Uint8Array {
  return numberedKey(0xf3, number, outbox);
}

function numberedKey(kind: number, number: number, name: string): Uint8Array {
  const key = Buffer.from(`${"\0".repeat(7)}${name}`);
  key[0] = kind;
  key.writeUIntBE(number, 1, 6);
  return key;
}
