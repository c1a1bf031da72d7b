import { type Feed, NO_BYTES, type Peek } from "./feed.js";
import type { FileHandle } from "./input-file.js";

const OVERLAP_BYTES = 256;

/** A regular file in UTF-8, read synchronously. Between peeks it holds only a few bytes. */
export class PlainFeed implements Feed {
  readonly growsInPlace = true;
  storedBytesRead = 0;
  /** The bytes before the released offset. If the file no longer has them there, it was truncated. */
  private overlap: Buffer = NO_BYTES;
  private last: { readonly offset: number; readonly bytes: Buffer } | undefined;

  /** With `scratch`, which other feeds may share, a peek must be used and released before any of them peeks again. */
  constructor(
    private readonly handle: FileHandle,
    private readonly scratch?: Buffer,
  ) {}

  peek(offset: number, sizeBytes: number): Peek {
    const overlap = offset === this.storedBytesRead ? this.overlap : NO_BYTES;
    const start = offset - overlap.length;
    // One byte more than is wanted shows whether this is the end.
    const bytes = this.handle.read(start, overlap.length + sizeBytes + 1, this.scratch);
    if (!bytes?.subarray(0, overlap.length).equals(overlap)) return { bytes: NO_BYTES, beyond: "gone" };
    this.last = { offset: start, bytes };
    const end = overlap.length + sizeBytes;
    return { bytes: bytes.subarray(overlap.length, end), beyond: bytes.length > end ? "more" : "dry" };
  }

  release(offset: number): void {
    const start = Math.max(this.last?.offset ?? 0, offset - OVERLAP_BYTES);
    const overlap = this.last
      ? this.last.bytes.subarray(start - this.last.offset, offset - this.last.offset)
      : this.handle.read(start, offset - start);
    // Copied, and padded if the file is already too short, so that the next peek notices.
    this.overlap = Buffer.alloc(offset - start);
    overlap?.copy(this.overlap);
    this.storedBytesRead = offset;
    this.last = undefined;
  }

  async changed(): Promise<void> {}

  close(): void {
    this.handle.close();
  }
}
