import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Entry } from "./race.js";

const START_MS = Date.UTC(2026, 0, 1);
const PARTITIONS = 2;
const RECORDS_PER_MS = 10;
const KEYS = 10_000;
const DISORDER_MS = 2000;
const FLUSH_CHARS = 1 << 20;

/** Written once, for all the workloads and runs that use it. */
export function input(
  write: (folder: string, records: number) => void,
  records: number,
  inputs: string,
): Entry["input"] {
  const folder = join(inputs, `${write.name}-${records}`);
  if (!existsSync(folder)) {
    // A run that is interrupted must not leave half an input for the next.
    write(`${folder}.partial`, records);
    renameSync(`${folder}.partial`, folder);
  }
  return { folder, records };
}

/** Two partitions over the same time range, with skewed keys, up to 2 s out of order. The same in every run. */
export function writeEvents(folder: string, records: number): void {
  const random = seededRandom(1);
  writePartitions(folder, records, (index) => {
    const ts = timeOf(index) - Math.floor(random() * DISORDER_MS);
    const key = Math.floor(random() ** 2 * KEYS);
    const value = Math.floor(random() * 1000);
    return `{"ts":${ts},"key":"user-${key}","value":${value},"page":"/p/${Math.floor(random() * 500)}"}\n`;
  });
}

/** One record for each key, in an order that is not the keys' own. */
export function writeDistinctKeys(folder: string, records: number): void {
  writePartitions(folder, records, (index) => {
    const scattered = Math.imul(index, 0x9e3779b1) >>> 0; // An odd factor maps 32-bit numbers one to one.
    return `{"ts":${timeOf(index)},"key":"user-${scattered}","value":1}\n`;
  });
}

function timeOf(index: number): number {
  return START_MS + Math.floor(index / RECORDS_PER_MS);
}

export function seededRandom(seed: number): () => number {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** Deals the lines out to two files, in turn. */
export function writePartitions(folder: string, records: number, lineAt: (index: number) => string): void {
  mkdirSync(folder, { recursive: true });
  const files = Array.from({ length: PARTITIONS }, (_, partition) => ({
    fd: openSync(join(folder, `part-${partition}.ndjson`), "w"),
    text: "",
  }));
  for (let index = 0; index < records; index++) {
    const file = files[index % PARTITIONS]!;
    file.text += lineAt(index);
    if (file.text.length < FLUSH_CHARS) continue;
    writeFileSync(file.fd, file.text);
    file.text = "";
  }
  for (const { fd, text } of files) {
    writeFileSync(fd, text);
    // Otherwise the first contender's synced commits would wait for this input to reach the disk.
    fsyncSync(fd);
    closeSync(fd);
  }
}
