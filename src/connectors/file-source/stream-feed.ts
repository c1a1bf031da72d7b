import { MillraceError } from "../../model/errors.js";
import type { Feed, Peek } from "./feed.js";
import { unreadable } from "./input-file.js";

export interface TextStream {
  readonly shown: string;
  /** What a peek says while the next chunk is awaited: a file is `"loading"`, but a pipe may simply be quiet. */
  readonly waiting: "loading" | "dry";
  /** Returns what lies beyond the last chunk. */
  readonly chunks: AsyncIterator<Buffer, "dry" | "end" | "gone">;
  /** How many bytes of the stored input the chunks so far have taken. */
  storedBytes(): number;
  close(): void;
}

/** The memory that one reader may fill by reading ahead, shared among its open streams. */
export class PrefetchBudget {
  openStreams = 0;

  constructor(private readonly totalBytes: number) {}

  get shareBytes(): number {
    return Math.max(64 * 1024, Math.floor(this.totalBytes / Math.max(2, this.openStreams)));
  }
}

/** Input that can only be read in order: gzip, UTF-16 or a pipe. It is read ahead in the background. */
export class StreamFeed implements Feed {
  readonly growsInPlace = false;
  /** Contiguous, from offset `start` to offset `end`. */
  private chunks: Buffer[] = [];
  private start = 0;
  private end = 0;
  private released = 0;
  private wantedEnd = 0;
  private outcome: "dry" | "end" | "gone" | MillraceError | undefined;
  private pumping = false;
  private waiters: (() => void)[] = [];

  constructor(
    private readonly stream: TextStream,
    private readonly budget: PrefetchBudget,
  ) {
    budget.openStreams++;
  }

  get storedBytesRead(): number {
    return this.end === 0 ? 0 : this.stream.storedBytes() * Math.min(1, this.released / this.end);
  }

  peek(offset: number, sizeBytes: number): Peek {
    this.wantedEnd = offset + sizeBytes + 1;
    void this.pump();
    const parts: Buffer[] = [];
    let at = this.start;
    for (const chunk of this.chunks) {
      if (at >= offset + sizeBytes) break;
      if (at + chunk.length > offset) parts.push(chunk.subarray(Math.max(0, offset - at), offset + sizeBytes - at));
      at += chunk.length;
    }
    const bytes = parts.length === 1 ? parts[0]! : Buffer.concat(parts);
    if (this.end >= this.wantedEnd) return { bytes, beyond: "more" };
    if (this.outcome instanceof MillraceError) throw this.outcome;
    return { bytes, beyond: this.outcome ?? this.stream.waiting };
  }

  release(offset: number): void {
    this.released = offset;
    while (this.chunks.length > 0 && this.start + this.chunks[0]!.length <= offset) {
      this.start += this.chunks.shift()!.length;
    }
  }

  changed(): Promise<void> {
    return this.pumping ? new Promise((resolve) => this.waiters.push(resolve)) : Promise.resolve();
  }

  close(): void {
    this.budget.openStreams--;
    this.outcome ??= "gone";
    this.chunks = [];
    this.stream.close();
  }

  private async pump(): Promise<void> {
    if (this.pumping) return;
    this.pumping = true;
    while (this.outcome === undefined && this.end < Math.max(this.wantedEnd, this.released + this.budget.shareBytes)) {
      try {
        const next = await this.stream.chunks.next();
        if (next.done) this.outcome ??= next.value;
        else if (this.outcome === undefined) this.append(next.value);
      } catch (error) {
        this.outcome ??= unreadable(this.stream.shown, error);
      }
      for (const wake of this.waiters.splice(0)) wake();
    }
    this.pumping = false;
  }

  private append(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.end += chunk.length;
    this.release(this.released);
  }
}
