import { MillraceError } from "../../model/errors.js";
import type { Row, RowChange } from "../../state/store.js";
import type { Persist } from "../outage.js";
import type { Blobs, Lease, Position, StoredSnapshot } from "./commit-log.js";
import { checksumOf, decodeEntry, encodeEntry } from "./entry.js";

const PART_BYTES = 4 << 20;

export interface SnapshotShelf {
  readonly blobs: Blobs;
  readonly persist: Persist;
}

/** Stores rows as a snapshot. It counts for nothing until the log adopts it. */
export async function writeSnapshot(
  { blobs, persist }: SnapshotShelf,
  { shard, epoch }: Lease,
  position: Position,
  pages: AsyncIterable<readonly Row[]>,
): Promise<StoredSnapshot> {
  // Names sort by position, and an owner that has been replaced cannot overwrite its successor's parts.
  const name = `${String(position.sequence).padStart(16, "0")}-${epoch}`;
  const snapshot = { name, position, parts: 0, sizeBytes: 0, checksum: 0 };
  for await (const rows of inParts(pages)) {
    const part = encodeEntry(rows, snapshot.checksum);
    const partName = `${shard}/${name}/${snapshot.parts++}`;
    await persist(() => blobs.put(partName, part));
    snapshot.sizeBytes += part.length;
    snapshot.checksum = checksumOf(part);
  }
  return snapshot;
}

/** Hands over a snapshot's rows, a part at a time. False if a part is gone, as when newer snapshots have replaced it. */
export async function readSnapshot(
  { blobs, persist }: SnapshotShelf,
  shard: string,
  { name, parts, checksum: lastChecksum }: StoredSnapshot,
  take: (rows: readonly RowChange[]) => Promise<void>,
): Promise<boolean> {
  let checksum = 0;
  for (let index = 0; index < parts; index++) {
    const part = await persist(() => blobs.get(`${shard}/${name}/${index}`));
    if (part === undefined) return false;
    const rows = decodeEntry(part, checksum);
    if (!rows) throw damagedSnapshot(shard, name, `part ${index} fails its checksum`);
    await take(rows);
    checksum = checksumOf(part);
  }
  if (checksum !== lastChecksum) throw damagedSnapshot(shard, name, "its parts are those of another");
  return true;
}

export function damagedSnapshot(shard: string, name: string, finding: string): MillraceError {
  const remedy = "put its files back, or restore the job from a backup";
  return new MillraceError("RESTORE_STATE", `the snapshot ${shard}/${name} is damaged: ${finding}; ${remedy}`);
}

async function* inParts(pages: AsyncIterable<readonly Row[]>): AsyncGenerator<Row[]> {
  let part: Row[] = [];
  let sizeBytes = 0;
  for await (const rows of pages) {
    for (const row of rows) {
      part.push(row);
      sizeBytes += row.key.length + row.value.length;
    }
    if (sizeBytes < PART_BYTES) continue;
    yield part;
    [part, sizeBytes] = [[], 0];
  }
  if (part.length > 0) yield part;
}
