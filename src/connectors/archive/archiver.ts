import { LineBuffer } from "../../formats/output/line-buffer.js";
import { logCursorText, parseLogCursor, WHOLE_LOG } from "../../log/cursor.js";
import { RecordCursor } from "../../log/record-cursor.js";
import type { StoredPage } from "../../rpc/log/stored-page.js";
import { crc32 } from "../../state/crc32.js";
import { LogConnection, withWayOut } from "../log/connection.js";
import type { LogPlace } from "../log/place.js";
import { lineOf } from "./lines.js";
import type { ObjectStore } from "./object-store.js";
import { fileName, getSegment, listSegments, putSegment, type Segment, type SegmentFile } from "./segments.js";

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
  const connection = new LogConnection(place, options);
  const stop = (): void => connection.close();
  signal.addEventListener("abort", stop);
  if (signal.aborted) stop();

  const open = new OpenSegment(place.log, store, last === undefined);
  let timer: NodeJS.Timeout | undefined;
  let rolling: Promise<void> = Promise.resolve();
  const roll = (): Promise<void> => {
    clearTimeout(timer);
    timer = undefined;
    rolling = rolling.then(() => open.close());
    return rolling;
  };
  try {
    for await (const page of connection.follow({ from })) {
      if (!page) continue;
      // The timer may have begun a roll, or be about to.
      for (let awaited: unknown; awaited !== rolling; await awaited) awaited = rolling;
      open.add(page);
      if (!follow && page.caughtUp) break;
      if (open.sizeBytes >= rollBytes) await roll();
      else if (open.sizeBytes > 0) timer ??= setTimeout(() => roll().catch(stop), rollMs);
    }
  } catch (error) {
    const hasBegun = last !== undefined || open.archived + open.sizeBytes > 0;
    if (!connection.isClosed)
      throw hasBegun ? withWayOut(error, "An archive has no gaps, so go on in a new folder") : error;
  } finally {
    signal.removeEventListener("abort", stop);
    stop();
    // What has been read is kept whatever has gone wrong. If an earlier roll has failed, this rejects as that did.
    await roll();
  }
  return open.archived;
}

/** The segment that is being gathered. */
class OpenSegment {
  sizeBytes = 0;
  /** The records of the segments that have been closed. */
  archived = 0;
  readonly #log: string;
  readonly #store: ObjectStore;
  readonly #files = new Map<number, { readonly sequence: number; records: number; readonly lines: LineBuffer }>();
  #isFirst: boolean;
  #last: Pick<StoredPage, "cursor" | "watermark"> | undefined;

  constructor(log: string, store: ObjectStore, isFirst: boolean) {
    this.#isFirst = isFirst;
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
    const { cursor, watermark } = this.#last!;
    const { logId, count: to } = parseLogCursor(cursor)!;
    const from = [...this.#files.values()].reduce((count, { records }) => count - records, to);
    const empty: Segment = { log: this.#log, logId, from, to: from, watermark: null, files: [] };
    // After a crash the archive must start at the same record, though retention may have moved "oldest" on.
    if (this.#isFirst) await putSegment(this.#store, empty);
    this.#isFirst = false;
    const files: SegmentFile[] = [];
    for (const [shard, { sequence, records, lines }] of [...this.#files].sort(([one], [other]) => one - other)) {
      const content = lines.take();
      await this.#store.put(fileName({ shard, sequence }), content);
      files.push({ shard, sequence, records, crc32: crc32(content) });
    }
    await putSegment(this.#store, { ...empty, to, watermark: Number.isFinite(watermark) ? watermark : null, files });
    this.#files.clear();
    this.sizeBytes = 0;
    this.archived += to - from;
  }
}
