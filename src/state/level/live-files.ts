import { readdirSync } from "node:fs";
import { type TableKey, tableKeyOf } from "./table-file.js";
import { VarintReader } from "./varint-reader.js";

// Each entry of LevelDB's MANIFEST is an edit to the set of files in use: a row of fields, each led by its tag.
const COMPARATOR = 1; //      name
const OLDEST_LOG = 2; //      number
const NEXT_FILE = 3; //       number
const LAST_SEQUENCE = 4; //   number
const COMPACT_POINTER = 5; // level, key
const DELETED_TABLE = 6; //   level, number
const NEW_TABLE = 7; //       level, number, size, smallest key, largest key

/** The files that hold the database. Any other log or table is the leftover of a crash, which opening deletes. */
export interface LiveFiles {
  /** The name of the MANIFEST that lists the others. */
  readonly manifest: string;
  readonly oldestLog: number;
  /** Newest first. */
  readonly tables: readonly LiveTable[];
}

export interface LiveTable {
  readonly name: string;
  readonly sizeBytes: number;
  readonly last: TableKey;
}

export function liveFiles(manifest: string, edits: readonly (readonly Buffer[])[]): LiveFiles {
  const tables = new Map<number, LiveTable>();
  let oldestLog = 0;
  for (const edit of edits) {
    const fields = new VarintReader(Buffer.concat(edit));
    while (!fields.done) {
      const tag = fields.varint();
      const first = fields.varint();
      if (tag === COMPARATOR) fields.take(first);
      else if (tag === OLDEST_LOG) oldestLog = first;
      else if (tag === COMPACT_POINTER) fields.string();
      // Deletions come first in an edit, so a table that only changes level stays.
      else if (tag === DELETED_TABLE) tables.delete(fields.varint());
      else if (tag === NEW_TABLE) {
        const [number, sizeBytes, , largest] = [fields.varint(), fields.varint(), fields.string(), fields.string()];
        tables.set(number, { name: numberedFile(number, "ldb"), sizeBytes, last: tableKeyOf(largest) });
      }
    }
  }
  return { manifest, oldestLog, tables: [...tables].sort(([a], [b]) => b - a).map(([, table]) => table) };
}

/** An edit that lists table `n + 1` as holding just `keys[n]`, at the last level, where nothing is compacted. */
export function manifestListing(keys: readonly Uint8Array[], tableBytes: number): Uint8Array {
  const lastLevel = 6;
  const putAtSequenceZero = [1, 0, 0, 0, 0, 0, 0, 0];
  const tables = keys.flatMap((key, index) => {
    const bound = [...varint(key.length + putAtSequenceZero.length), ...key, ...putAtSequenceZero];
    return [NEW_TABLE, lastLevel, ...varint(index + 1), ...varint(tableBytes), ...bound, ...bound];
  });
  return Uint8Array.from([OLDEST_LOG, 0, NEXT_FILE, ...varint(keys.length + 1), LAST_SEQUENCE, 0].concat(tables));
}

function varint(value: number): number[] {
  return value < 0x80 ? [value] : [0x80 | (value & 0x7f), ...varint(value >>> 7)];
}

export function numberedFile(number: number, extension: "log" | "ldb"): string {
  return `${String(number).padStart(6, "0")}.${extension}`;
}

/** The numbers of the write-ahead logs in a folder, oldest first. */
export function logNumbers(folder: string): number[] {
  const logs = readdirSync(folder).filter((name) => /^\d+\.log$/.test(name));
  return logs.map((name) => Number.parseInt(name, 10)).sort((a, b) => a - b);
}
