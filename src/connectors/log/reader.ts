import type { SourceBatch, SourceContext, SourceReader, SourceStatus } from "../../model/source.js";
import type { StoredPage } from "../../rpc/log/stored-page.js";
import { SLOT_COUNT } from "../../state/slots.js";
import { JsonReader } from "./json-reader.js";
import { type LogPosition, NOTHING_READ, PageBatch, type Slots } from "./page-batch.js";
import type { StreamPlan } from "./source-options.js";

/** Where a reader's pages come from: a log's server, or an archive. */
export interface PageFeed {
  /** Ends after the last page. Undefined says that the pages are held up. It may include other slots' records. */
  pages(cursor: string | undefined, slots: Slots): AsyncIterator<StoredPage | undefined>;
  /** Whatever is waiting for a page may then reject. */
  close(): void;
}

/**
 * Reads a log as partitions that are fixed ranges of its keys. Each goes through the whole log in the order of its
 * commits, which puts parents before their children. So no partition waits for another, wherever the two are read, and
 * none changes when the log or the job is resharded.
 */
export class LogReader<T> implements SourceReader<T> {
  /** Records that are due at one time come in the log's order, which is not that of their origins. */
  readonly sole = false;
  readonly live = false;
  readonly #feed: PageFeed;
  readonly #byName = new Map<string, KeyRange<T>>();
  readonly #names: readonly string[];

  constructor(plan: StreamPlan<T>, feed: PageFeed, context: SourceContext) {
    const bound = (index: number): number => Math.floor((index * SLOT_COUNT) / plan.partitions);
    for (let index = 0; index < plan.partitions; index++) {
      const slots = { firstSlot: bound(index), endSlot: bound(index + 1) };
      const name = `slots ${slots.firstSlot}-${slots.endSlot - 1}`;
      if (!context.share.takes(name, index)) continue;
      const position = context.positions.get(name) as LogPosition | undefined;
      this.#byName.set(name, new KeyRange(plan, slots, position, feed, context.wake));
    }
    this.#feed = feed;
    this.#names = [...this.#byName.keys()];
  }

  partitions(): readonly string[] {
    return this.#names;
  }

  poll(partition: string): SourceBatch<T> | SourceStatus {
    return this.#byName.get(partition)!.poll();
  }

  async close(): Promise<void> {
    this.#feed.close();
    await Promise.all(Array.from(this.#byName.values(), (range) => range.close()));
  }
}

/** One partition. It fetches one page ahead. */
class KeyRange<T> {
  readonly #plan: StreamPlan<T>;
  readonly #slots: Slots;
  readonly #pages: AsyncIterator<StoredPage | undefined>;
  readonly #wake: () => void;
  readonly #json = new JsonReader();
  #position: Omit<LogPosition, "cursor">;
  #page: StoredPage | undefined;
  /** What to say while there is no page. A server that is away is not a log that is empty, which could become idle. */
  #status: SourceStatus = "loading";
  #isFetching = false;
  #failure: { readonly error: unknown } | undefined;

  constructor(plan: StreamPlan<T>, slots: Slots, position: LogPosition | undefined, feed: PageFeed, wake: () => void) {
    this.#plan = plan;
    this.#slots = slots;
    this.#pages = feed.pages(position?.cursor, slots);
    this.#wake = wake;
    this.#position = position ?? NOTHING_READ;
  }

  poll(): SourceBatch<T> | SourceStatus {
    if (this.#failure) throw this.#failure.error;
    const page = this.#page;
    this.#page = undefined;
    if (!this.#isFetching && this.#status !== "ended") void this.#fetch();
    if (!page) return this.#status;
    this.#status = page.caughtUp && !page.ended ? "empty" : "loading";
    const batch = new PageBatch(page, this.#plan, this.#slots, this.#json, this.#position);
    this.#position = batch.position;
    return batch;
  }

  async close(): Promise<void> {
    await this.#pages.return?.();
  }

  async #fetch(): Promise<void> {
    this.#isFetching = true;
    try {
      const { done, value } = await this.#pages.next();
      this.#page = value;
      this.#status = done ? "ended" : "loading";
    } catch (error) {
      this.#failure = { error };
    }
    this.#isFetching = false;
    this.#wake();
  }
}
