import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "./durable-files.js";
import { rottenTable } from "./inspection.js";
import type { LiveTable } from "./live-files.js";
import { isTableIntact } from "./table-file.js";

/** A table takes some milliseconds of the job's own thread, so this leaves the job nearly all of its time. */
const PAUSE_MS = 200;

/** Checks tables of a store that is in use. One that LevelDB has meanwhile compacted away is passed over. */
export async function scrubTables(folder: string, tables: readonly LiveTable[]): Promise<void> {
  for (const table of tables) {
    const isIntact = await readFile(join(folder, table.name)).then(isTableIntact, (error) => codeOf(error) !== "EIO");
    if (!isIntact) throw rottenTable(folder, table);
  }
}

/** The same at leisure, until the signal. It never keeps the process alive. */
export async function scrubSlowly(folder: string, tables: readonly LiveTable[], signal: AbortSignal): Promise<void> {
  for (const table of tables) {
    await sleep(PAUSE_MS, undefined, { ref: false });
    if (signal.aborted) return;
    await scrubTables(folder, [table]);
  }
}
