import type { Mark } from "./cursor.js";
import { type Feed, peekLoaded } from "./feed.js";
import { type Likeness, likeness } from "./fingerprint.js";
import { type DescriptorBudget, FileHandle, type InputFile, stampOf } from "./input-file.js";
import { openFeed } from "./open-feed.js";
import { PrefetchBudget } from "./stream-feed.js";

/** Thrown when a file moves while it is being identified. What has been decided so far stands; look again. */
export class FilesMoved {}

/** Tells what files hold, by reading them. */
export class FileComparer {
  constructor(private readonly descriptors: DescriptorBudget) {}

  /** How `file` relates to the text that `mark` has read. */
  async compare(mark: Mark, file: InputFile, quick: boolean): Promise<Exclude<Likeness, "gone">> {
    if (isUntouched(mark, file)) return "same";
    const found = await this.withFeed(file, (feed) => likeness(mark.read, feed, quick));
    if (found === "gone") throw new FilesMoved();
    return found;
  }

  /** True if anything but blanks follows the text that `mark` has read. */
  async hasMore(mark: Mark, file: InputFile): Promise<boolean> {
    if (mark.atEnd && isUntouched(mark, file)) return false;
    return this.withFeed(file, async (feed) => {
      for (let offset = mark.read.sizeBytes; ; ) {
        feed.release(offset);
        const { bytes, beyond } = await peekLoaded(feed, offset, 64 * 1024);
        if (bytes.toString().trim() !== "") return true;
        if (beyond !== "more") return false;
        offset += bytes.length;
      }
    });
  }

  /** The first text of a file. Undefined for a gzip file that is too far from written to tell. */
  async startOf(file: InputFile): Promise<Buffer | undefined> {
    const { bytes, beyond } = await this.withFeed(file, (feed) => peekLoaded(feed, 0, 16 * 1024));
    if (beyond === "gone") throw new FilesMoved();
    return beyond === "dry" && /\.gz$/i.test(file.path) ? undefined : Buffer.from(bytes);
  }

  private async withFeed<Result>(file: InputFile, use: (feed: Feed) => Promise<Result>): Promise<Result> {
    const feed = openFeed(new FileHandle(file, this.descriptors), {
      prefetch: new PrefetchBudget(1024 * 1024),
      growing: true,
    });
    try {
      return await use(feed);
    } finally {
      feed.close();
    }
  }
}

export function isUntouched(mark: Mark, file: InputFile): boolean {
  return mark.id === file.id && mark.stamp === stampOf(file);
}
