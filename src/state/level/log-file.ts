import { maskedCrc32c } from "./checksum.js";

// LevelDB's write-ahead logs and its MANIFEST are rows of 32 KiB blocks. An entry is cut into fragments that
// never cross a block's end, and a rest too small for a header is padding:
//
//   masked CRC-32C of type and data (4) | length (2) | type (1) | data

const BLOCK_BYTES = 32_768;
const HEADER_BYTES = 7;
const WHOLE = 1;
const FIRST = 2;
const LAST = 4;

export interface LogContents {
  /** The complete entries up to the first bad fragment, each as its fragments. */
  readonly entries: readonly (readonly Buffer[])[];
  /** Where a bad fragment stands that is not just the torn end of the last write. */
  readonly damagedAt: number | undefined;
}

/**
 * An entry is begun only once the one before it is synced. So a crash can spoil any part of the last entry, but a
 * bad fragment that is followed by the start of another entry was once good.
 */
export function readLog(file: Buffer): LogContents {
  const entries: Buffer[][] = [];
  let fragments: Buffer[] = [];
  let offset = 0;
  while (offset < file.length) {
    const data = fragmentAt(file, offset);
    if (data === undefined) return { entries, damagedAt: entryStartsAfter(file, offset) ? offset : undefined };
    if (startsEntry(file, offset) !== (fragments.length === 0)) return { entries, damagedAt: offset };
    fragments.push(data);
    const type = typeAt(file, offset);
    if (type === WHOLE || type === LAST) {
      entries.push(fragments);
      fragments = [];
    }
    offset += HEADER_BYTES + data.length;
    if (restOfBlock(offset) < HEADER_BYTES) offset += restOfBlock(offset);
  }
  return { entries, damagedAt: undefined };
}

/** A log of one entry, which must fit in a block. */
export function logOf(entry: Uint8Array): Buffer {
  const log = Buffer.concat([Buffer.alloc(HEADER_BYTES), entry]);
  log.writeUInt16LE(entry.length, 4);
  log[HEADER_BYTES - 1] = WHOLE;
  log.writeUInt32LE(maskedCrc32c(log.subarray(HEADER_BYTES - 1)));
  return log;
}

/** A bad fragment's length cannot be trusted, so every later offset is tried. */
function entryStartsAfter(file: Buffer, badOffset: number): boolean {
  for (let offset = badOffset + 1; offset < file.length; offset++) {
    const data = fragmentAt(file, offset);
    if (data === undefined) continue;
    if (startsEntry(file, offset)) return true;
    offset += HEADER_BYTES + data.length - 1;
  }
  return false;
}

function fragmentAt(file: Buffer, offset: number): Buffer | undefined {
  const type = typeAt(file, offset);
  if (type < WHOLE || type > LAST) return undefined;
  const end = offset + HEADER_BYTES + file.readUInt16LE(offset + 4);
  if (end > file.length || end > offset + restOfBlock(offset)) return undefined;
  const intact = maskedCrc32c(file.subarray(offset + HEADER_BYTES - 1, end)) === file.readUInt32LE(offset);
  return intact ? file.subarray(offset + HEADER_BYTES, end) : undefined;
}

function startsEntry(file: Buffer, offset: number): boolean {
  return typeAt(file, offset) === WHOLE || typeAt(file, offset) === FIRST;
}

function typeAt(file: Buffer, offset: number): number {
  return file[offset + HEADER_BYTES - 1] ?? 0;
}

function restOfBlock(offset: number): number {
  return BLOCK_BYTES - (offset % BLOCK_BYTES);
}
