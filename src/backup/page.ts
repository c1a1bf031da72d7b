import { sumOf } from "../model/sums.js";
import type { Row } from "../state/store.js";

/** The `BackupPage` of backup.proto: some rows of one shard, packed so that they are passed on with no work for each. */
export interface Page {
  readonly shard: string;
  readonly sizes: number[];
  readonly data: Uint8Array;
}

export function packPage(shard: string, rows: readonly Row[]): Page {
  const pieces: Uint8Array[] = [];
  for (const { key, value } of rows) pieces.push(key, value);
  return { shard, sizes: pieces.map(({ length }) => length), data: Buffer.concat(pieces) };
}

export function rowCountOf({ sizes }: Page): number {
  return sizes.length / 2;
}

export function isWhole({ sizes, data }: Page): boolean {
  return sizes.length % 2 === 0 && sumOf(sizes, (size) => size) === data.length;
}

/** The rows share the page's memory. */
export function rowsOf({ sizes, data }: Page): Row[] {
  const rows: Row[] = [];
  for (let index = 0, start = 0; index < sizes.length; index += 2) {
    const keyEnd = start + sizes[index]!;
    const end = keyEnd + sizes[index + 1]!;
    rows.push({ key: data.subarray(start, keyEnd), value: data.subarray(keyEnd, end) });
    start = end;
  }
  return rows;
}
