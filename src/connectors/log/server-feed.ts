import type { millrace } from "../../generated/log.js";
import { parseLogCursor } from "../../log/cursor.js";
import type { SourceContext } from "../../model/source.js";
import { watermarkFromWire } from "../../rpc/log/protocol.js";
import type { StoredPage } from "../../rpc/log/stored-page.js";
import { NOT_STARTED } from "../../watermark/progress.js";
import { LogConnection, withWayOut } from "./connection.js";
import type { Slots } from "./page-batch.js";
import type { LogPlace } from "./place.js";
import type { PageFeed } from "./reader.js";

/** As many as the engine likes to be given at once. */
const PAGE_RECORDS = 4096;

const START_ELSEWHERE = "Make the log with `millrace log create`, or start `from` a place that it retains";
const GO_ON_WITHOUT =
  "To go on without what is lost, give the source a new name and add app.drop(OLD_NAME); " +
  "or start over in a new state folder, with a backfill from the log's archive if it has one";

/** A log's pages, from its server. */
export class ServerFeed implements PageFeed {
  readonly #connection: LogConnection;
  readonly #start: millrace.v1.IReadRequest;
  readonly #needsAllKeys: boolean;

  /** `needsAllKeys` says that a partition has a use for the timestamps of other partitions' records. */
  constructor(place: LogPlace, start: millrace.v1.IReadRequest, needsAllKeys: boolean, context: SourceContext) {
    this.#connection = new LogConnection(place, context);
    this.#start = start;
    this.#needsAllKeys = needsAllKeys;
  }

  async *pages(cursor: string | undefined, slots: Slots): AsyncGenerator<StoredPage | undefined> {
    const start = cursor === undefined ? this.#start : { from: cursor };
    let hasPlace = cursor !== undefined;
    try {
      for await (const page of this.#connection.follow({
        ...start,
        ...(this.#needsAllKeys ? {} : slots),
        limit: PAGE_RECORDS,
      })) {
        hasPlace ||= page !== undefined;
        yield page?.ended ? { ...page, watermark: await this.#lastWatermark(page) } : page;
      }
    } catch (error) {
      throw withWayOut(error, hasPlace ? GO_ON_WITHOUT : START_ELSEWHERE);
    }
  }

  close(): void {
    this.#connection.close();
  }

  /**
   * Which watermarks a reader sees on its way to the end depends on timing, and with them which timers fire at the end.
   * So every reader is given the highest of all.
   */
  async #lastWatermark({ cursor }: StoredPage): Promise<number> {
    const { producers } = await this.#connection.describe(parseLogCursor(cursor)!.logId);
    return Math.max(NOT_STARTED, ...producers.map(({ watermarkMs }) => watermarkFromWire(watermarkMs)));
  }
}
