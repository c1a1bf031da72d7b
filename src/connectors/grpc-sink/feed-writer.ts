import { LineBuffer } from "../../formats/output/line-buffer.js";
import { NdjsonFormat } from "../../formats/output/ndjson.js";
import { bufferOf } from "../../model/bytes.js";
import { MillraceError } from "../../model/errors.js";
import type { ShardState } from "../../model/shard-state.js";
import type { SealedBatch, SinkWriter } from "../../model/sink.js";
import { MAX_JSON_BYTES } from "../../rpc/ingest/limits.js";
import type { Feed, FeedReader, Retained } from "../../rpc/subscribe/feed.js";
import { ResultLog } from "./result-log.js";

const PAGE_BYTES = 128 << 10;
/** How much more than it adds one commit may delete, so that lowering the retention stalls nothing. */
const EXTRA_TRIM_BYTES = 128 << 10;
/** The results are in the log already, so a batch only marks the commit after which they may be shown. */
const MARK = new Uint8Array(0);

export interface Retention {
  readonly retainBytes: number;
  readonly retainMs: number;
}

/** Adds results to the log within the turn, and shows them to subscribers once that is committed. */
export class FeedWriter implements SinkWriter<unknown>, Feed {
  closed = false;
  readonly #log: ResultLog;
  readonly #retention: Retention;
  readonly #format = new NdjsonFormat();
  readonly #lines = new LineBuffer();
  readonly #watchers = new Set<() => void>();
  #lineCount = 0;
  #fullPages: { readonly lines: Uint8Array; readonly count: number }[] = [];
  #fullBytes = 0;
  /** How many results are committed. A new log's name must be too, before any cursor holds it. */
  #visible: number | undefined;
  #isMarked: boolean;

  constructor(state: ShardState, retention: Retention, isJustRestored: boolean) {
    this.#log = new ResultLog(state, isJustRestored);
    this.#retention = retention;
    this.#isMarked = !this.#log.isNew;
    this.#visible = this.#log.isNew ? undefined : this.#log.head.end;
  }

  get position(): number {
    return this.#log.head.end;
  }

  get openBytes(): number {
    return this.#fullBytes + this.#lines.length;
  }

  add(value: unknown): void {
    const lines = this.#lines;
    const start = lines.length;
    try {
      this.#format.write(value, lines);
      if (lines.length - start - 1 > MAX_JSON_BYTES) {
        throw new MillraceError("FIX_HANDLER", "a result for a gRPC sink has at most 1 MiB of JSON; split it up");
      }
    } catch (error) {
      lines.rewind(start);
      throw error;
    }
    this.#lineCount++;
    if (lines.length >= PAGE_BYTES) this.#endPage();
  }

  seal(): Uint8Array | undefined {
    if (this.#lineCount > 0) this.#endPage();
    const nowMs = Date.now();
    const { sizeBytes } = this.#log.head;
    const needsMark = this.#fullPages.length > 0 || !this.#isMarked;
    for (const { lines, count } of this.#fullPages) this.#log.append(lines, count, nowMs);
    this.#trim(this.#log.head.sizeBytes - sizeBytes + EXTRA_TRIM_BYTES, nowMs);
    this.#fullPages = [];
    this.#fullBytes = 0;
    this.#isMarked = true;
    return needsMark ? MARK : undefined;
  }

  async write(batches: readonly SealedBatch[]): Promise<void> {
    // After a restart, marks come again for results that are visible already.
    this.#visible = Math.max(this.#visible ?? 0, batches.at(-1)!.position as number);
    for (const onChange of this.#watchers) onChange();
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const onChange of this.#watchers) onChange();
  }

  get retained(): Retained | undefined {
    const { log, ancestors = [], first } = this.#log.head;
    return this.#visible === undefined ? undefined : { log, ancestors, first, end: this.#visible };
  }

  watch(onChange: () => void): () => void {
    this.#watchers.add(onChange);
    return () => this.#watchers.delete(onChange);
  }

  reader(): FeedReader {
    let next: { readonly count: number; readonly page: number } | undefined;
    return {
      read: (from) => {
        let page = next?.count === from ? next.page : this.#log.pageHolding(from);
        const results: string[] = [];
        for (let sizeBytes = 0; sizeBytes < PAGE_BYTES && from + results.length < this.#visible!; ) {
          const { first, lines } = this.#log.page(page++);
          const texts = bufferOf(lines.subarray(0, -1)).toString().split("\n");
          for (let index = Math.max(0, from - first); index < texts.length; index++) results.push(texts[index]!);
          sizeBytes += lines.length;
        }
        next = { count: from + results.length, page };
        return results;
      },
    };
  }

  #endPage(): void {
    this.#fullBytes += this.#lines.length;
    this.#fullPages.push({ lines: this.#lines.take(), count: this.#lineCount });
    this.#lineCount = 0;
  }

  /** Results stay until they have been visible, however small the retention. */
  #trim(allowanceBytes: number, nowMs: number): void {
    const log = this.#log;
    const { retainBytes, retainMs } = this.#retention;
    for (let left = allowanceBytes; left > 0 && log.head.first < (this.#visible ?? 0); left -= log.dropOldest()) {
      if (log.head.sizeBytes <= retainBytes && nowMs - log.oldest!.committedMs <= retainMs) break;
    }
  }
}
