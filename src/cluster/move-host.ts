import type { Row, RowChange } from "../state/store.js";

/** A process, as a move uses it until the decision. All is plain data. A process that has restarted rejects. */
export interface MoveHost {
  /** Keeps backups away until the process is next assigned its shards. Rejects if it cannot take part in a move. */
  begin(): Promise<void>;
  /** Makes a child's store, and keeps it open. */
  create(child: string): Promise<void>;
  commit(child: string, changes: PackedChanges): Promise<void>;
  /** Comes before the rest, which are those of `ParentShard`. */
  follow(parent: string): Promise<void>;
  read(parent: string): Promise<{ readonly changes: PackedChanges; readonly isScanned: boolean }>;
  halt(parent: string): Promise<void>;
  get(parent: string, keys: readonly Uint8Array[]): Promise<(Uint8Array | undefined)[]>;
  rows(parent: string, from: Uint8Array, to: Uint8Array): Promise<Row[]>;
  unfollow(parent: string): Promise<void>;
}

export const MOVE_HOST_METHODS = [
  ...(["begin", "create", "commit"] as const),
  ...(["follow", "read", "halt", "get", "rows", "unfollow"] as const),
];

/** Changes in two arrays, since IPC spends microseconds on each array that it carries. */
export interface PackedChanges {
  /** Of each key and then its value. */
  readonly sizes: Int32Array;
  readonly data: Uint8Array;
}

const DELETED = -1;

export function packChanges(changes: readonly RowChange[]): PackedChanges {
  const sizes = new Int32Array(2 * changes.length);
  const pieces: Uint8Array[] = [];
  let index = 0;
  for (const { key, value } of changes) {
    sizes[index++] = key.length;
    sizes[index++] = value?.length ?? DELETED;
    pieces.push(key);
    if (value) pieces.push(value);
  }
  return { sizes, data: Buffer.concat(pieces) };
}

/** The changes share the packed memory. */
export function unpackChanges({ sizes, data }: PackedChanges): RowChange[] {
  const changes: RowChange[] = [];
  let start = 0;
  const next = (size: number): Uint8Array => {
    start += size;
    return data.subarray(start - size, start);
  };
  for (let index = 0; index < sizes.length; index += 2) {
    const valueSize = sizes[index + 1]!;
    changes.push({ key: next(sizes[index]!), value: valueSize === DELETED ? undefined : next(valueSize) });
  }
  return changes;
}
