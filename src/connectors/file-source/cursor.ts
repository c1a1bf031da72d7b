import type { Doubt } from "../../formats/input/conventions.js";
import { type Decoded, type Decoder, FILE_START, type Progress } from "../../formats/input/decoder.js";
import type { RecordWatcher } from "../../formats/input/slice.js";
import type { Feed } from "./feed.js";
import { extended, type Fingerprint, NOTHING_READ } from "./fingerprint.js";
import { type DescriptorBudget, FileHandle, type InputFile, stampOf } from "./input-file.js";
import { nextSlice, type Reading, type Stall, settleDoubts } from "./next-slice.js";
import { openFeed } from "./open-feed.js";
import type { Mode } from "./options.js";
import type { PrefetchBudget } from "./stream-feed.js";

/** How far one file has been read. Plain data, stored with the job. */
export interface Mark {
  readonly id: string;
  readonly read: Fingerprint;
  readonly progress: Progress;
  /** The file's stamp when it was read, if it had been at rest: while that holds, the text need not be compared. */
  readonly stamp?: string;
  /** True if nothing was left over at that moment. */
  readonly atEnd: boolean;
}

/** What the cursors of one reader share. */
export interface Surroundings<T> {
  readonly decoder: Decoder<T>;
  readonly mode: Mode;
  readonly descriptors: DescriptorBudget;
  readonly prefetch: PrefetchBudget;
  /** What plain files are read into, where a slice is done with before the next is read. */
  readonly scratch: Buffer | undefined;
  wake(): void;
  warn(message: string): void;
}

/** Longer than the coarsest clock of a file system, so that a further write must change the stamp. */
const AT_REST_MS = 2500;
const MANY_STREAMS = 16;

/** Reads one file, under whatever name it has by now. */
export class Cursor<T> {
  /** Undefined while the file is lost. */
  file: InputFile | undefined;
  /** The id of the file that was seen to lose its text under this cursor. */
  truncatedId: string | undefined;
  private handle: FileHandle | undefined;
  private feed: Feed | undefined;
  /** Why the last poll gave nothing, for as long as another would not either. */
  private stall: Stall | undefined;
  private failure: unknown;
  private doneBytes = 0;

  constructor(
    public mark: Mark,
    private readonly surroundings: Surroundings<T>,
  ) {}

  static atStartOf<T>(file: InputFile, surroundings: Surroundings<T>): Cursor<T> {
    const cursor = new Cursor({ id: file.id, read: NOTHING_READ, progress: FILE_START, atEnd: false }, surroundings);
    cursor.attach(file, false);
    return cursor;
  }

  get storedBytesRead(): number {
    return this.feed?.storedBytesRead ?? this.doneBytes;
  }

  /** True when the file can be finished even if it has no name any more. */
  get holdsFile(): boolean {
    return this.handle?.isKept === true;
  }

  /** True once all that the file will ever have has been read. */
  get spent(): boolean {
    return this.stall === "end";
  }

  /** `file` holds the text that was read. If `spent`, it holds no more than that. */
  attach(file: InputFile, spent: boolean): void {
    this.detach();
    this.file = file;
    this.stall = spent ? "end" : undefined;
    this.doneBytes = spent ? file.sizeBytes : 0;
    if (file.id !== this.mark.id)
      this.mark = { id: file.id, read: this.mark.read, progress: this.mark.progress, atEnd: false };
  }

  detach(): void {
    this.closeFeed();
    this.file = undefined;
    this.stall = undefined;
  }

  /** Takes note of how the file looks now. Returns true if it has changed. */
  see(file: InputFile): boolean {
    const changed = stampOf(file) !== stampOf(this.file!);
    this.file = file;
    if (this.handle) this.handle.file = file;
    // Only a plain file that is open can be read on; any other must first be compared with what was read.
    // An unread file may yet turn out not to be plain.
    if (changed && !(this.feed?.growsInPlace && this.mark.read.sizeBytes > 0)) this.detach();
    else if (changed && this.stall !== "loading") this.stall = undefined;
    return changed;
  }

  /** Makes the next poll look at the file again. */
  recheck(): void {
    if (this.stall === "dry" || this.stall === "partial") this.stall = undefined;
  }

  /** `final` says that nothing will be added to the file, so that a last line without an end is a record. */
  poll(final: boolean, watcher?: RecordWatcher): Decoded<T> | Stall {
    if (this.failure) throw this.failure;
    if (!this.file) return "gone";
    if (this.stall) return this.stall;
    const file = this.file;
    if (!this.feed) {
      this.handle = new FileHandle(file, this.surroundings.descriptors);
      this.feed = this.feedFromMark(this.handle);
    }
    const next = nextSlice(this.reading(this.feed, final, watcher));
    if (typeof next === "string") return this.stalled(next, file);
    if (next.doubts.length > 0) return this.waitFor(this.settle(next.doubts, final));
    this.advance(next, file);
    for (const warning of next.slice.warnings) this.surroundings.warn(warning);
    return next;
  }

  /** Waits for a pipe's first text, and says whether there is any. */
  async pipeHasText(): Promise<boolean> {
    this.feed ??= this.feedFromMark(new FileHandle(this.file!, this.surroundings.descriptors));
    for (; ; await this.feed.changed()) {
      const { bytes, beyond } = this.feed.peek(0, 1);
      if (bytes.length > 0 || beyond !== "dry") return bytes.length > 0;
    }
  }

  /** Keeps what a look ahead has found, so that it need not be repeated. */
  adopt(conventions: Progress["conventions"]): void {
    if (conventions) this.mark = { ...this.mark, progress: { ...this.mark.progress, conventions } };
  }

  /** A file that is still unread goes on from what the partition's previous file has shown. */
  inherit({ conventions, previous }: Progress): void {
    if (this.mark.read.sizeBytes > 0) return;
    const merged = { ...conventions, ...this.mark.progress.conventions };
    const progress = { ...FILE_START, conventions: merged, ...(previous !== undefined && { previous }) };
    this.mark = { ...this.mark, progress };
  }

  private advance({ slice, consumedBytes, progress, atEnd }: Decoded<T>, file: InputFile): void {
    const { count } = slice;
    const [first, last] = count > 0 ? [slice.placeOf(0), slice.placeOf(count - 1)] : [];
    const read = extended(this.mark.read, slice.bytes.subarray(0, consumedBytes), first, last);
    this.feed!.release(read.sizeBytes);
    // Every file is first read just far enough to learn its watermark, and most then wait their turn for long.
    const waits = this.mark.read.sizeBytes === 0 && !atEnd && this.surroundings.prefetch.openStreams > MANY_STREAMS;
    if (waits && !file.pipe && !this.feed!.growsInPlace) this.closeFeed();
    const atRest = !file.pipe && Date.now() - file.modifiedMs > AT_REST_MS;
    this.mark = { id: file.id, read, progress, atEnd, ...(atRest && { stamp: stampOf(file) }) };
  }

  private stalled(stall: Stall, file: InputFile): Stall {
    if (stall === "gone") {
      if (this.handle?.read(0, 0)) this.truncatedId = file.id;
      this.detach();
    } else if (stall === "loading" || (file.pipe && stall !== "end")) {
      this.waitFor(this.feed!.changed(), stall);
    } else {
      this.stall = stall;
      if (stall === "end" || this.surroundings.mode !== "follow") this.closeFeed();
      if (stall === "partial" && this.surroundings.mode === "keep-open") {
        this.surroundings.warn(
          `${file.shown}:${this.mark.progress.line}: the last line has no end yet, and is left for the next run`,
        );
      }
    }
    return stall;
  }

  private waitFor(work: Promise<void>, stall: Stall = "loading"): Stall {
    this.stall = stall;
    const { feed } = this;
    void work
      .catch((error) => {
        this.failure = error;
      })
      .then(() => {
        if (this.feed === feed) this.stall = undefined;
        this.surroundings.wake();
      });
    return stall;
  }

  private async settle(doubts: readonly Doubt[], final: boolean): Promise<void> {
    if (this.file!.pipe) {
      const kind = this.surroundings.mode === "follow" ? "pipe" : "finite pipe";
      return this.adopt(await settleDoubts(this.reading(this.feed!, final), doubts, kind));
    }
    const own = this.feed;
    const ahead = this.feedFromMark(new FileHandle(this.file!, this.surroundings.descriptors));
    try {
      const conventions = await settleDoubts(this.reading(ahead, final), doubts, "file");
      if (!conventions && this.feed === own) this.detach();
      this.adopt(conventions);
    } finally {
      ahead.close();
    }
  }

  private reading(feed: Feed, final: boolean, watcher?: RecordWatcher): Reading<T> {
    const { decoder, mode } = this.surroundings;
    const { pipe, shown } = this.file!;
    const whenDry = pipe ? "pause" : final ? "end" : mode === "follow" ? "pause" : "open";
    return { decoder, feed, shown, offset: this.mark.read.sizeBytes, progress: this.mark.progress, whenDry, watcher };
  }

  private feedFromMark(handle: FileHandle): Feed {
    const { prefetch, scratch, mode } = this.surroundings;
    const feed = openFeed(handle, { prefetch, scratch, growing: mode !== "finite" });
    feed.release(this.mark.read.sizeBytes);
    return feed;
  }

  private closeFeed(): void {
    this.doneBytes = this.storedBytesRead;
    this.feed?.close();
    this.feed = this.handle = undefined;
  }
}
