import { linkSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Database, openDatabase } from "./database.js";
import { manifestListing, numberedFile } from "./live-files.js";
import { logOf } from "./log-file.js";
import { emptyTable } from "./table-file.js";

// LevelDB maps the first 1,000 tables that a process opens into memory, where each page once read stays resident:
// a job would grow with its state. Keeping few tables open bounds that, but then most reads have to open a table,
// at several times the cost. Past the 1,000, LevelDB reads with `pread`, and holds only indexes and filters. `level`
// has no setting for that limit, so it is used up instead, by a database of 1,000 empty tables.

const MAPPING_LIMIT = 1000;
/**
 * A store this small stays mapped, and its job is spared the ballast, which takes tens of milliseconds. The write buffer
 * that is on its way to becoming a table may add as much again.
 */
const SMALL_STORE_BYTES = 16 * 2 ** 20;

/** Stays open for the life of the process. */
let ballast: Promise<Database | undefined> | undefined;

/** Once the store in `folder` is no longer small, keeps any further tables from being mapped. */
export async function limitMappedTables(folder: string): Promise<void> {
  if (ballast === undefined && process.platform !== "win32") {
    // Without it, as with no temporary folder to write in, the store works the same and uses more memory.
    if (tableBytes(folder) > SMALL_STORE_BYTES) ballast = openBallast().catch(() => undefined);
  }
  await ballast;
}

export function tableBytes(folder: string): number {
  const tables = readdirSync(folder).filter((name) => name.endsWith(".ldb"));
  return tables.reduce((sum, name) => sum + (statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0), 0);
}

async function openBallast(): Promise<Database> {
  const folder = mkdtempSync(join(tmpdir(), "millrace-"));
  try {
    const table = emptyTable();
    const keys = Array.from({ length: MAPPING_LIMIT }, (_, index) => Uint8Array.of(index >> 8, index & 0xff));
    writeFileSync(join(folder, "table"), table);
    for (const n of keys.keys()) linkSync(join(folder, "table"), join(folder, numberedFile(n + 1, "ldb")));
    writeFileSync(join(folder, "MANIFEST-000001"), logOf(manifestListing(keys, table.length)));
    writeFileSync(join(folder, "CURRENT"), "MANIFEST-000001\n");
    const database = await openDatabase(folder, { createIfMissing: false, maxOpenFiles: 2 * MAPPING_LIMIT });
    for (const key of keys) database.getSync(key); // Opens the table that is listed for the key.
    return database;
  } finally {
    rmSync(folder, { recursive: true, force: true }); // A mapping outlives its file's name.
  }
}
