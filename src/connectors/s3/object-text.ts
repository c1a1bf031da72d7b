import { type Decoded, type Decoder, FILE_START, type Progress } from "../../formats/input/decoder.js";
import type { RecordWatcher } from "../../formats/input/slice.js";
import { nextSlice, type Reading, settleDoubts } from "../file-source/next-slice.js";
import { asUtf8, isPlain } from "../file-source/open-feed.js";
import { PrefetchBudget, StreamFeed } from "../file-source/stream-feed.js";
import type { ListedObject, S3Bucket } from "./bucket.js";
import { download, type Retry } from "./transfer.js";

const AHEAD_BYTES = 1 << 20;
const CHUNK_BYTES = 256 << 10;

/** How far one object has been read. Plain data, stored with the job. */
export interface ObjectMark extends ListedObject {
  /** In bytes of its text. */
  readonly offset: number;
  /** It is neither gzip nor UTF-16, so it is resumed at `offset`, and not read again up to there. */
  readonly isPlain: boolean;
  readonly progress: Progress;
}

export function startOf(object: ListedObject): ObjectMark {
  return { ...object, offset: 0, isPlain: false, progress: FILE_START };
}

/** Decodes the rest of one object, as a file would be. Its download begins at once. */
export class ObjectText<T> {
  mark: ObjectMark;
  readonly #bucket: S3Bucket;
  readonly #decoder: Decoder<T>;
  readonly #retry: Retry;
  readonly #feed: StreamFeed;
  /** Where in the text the feed starts. */
  readonly #base: number;
  #isPlain: boolean;

  constructor(bucket: S3Bucket, mark: ObjectMark, decoder: Decoder<T>, retry: Retry) {
    this.mark = mark;
    this.#bucket = bucket;
    this.#decoder = decoder;
    this.#retry = retry;
    this.#isPlain = mark.isPlain;
    this.#base = mark.isPlain ? mark.offset : 0;
    const stream = {
      shown: this.url,
      waiting: "loading",
      chunks: this.#text(),
      storedBytes: () => 0,
      close() {},
    } as const;
    this.#feed = new StreamFeed(stream, new PrefetchBudget(2 * AHEAD_BYTES));
    this.#feed.release(mark.offset - this.#base);
    this.#feed.peek(mark.offset - this.#base, 0);
  }

  get url(): string {
    return this.#bucket.url(this.mark.key);
  }

  /** Moves `mark` past what it returns. Undefined at the end. */
  async next(watcher?: RecordWatcher): Promise<Decoded<T> | undefined> {
    for (;;) {
      const next = nextSlice({ ...this.#reading, watcher });
      if (next === "loading") await this.#feed.changed();
      else if (typeof next === "string") return undefined;
      else if (next.doubts.length > 0) await this.#settle(next);
      else {
        const offset = this.mark.offset + next.consumedBytes;
        this.mark = { ...this.mark, offset, isPlain: this.#isPlain, progress: next.progress };
        this.#feed.release(offset - this.#base);
        return next;
      }
    }
  }

  close(): void {
    this.#feed.close();
  }

  get #reading(): Reading<T> {
    const { offset, progress } = this.mark;
    return {
      decoder: this.#decoder,
      feed: this.#feed,
      shown: this.url,
      offset: offset - this.#base,
      progress,
      whenDry: "end",
    };
  }

  /** Reads ahead on a download of its own, so that nothing has to be held. */
  async #settle({ doubts }: Decoded<T>): Promise<void> {
    const ahead = new ObjectText(this.#bucket, this.mark, this.#decoder, this.#retry);
    const conventions = await settleDoubts(ahead.#reading, doubts, "file").finally(() => ahead.close());
    this.mark = { ...this.mark, progress: { ...this.mark.progress, conventions } };
  }

  async *#text(): AsyncGenerator<Buffer, "end"> {
    const stored = this.#stored();
    yield* this.#isPlain ? stored : asUtf8(stored, CHUNK_BYTES, this.url);
    return "end";
  }

  async *#stored(): AsyncGenerator<Buffer> {
    let isFirst = this.#base === 0;
    for await (const range of download(this.#bucket, this.mark, this.#base, this.#retry)) {
      if (isFirst) this.#isPlain = isPlain(range);
      isFirst = false;
      yield range;
    }
  }
}
