import { LineBuffer } from "../../formats/output/line-buffer.js";
import { logCursorText, parseLogCursor, WHOLE_LOG } from "../../log/cursor.js";
import { RecordCursor } from "../../log/record-cursor.js";
import type { StoredPage } from "../../rpc/log/stored-page.js";
import { crc32 } from "../../state/crc32.js";
import { LogConnection, withWayOut } from "../log/connection.js";
import type { LogPlace } from "../log/place.js";
import { lineOf } from "./lines.js";
import type { ObjectStore } from "./object-store.js";
import { countIn, fileName, getSegment, listSegments, putSegment, type Segment, type SegmentFile } from "./segments.js";

export interface ArchiveOptions {
  /** The open files are closed once they are this large together, or have been open for `rollMs`. */
  readonly rollBytes: number;
  readonly rollMs: number;
  /** Waits for more, rather than stop once it has all that there is. */
  readonly follow: boolean;
  /** Closes the open files, and stops. */
  readonly signal: AbortSignal;
  warn(message: string): void;
}

/** Copies a log into an archive, from where that stands. Returns how many records it added. One may run at a time. */
export async function archiveLog(place: LogPlace, store: ObjectStore, options: ArchiveOptions): Promise<number> {
  const { rollBytes, rollMs, follow, signal } = options;
  const lastFrom = (await listSegments(store)).at(-1);
  const last = lastFrom === undefined ? undefined : await getSegment(store, lastFrom);
  const from = last ? logCursorText({ logId: last.logId, shard: WHOLE_LOG, count: last.to }) : "oldest";
  const connection = new LogConnection(place, options.warn);
  const stop = (): void => connection.close();
  signal.addEventListener("abort", stop);
  if (signal.aborted) stop();

  const open = new OpenSegment(place.log, store);
  const pages = connection.follow({ from });
  let timer: NodeJS.Timeout | undefined;
  let isOld = false;
  let interrupt = (): void => {};
  const roll = async (): Promise<void> => {
    clearTimeout(timer);
    timer = undefined;
    isOld = false;
    await open.close();
  };
  const age = (): void => {
    isOld = true;
    interrupt();
  };
  try {
    for (let isDone = false; !isDone; ) {
      // It is settled as a value, since it may reject while a roll is being waited for.
      let arrival: { readonly page?: StoredPage; readonly error?: unknown } | undefined;
      void pages
        .next()
        .then(
          ({ value: page }) => ({ page }),
          (error: unknown) => ({ error }),
        )
        .then((outcome) => {
          arrival = outcome;
          interrupt();
        });
      while (!arrival || isOld) {
        if (isOld) await roll();
        else await new Promise<void>((resolve) => (interrupt = resolve));
      }
      const { page, error } = arrival;
      if (page) open.add(page);
      if (open.sizeBytes > 0) timer ??= setTimeout(age, rollMs);
      isDone = error !== undefined || !!page?.ended || (!follow && !!page?.caughtUp);
      if (isDone || open.sizeBytes >= rollBytes) await roll();
      if (error !== undefined && !signal.aborted) {
        const hasBegun = last !== undefined || open.archived > 0;
        throw hasBegun ? withWayOut(error, "An archive has no gaps, so go on in a new folder") : error;
      }
    }
    return open.archived;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
    stop();
    await pages.return(undefined);
  }
}

/** The segment that is being gathered. */
class OpenSegment {
  sizeBytes = 0;
  /** The records of the segments that have been closed. */
  archived = 0;
  readonly #log: string;
  readonly #store: ObjectStore;
  readonly #files = new Map<number, { readonly sequence: number; records: number; readonly lines: LineBuffer }>();
  #last: Pick<StoredPage, "cursor" | "watermark"> | undefined;

  constructor(log: string, store: ObjectStore) {
    this.#log = log;
    this.#store = store;
  }

  add({ batches, cursor, watermark }: StoredPage): void {
    for (const batch of batches) {
      const file = this.#files.get(batch.shard) ?? { sequence: batch.sequence, records: 0, lines: new LineBuffer() };
      this.#files.set(batch.shard, file);
      this.sizeBytes -= file.lines.length;
      for (const record = new RecordCursor(batch.records, batch.appendTimeMs); record.next(); ) {
        file.lines.text(lineOf(batch, file.sequence + file.records++, record));
      }
      this.sizeBytes += file.lines.length;
    }
    this.#last = { cursor, watermark };
  }

  async close(): Promise<void> {
    if (this.#files.size === 0) return;
    const files: SegmentFile[] = [];
    for (const [shard, { sequence, records, lines }] of [...this.#files].sort(([one], [other]) => one - other)) {
      const content = lines.take();
      await this.#store.put(fileName({ shard, sequence }), content);
      files.push({ shard, sequence, records, crc32: crc32(content) });
    }
    const { cursor, watermark } = this.#last!;
    const records = files.reduce((sum, file) => sum + file.records, 0);
    const segment: Segment = {
      log: this.#log,
      logId: parseLogCursor(cursor)!.logId,
      from: countIn(cursor) - records,
      to: countIn(cursor),
      watermark: Number.isFinite(watermark) ? watermark : null,
      files,
    };
    await putSegment(this.#store, segment);
    this.#files.clear();
    this.sizeBytes = 0;
    this.archived += records;
  }
}
