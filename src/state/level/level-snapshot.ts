import { messageOf } from "../../model/errors.js";
import { isEngineKey } from "../row-keys.js";
import type { Row, Snapshot } from "../store.js";
import type { Database } from "./database.js";
import { damagedState } from "./failures.js";
import { readLiveFiles } from "./inspection.js";
import { unsealRow } from "./row.js";
import { scrubTables } from "./scrub.js";

/** A page is checked on the job's own thread, so it must take about as long as a slice of its work. */
const PAGE_ROWS = 8192;
const PAGE_BYTES = 1 << 20;
/** A page with an iterator of its own waits for several slices of a busy shard's work. */
const LONE_PAGE_BYTES = 4 << 20;

/** One page of the rows as they are now. Precondition: `to` is no further than the engine's keys. */
export async function levelRows(folder: string, database: Database, from: Uint8Array, to: Uint8Array): Promise<Row[]> {
  const options = { gte: from, lt: to, fillCache: false, highWaterMarkBytes: LONE_PAGE_BYTES };
  const iterator = database.iterator(options);
  const entries = await iterator.nextv(PAGE_ROWS).finally(() => iterator.close());
  // Closing the database ends an iterator early, which must not pass for the end of the rows.
  if (database.status !== "open") throw new Error("the shard has stopped");
  return entries.map(([key, stored]) => ({ key, value: checkedRow(folder, key, stored) }));
}

function checkedRow(folder: string, key: Uint8Array, stored: Buffer): Buffer {
  const value = unsealRow(key, stored);
  if (value === undefined) throw damagedState(folder, "a row fails its checksum");
  return value;
}

export function levelSnapshot(folder: string, database: Database): Snapshot {
  const snapshot = database.snapshot();
  const failure = (cause?: unknown): Error =>
    database.status === "open"
      ? damagedState(folder, `its rows cannot all be read${cause ? ` (${messageOf(cause)})` : ""}`, cause)
      : new Error("the shard has stopped");

  return {
    get(key: Uint8Array): Uint8Array | undefined {
      const stored = database.getSync(key, { snapshot });
      return stored && checkedRow(folder, key, stored);
    },
    async *pages(): AsyncGenerator<Row[]> {
      // A row that a flipped bit hides would be missing from a copy whose own checksums are all in order.
      if (database.status === "open") await scrubTables(folder, readLiveFiles(folder).tables);
      if (database.status !== "open") throw failure();
      const options = { snapshot, fillCache: false, highWaterMarkBytes: PAGE_BYTES };
      const iterator = database.iterator(options);
      try {
        // The commit's mark is the last row, so a scan that ends without it was cut short.
        for (let isLast = false; !isLast; ) {
          const entries = await iterator.nextv(PAGE_ROWS).catch((error: unknown) => Promise.reject(failure(error)));
          if (entries.length === 0) throw failure();
          const rows = entries.map(([key, stored]) => ({ key, value: checkedRow(folder, key, stored) }));
          isLast = !isEngineKey(rows.at(-1)!.key);
          yield isLast ? rows.filter(({ key }) => isEngineKey(key)) : rows;
        }
      } finally {
        await iterator.close();
      }
    },
    close: () => snapshot.close(),
  };
}
