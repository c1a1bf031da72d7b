import { logCursorText, parseLogCursor, WHOLE_LOG } from "../../log/cursor.js";
import { RecordWriter } from "../../log/record-format.js";
import { MillraceError } from "../../model/errors.js";
import type { SourceContext } from "../../model/source.js";
import type { StoredBatch, StoredPage } from "../../rpc/log/stored-page.js";
import { NOT_STARTED } from "../../watermark/progress.js";
import type { LogPosition } from "../log/page-batch.js";
import type { PageFeed } from "../log/reader.js";
import { LineReader } from "./lines.js";
import type { ObjectStore } from "./object-store.js";
import { damaged, getFile, getSegment, listSegments, type Segment, segmentName } from "./segments.js";

const PAGE_RECORDS = 4096;
const PAGE_BYTES = 1 << 20;

/** An archive's segments, as they are when it is opened, as the pages that the log itself would give. */
export class ArchiveFeed implements PageFeed {
  readonly #store: ObjectStore;
  readonly #starts: readonly number[];
  readonly #last: Segment;

  static async open(store: ObjectStore, { positions, finished }: SourceContext): Promise<ArchiveFeed> {
    const where = store.locate("");
    const starts = await listSegments(store);
    if (starts.length === 0) {
      throw new MillraceError("FIX_INPUT", `${where} holds no archive; \`millrace log archive\` makes one`);
    }
    const last = await getSegment(store, starts.at(-1)!);
    for (const { cursor } of positions.values() as Iterable<LogPosition>) {
      const { logId, count } = parseLogCursor(cursor)!;
      const refuse = (problem: string): never => {
        throw new MillraceError("USE_OTHER_STATE", `${where} ${problem}; start over in a new state folder`);
      };
      if (logId !== last.logId) refuse("is the archive of another log than the one that this job has read");
      if (count > last.to) refuse(`ends at record ${last.to} of its log, and this job has read up to ${count}`);
      if (finished && count < last.to) refuse("has grown since this job read it to its end, and closed its windows");
      if (!finished && count < starts[0]!)
        refuse(`no longer has records ${count + 1} to ${starts[0]}, which are unread`);
    }
    return new ArchiveFeed(store, starts, last);
  }

  private constructor(store: ObjectStore, starts: readonly number[], last: Segment) {
    this.#store = store;
    this.#starts = starts;
    this.#last = last;
  }

  async *pages(cursor: string | undefined): AsyncGenerator<StoredPage> {
    let count = cursor === undefined ? this.#starts[0]! : parseLogCursor(cursor)!.count;
    // Each segment names the next, so one that is missing is noticed.
    for (let from = this.#starts.findLast((start) => start <= count)!; count < this.#last.to; from = count) {
      const segment = await getSegment(this.#store, from);
      if (segment.logId !== this.#last.logId) {
        throw new MillraceError(
          "FIX_INPUT",
          `${this.#store.locate("")} mixes the archives of two logs; keep them apart`,
        );
      }
      if (segment.to === from) throw damaged(this.#store, segmentName(from), "was left unfinished");
      if (count >= segment.to) continue;
      const files: Buffer[] = [];
      for (const file of segment.files) files.push(await getFile(this.#store, file));
      yield* pagesOf(segment, files, count);
      count = segment.to;
    }
  }

  close(): void {
    void this.#store.close();
  }
}

/** Merges the files back into the log's order, by block and then by shard, from after the log's first `start` records. */
function* pagesOf(segment: Segment, files: readonly Buffer[], start: number): Generator<StoredPage> {
  const readers = files.map((bytes) => new LineReader(bytes));
  const records = new RecordWriter();
  let count = segment.from;
  while (count < segment.to) {
    const batches: StoredBatch[] = [];
    const room = { records: PAGE_RECORDS, sizeBytes: PAGE_BYTES };
    while (count < segment.to && room.records > 0 && room.sizeBytes > 0) {
      const index = indexOfNext(readers);
      const reader = readers[index]!;
      const { sequence, block, appendTime } = reader.header!;
      if (count < start) {
        reader.skip();
        count++;
        continue;
      }
      while (reader.header?.block === block && records.count < room.records && records.sizeBytes < room.sizeBytes) {
        reader.take(records);
      }
      count += records.count;
      room.records -= records.count;
      room.sizeBytes -= records.sizeBytes;
      const { shard } = segment.files[index]!;
      batches.push({ shard, sequence, block, appendTimeMs: appendTime, records: Buffer.from(records.take()) });
    }
    const cursor = logCursorText({ logId: segment.logId, shard: WHOLE_LOG, count });
    const watermark = (count === segment.to ? segment.watermark : null) ?? NOT_STARTED;
    yield { batches, cursor, watermark, caughtUp: false, ended: false };
  }
}

function indexOfNext(readers: readonly LineReader[]): number {
  let next = 0;
  let lowest = Number.POSITIVE_INFINITY;
  for (const [index, { header }] of readers.entries()) {
    if (header === undefined || header.block >= lowest) continue;
    next = index;
    lowest = header.block;
  }
  return next;
}
