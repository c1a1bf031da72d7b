import { MillraceError } from "../../model/errors.js";
import { crc32 } from "../../state/crc32.js";
import type { ObjectStore } from "./object-store.js";

// An archive is a run of segments, each a stretch of the whole log with one file for each shard that has records in it.
//
//   shard-ID/SEQUENCE.ndjson    the shard's records, from that sequence number on: see `lines.ts`
//   segments/COUNT.json         the `Segment` that follows the log's first COUNT records
//
// A segment's files are put first, and the segment exists once its own is. After a crash in between, each file that
// is left over is replaced, since its shard goes on from the same sequence number. So no record is ever in two files.

const FORMAT = 1;
const SEGMENTS = "segments";
const SEGMENT_NAME = /^\d{16}\.json$/;

export interface SegmentFile {
  readonly shard: number;
  /** Of its first record. */
  readonly sequence: number;
  readonly records: number;
  readonly crc32: number;
}

export interface Segment {
  readonly log: string;
  readonly logId: string;
  /** It has the log's records after the first `from`, up to the first `to`. */
  readonly from: number;
  readonly to: number;
  /** No later record is due earlier. Null if the log had no watermark, or had ended. */
  readonly watermark: number | null;
  /** By shard, and so parents before their children. */
  readonly files: readonly SegmentFile[];
}

export function fileName({ shard, sequence }: Pick<SegmentFile, "shard" | "sequence">): string {
  return `shard-${String(shard).padStart(6, "0")}/${padded(sequence)}.ndjson`;
}

/** The `from` of each, in order. */
export async function listSegments(store: ObjectStore): Promise<number[]> {
  return (await store.list(SEGMENTS))
    .filter((name) => SEGMENT_NAME.test(name))
    .map((name) => Number.parseInt(name, 10));
}

export function putSegment(store: ObjectStore, segment: Segment): Promise<void> {
  const fields = { format: FORMAT, ...segment };
  return store.put(
    segmentName(segment.from),
    Buffer.from(`${JSON.stringify({ ...fields, crc32: checksumOf(fields) })}\n`),
  );
}

export async function getSegment(store: ObjectStore, from: number): Promise<Segment> {
  const name = segmentName(from);
  const bytes = await store.get(name);
  if (!bytes) throw damaged(store, name, "is missing");
  let stored: Segment & { readonly format: number; readonly crc32: number };
  try {
    stored = { ...JSON.parse(bytes.toString()) };
  } catch {
    throw damaged(store, name, "is not JSON");
  }
  if (stored.format > FORMAT) {
    throw new MillraceError(
      "UPGRADE_MILLRACE",
      `${store.locate(name)} was written by a newer Millrace; upgrade this one`,
    );
  }
  const { crc32: checksum, ...fields } = stored;
  if (checksum !== checksumOf(fields) || fields.from !== from) throw damaged(store, name, "is not as it was written");
  return fields;
}

export async function getFile(store: ObjectStore, file: SegmentFile): Promise<Buffer> {
  const bytes = await store.get(fileName(file));
  if (bytes && crc32(bytes) === file.crc32) return bytes;
  throw damaged(store, fileName(file), bytes ? "is not as it was written" : "is missing");
}

export function segmentName(from: number): string {
  return `${SEGMENTS}/${padded(from)}.json`;
}

function padded(count: number): string {
  return String(count).padStart(16, "0");
}

function checksumOf(fields: object): number {
  return crc32(Buffer.from(JSON.stringify(fields)));
}

export function damaged(store: ObjectStore, name: string, finding: string): MillraceError {
  return new MillraceError(
    "FIX_INPUT",
    `the archive is damaged: ${store.locate(name)} ${finding}; restore it from a copy`,
  );
}
