import { millrace } from "../generated/rpc.js";
import { MillraceError, messageOf } from "../model/errors.js";
import { crc32 } from "../state/crc32.js";

// A backup is written and read from front to back, with no seek. Numbers are little-endian.
//
//   file    "MILLRACE BACKUP\n" | version:u32 | frame ...
//   frame   size:u32 | check:u32 | a BackupFrame of backup.proto, of that size | check:u32
//
// Each check is the CRC-32 of every byte before it in the file, checks left out. So a size is known to be right
// before it is used, and frames cannot be dropped, swapped or taken from another backup unnoticed.

const { BackupFrame } = millrace.stored.v1;

export const MAGIC = Buffer.from("MILLRACE BACKUP\n");
const VERSION = 1;

export type Frame = millrace.stored.v1.IBackupFrame;

export function damagedBackup(name: string, finding: string): MillraceError {
  return new MillraceError("FIX_INPUT", `the backup ${name} is damaged: ${finding}. Use another copy or backup`);
}

/** What `read` makes of a part of a backup that has passed its checks, and yet may have been written wrong. */
export function understood<T>(name: string, part: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw damagedBackup(name, `${part} is garbled (${messageOf(error)})`);
  }
}

export async function* encodeFrames(frames: AsyncIterable<Frame>): AsyncGenerator<Uint8Array> {
  let opening = [MAGIC, word(VERSION)];
  let crc = crc32(Buffer.concat(opening));
  for await (const frame of frames) {
    const content = BackupFrame.encode(frame).finish();
    const size = word(content.length);
    const sizeCrc = crc32(size, crc);
    crc = crc32(content, sizeCrc);
    yield Buffer.concat([...opening, size, word(sizeCrc), content, word(crc)]);
    opening = [];
  }
}

/** Yields only frames that have passed their checks. Whether they make up a whole backup is for the caller to see. */
export async function* decodeFrames(name: string, chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Frame> {
  const input = new ByteQueue(chunks[Symbol.asyncIterator]());
  let crc = 0;
  const take = async (sizeBytes: number): Promise<Buffer> => {
    const bytes = await input.take(sizeBytes);
    if (bytes.length < sizeBytes) throw damagedBackup(name, `it is cut short after ${input.offset} bytes`);
    return bytes;
  };
  const takeChecked = async (sizeBytes: number): Promise<Buffer> => {
    const start = input.offset;
    const bytes = await take(sizeBytes + 4);
    const content = bytes.subarray(0, sizeBytes);
    crc = crc32(content, crc);
    if (crc === bytes.readUInt32LE(sizeBytes)) return content;
    throw damagedBackup(name, `bytes ${start} to ${input.offset - 1} fail their checksum`);
  };
  try {
    const magic = await input.take(MAGIC.length);
    if (!magic.equals(MAGIC.subarray(0, magic.length))) throw notABackup(name, magic);
    const version = await take(4);
    if (version.readUInt32LE() > VERSION) throw newerBackup(name, version.readUInt32LE());
    crc = crc32(version, crc32(magic));
    while (await input.hasMore()) {
      const content = await takeChecked((await takeChecked(4)).readUInt32LE());
      yield understood(name, `the frame that ends at byte ${input.offset}`, () => BackupFrame.decode(content));
    }
  } finally {
    await input.close();
  }
}

function word(value: number): Buffer<ArrayBuffer> {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeUInt32LE(value);
  return bytes;
}

function notABackup(name: string, start: Buffer): MillraceError {
  const isPacked = /^(1f8b|28b52ffd)/.test(start.toString("hex"));
  const wayOut = isPacked ? "It is compressed: unpack it, or pipe it in" : 'Name a file that "millrace backup" wrote';
  return new MillraceError("FIX_INPUT", `${name} is not a Millrace backup. ${wayOut}`);
}

function newerBackup(name: string, version: number): MillraceError {
  const versions = `its format is version ${version}, and this one reads ${VERSION}`;
  return new MillraceError("UPGRADE_MILLRACE", `a newer Millrace wrote the backup ${name}: ${versions}. Upgrade it`);
}

/** Cuts chunks that come in any size to the sizes asked for. */
class ByteQueue {
  /** How many bytes have been taken. */
  offset = 0;
  readonly #chunks: AsyncIterator<Uint8Array>;
  #rest: Uint8Array = new Uint8Array();

  constructor(chunks: AsyncIterator<Uint8Array>) {
    this.#chunks = chunks;
  }

  async hasMore(): Promise<boolean> {
    while (this.#rest.length === 0) {
      const next = await this.#chunks.next();
      if (next.done) return false;
      this.#rest = next.value;
    }
    return true;
  }

  /** Shorter than asked only where the input ends. */
  async take(sizeBytes: number): Promise<Buffer> {
    const pieces: Uint8Array[] = [];
    for (const end = this.offset + sizeBytes; this.offset < end && (await this.hasMore()); ) {
      const piece = this.#rest.subarray(0, end - this.offset);
      this.#rest = this.#rest.subarray(piece.length);
      this.offset += piece.length;
      pieces.push(piece);
    }
    return Buffer.concat(pieces);
  }

  async close(): Promise<void> {
    await this.#chunks.return?.();
  }
}
