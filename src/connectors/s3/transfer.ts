import { randomUUID } from "node:crypto";
import { MillraceError } from "../../model/errors.js";
import type { ListedObject, ListPage, ListRequest, S3Bucket } from "./bucket.js";

/** Makes a request again until it succeeds, for as long as its maker sees fit. */
export type Retry = <R>(attempt: () => Promise<R>) => Promise<R>;

const RANGE_BYTES = 4 << 20;
/** S3 takes 10,000 parts, of at least 5 MiB but for the last. These double every 1,000, and so hold 8 TiB. */
const FIRST_PART_BYTES = 8 << 20;
const PARTS_OF_A_SIZE = 1000;

export async function* listPages(bucket: S3Bucket, request: ListRequest, retry: Retry): AsyncGenerator<ListPage> {
  let next: string | undefined;
  do {
    const page = await retry(() => bucket.list(request, next));
    yield page;
    next = page.next;
  } while (next !== undefined);
}

/**
 * One version of an object from `offset` on, a range at a time with one more on its way. So no connection waits for a
 * slow reader, and one that breaks costs only its range.
 */
export async function* download(
  bucket: S3Bucket,
  object: ListedObject,
  offset: number,
  retry: Retry,
): AsyncGenerator<Buffer> {
  const request = (start: number): Promise<Buffer | undefined> | undefined => {
    if (start >= object.sizeBytes) return undefined;
    const range = retry(() => bucket.getRange(object, start, Math.min(start + RANGE_BYTES, object.sizeBytes)));
    range.catch(() => {}); // It is awaited in its turn, if that comes.
    return range;
  };
  for (let start = offset, range = request(start); range; ) {
    const bytes = await range;
    if (!bytes)
      throw new MillraceError("FIX_INPUT", `${bucket.url(object.key)} was replaced or deleted while it was being read`);
    start += bytes.length;
    range = request(start);
    yield bytes;
  }
}

/** The object appears whole or not at all, so not if `chunks` throws. One part is sent while the next fills. */
export async function upload(
  bucket: S3Bucket,
  key: string,
  chunks: AsyncIterable<Uint8Array>,
  retry: Retry,
): Promise<void> {
  const metadata = { "millrace-upload": randomUUID() };
  const etags: string[] = [];
  let uploadId: string | undefined;
  let sending: Promise<unknown> | undefined;
  let partCount = 0;
  try {
    for await (const { bytes, isLast } of partsOf(chunks)) {
      if (isLast && partCount === 0) return void (await retry(() => bucket.put(key, bytes)));
      uploadId ??= await retry(() => bucket.beginUpload(key, metadata));
      await sending;
      const number = ++partCount;
      sending = retry(() => bucket.putPart(key, uploadId!, number, bytes)).then((etag) => etags.push(etag));
      sending.catch(() => {}); // It is awaited before the next part.
    }
    await sending;
    if (await retry(() => bucket.completeUpload(key, uploadId!, etags))) return;
    const found = await retry(() => bucket.head(key));
    if (found?.metadata["millrace-upload"] === metadata["millrace-upload"]) return;
    throw new MillraceError(
      "FIX_OUTPUT",
      `the upload of ${bucket.url(key)} was aborted by someone else; make it again`,
    );
  } catch (error) {
    // Parts are billed for until they are dropped. If that fails too, the first error is the one to tell.
    await sending?.catch(() => {});
    if (uploadId !== undefined) await bucket.abortUpload(key, uploadId).catch(() => {});
    throw error;
  }
}

/** Copies, so that the maker of `chunks` may use a buffer again. */
async function* partsOf(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<{ bytes: Buffer; isLast: boolean }> {
  let part = Buffer.allocUnsafe(FIRST_PART_BYTES);
  let [filled, count] = [0, 0];
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; ) {
      if (filled === part.length) {
        yield { bytes: part, isLast: false };
        part = Buffer.allocUnsafe(FIRST_PART_BYTES * 2 ** Math.floor(++count / PARTS_OF_A_SIZE));
        filled = 0;
      }
      const piece = chunk.subarray(at, at + part.length - filled);
      part.set(piece, filled);
      filled += piece.length;
      at += piece.length;
    }
  }
  yield { bytes: part.subarray(0, filled), isLast: true };
}

/** The `Retry` of a caller whose own caller tries again. */
export function once<R>(attempt: () => Promise<R>): Promise<R> {
  return attempt();
}
