import type { FileHandle } from "node:fs/promises";
import { crc32 } from "../../state/crc32.js";

/** The fingerprint covers only so much of a file, so that resuming costs the same however long the file is. */
const HEAD_BYTES = 8 * 2 ** 20;
const TAIL_BYTES = 4096;

/** How far the output has come, and a fingerprint by which its file is known again under any name. */
export interface FilePosition {
  readonly offset: number;
  /** CRC-32 of the first `min(offset, HEAD_BYTES)` bytes. */
  readonly headCrc: number;
  /** CRC-32 of the last `tailBytes` before `offset`. */
  readonly tailCrc: number;
  readonly tailBytes: number;
  /** False for stdout, a pipe or a device, where what was written cannot be looked at again. */
  readonly inFile: boolean;
  /** The CSV header's, once there is one. */
  readonly columns: readonly string[] | null;
  /** Absent unless the file was lost, and the output went on in a new one. */
  readonly start?: FileStart | undefined;
}

/** A file holds a header of its own, and then the output from `offset` on. */
export interface FileStart extends Pick<FilePosition, "offset" | "headCrc"> {
  readonly headerBytes: number;
}

export const WHOLE_OUTPUT: FileStart = { offset: 0, headCrc: 0, headerBytes: 0 };

/** Where an offset of the output lies in the file. */
export function placeOf(offset: number, start: FileStart): number {
  return start.headerBytes + offset - start.offset;
}

export function emptyPosition(inFile: boolean): FilePosition {
  return { offset: 0, headCrc: 0, tailCrc: 0, tailBytes: 0, inFile, columns: null };
}

export function advance(from: FilePosition, bytes: Uint8Array, columns: readonly string[] | undefined): FilePosition {
  const tail = bytes.subarray(-TAIL_BYTES);
  return {
    offset: from.offset + bytes.length,
    headCrc: crc32(bytes.subarray(0, Math.max(0, HEAD_BYTES - from.offset)), from.headCrc),
    tailCrc: crc32(tail),
    tailBytes: tail.length,
    inFile: from.inFile,
    columns: columns ?? null,
    ...(from.start && { start: from.start }),
  };
}

/** Whether the file, up to the position, has the position's fingerprint. */
export async function matches(file: FileHandle, position: FilePosition, start: FileStart): Promise<boolean> {
  if (position.offset === start.offset) return true;
  const headEnd = Math.max(start.offset, Math.min(position.offset, HEAD_BYTES));
  const head = await readRange(file, start.headerBytes, placeOf(headEnd, start));
  const end = placeOf(position.offset, start);
  const tail = await readRange(file, end - position.tailBytes, end);
  return crc32(head, start.headCrc) === position.headCrc && crc32(tail) === position.tailCrc;
}

/** Shorter than asked only where the file ends. */
export async function readRange(file: FileHandle, start: number, end: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(end - start);
  let filled = 0;
  while (filled < bytes.length) {
    const { bytesRead } = await file.read(bytes, filled, bytes.length - filled, start + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return bytes.subarray(0, filled);
}
