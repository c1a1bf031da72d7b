import { createRequire } from "node:module";
import { maskedCrc32c } from "./checksum.js";
import { VarintReader } from "./varint-reader.js";

// A LevelDB table. A handle is a block's offset and size, as varints.
//
//   table:   data blocks | filter block | meta index | index | footer
//   block:   contents | compression (1) | masked CRC-32C of both (4)
//   index:   (shared key length, own key length, value length, own key, handle)... | restarts (4 each) | count (4)
//   footer:  handle of the meta index | handle of the index | padding | magic (8)

const FOOTER_BYTES = 48;
const MAGIC = 0xdb4775248b80fb57n;
const UNCOMPRESSED = 0;

/** True when the footer, both indexes and every block that they list match their checksums. */
export function isTableIntact(table: Buffer): boolean {
  if (table.length < FOOTER_BYTES || table.readBigUInt64LE(table.length - 8) !== MAGIC) return false;
  const footer = new VarintReader(table.subarray(-FOOTER_BYTES));
  try {
    return isIndexIntact(table, footer) && isIndexIntact(table, footer);
  } catch (error) {
    if (error instanceof RangeError) return false; // A handle points outside the file.
    throw error;
  }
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

function isIndexIntact(table: Buffer, handle: VarintReader): boolean {
  const block = checkedBlock(table, handle);
  if (block === undefined) return false;
  const index = contentsOf(block);
  const restarts = index.readUInt32LE(index.length - 4);
  const entries = new VarintReader(index.subarray(0, index.length - 4 * (restarts + 1)));
  while (!entries.done) {
    entries.varint();
    const ownKeyBytes = entries.varint();
    entries.varint();
    entries.skip(ownKeyBytes);
    if (checkedBlock(table, entries) === undefined) return false;
  }
  return true;
}

/** Reads a handle, and gives its block's contents and compression byte if they match their checksum. */
function checkedBlock(table: Buffer, handle: VarintReader): Buffer | undefined {
  const offset = handle.varint();
  const end = offset + handle.varint() + 1;
  const block = table.subarray(offset, end);
  return table.readUInt32LE(end) === maskedCrc32c(block) ? block : undefined;
}

function contentsOf(block: Buffer): Buffer {
  const contents = block.subarray(0, -1);
  if (block.at(-1) === UNCOMPRESSED) return contents;
  const snappy = createRequire(import.meta.url)("snappyjs") as { uncompress(compressed: Buffer): Buffer };
  return snappy.uncompress(contents);
}
