import { createRequire } from "node:module";
import { maskedCrc32c } from "./checksum.js";
import { VarintReader } from "./varint-reader.js";

// A LevelDB table. A handle is a block's offset and size, as varints.
//
//   table:    data blocks | filter block | meta index | index | footer
//   block:    contents | compression (1) | masked CRC-32C of both (4)
//   contents: (shared key length, own key length, value length, own key, value)... | restarts (4 each) | count (4)
//   footer:   handle of the meta index | handle of the index | padding | magic (8)
//
// An index has an entry for each block: a key that none of the block's exceeds, and its handle.

const FOOTER_BYTES = 48;
const MAGIC = 0xdb4775248b80fb57n;
const UNCOMPRESSED = 0;

/** A table holds each write to a key, the latest first: key | kind (1) | sequence (7). */
export interface TableKey {
  readonly key: Buffer;
  readonly sequence: number;
}

export function tableKeyOf(bytes: Buffer): TableKey {
  return { key: bytes.subarray(0, -8), sequence: Number(bytes.readBigUInt64LE(bytes.length - 8) >> 8n) };
}

/** True when the footer, both indexes and every block that they list match their checksums. */
export function isTableIntact(table: Buffer): boolean {
  const isIntact = unlessGarbled(() => {
    for (const index of indexesOf(table))
      for (const [, handle] of entriesOf(index)) blockAt(table, new VarintReader(handle));
    return true;
  });
  return isIntact ?? false;
}

/** Undefined when the table lacks the key, or is garbled on the way to it. */
export function latestValueIn(table: Buffer, key: Buffer): Buffer | undefined {
  return unlessGarbled(() => {
    for (const [bound, handle] of entriesOf(indexesOf(table)[1])) {
      if (tableKeyOf(bound).key.compare(key) < 0) continue;
      for (const [found, value] of entriesOf(blockAt(table, new VarintReader(handle)))) {
        if (tableKeyOf(found).key.equals(key)) return value;
      }
    }
    return undefined;
  });
}

/** A table with no rows, whose two indexes are the same empty block. */
export function emptyTable(): Buffer {
  const block = Buffer.from([0, 0, 0, 0, 1, 0, 0, 0, UNCOMPRESSED]);
  const table = Buffer.concat([block, Buffer.alloc(4 + FOOTER_BYTES)]);
  const footer = table.writeUInt32LE(maskedCrc32c(block), block.length);
  table.set([0, block.length - 1, 0, block.length - 1], footer);
  table.writeBigUInt64LE(MAGIC, table.length - 8);
  return table;
}

/** The functions below throw a RangeError for a wrong checksum, as `Buffer` does for a handle that points outside. */
function unlessGarbled<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

function indexesOf(table: Buffer): [metaIndex: Buffer, index: Buffer] {
  if (table.readBigUInt64LE(table.length - 8) !== MAGIC) throw new RangeError("not a table");
  const footer = new VarintReader(table.subarray(-FOOTER_BYTES));
  return [blockAt(table, footer), blockAt(table, footer)];
}

/** Reads a handle, and gives its block's contents and compression byte. */
function blockAt(table: Buffer, handle: VarintReader): Buffer {
  const offset = handle.varint();
  const end = offset + handle.varint() + 1;
  const block = table.subarray(offset, end);
  if (table.readUInt32LE(end) !== maskedCrc32c(block)) throw new RangeError("a wrong checksum");
  return block;
}

function* entriesOf(block: Buffer): Generator<[key: Buffer, value: Buffer]> {
  const contents = contentsOf(block);
  const restarts = contents.readUInt32LE(contents.length - 4);
  const entries = new VarintReader(contents.subarray(0, contents.length - 4 * (restarts + 1)));
  for (let key: Buffer = Buffer.alloc(0); !entries.done; ) {
    const [sharedBytes, ownBytes, valueBytes] = [entries.varint(), entries.varint(), entries.varint()];
    const own = entries.take(ownBytes);
    key = sharedBytes === 0 ? own : Buffer.concat([key.subarray(0, sharedBytes), own]);
    yield [key, entries.take(valueBytes)];
  }
}

function contentsOf(block: Buffer): Buffer {
  const contents = block.subarray(0, -1);
  if (block.at(-1) === UNCOMPRESSED) return contents;
  const snappy = createRequire(import.meta.url)("snappyjs") as { uncompress(compressed: Buffer): Buffer };
  return snappy.uncompress(contents);
}
