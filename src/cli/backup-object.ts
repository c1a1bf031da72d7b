import { PassThrough } from "node:stream";
import { MAGIC } from "../backup/frames.js";
import type { ObjectStore } from "../connectors/archive/object-store.js";
import { openObjectStore } from "../connectors/archive/open-store.js";
import { parseS3Url } from "../connectors/s3/location.js";
import { MillraceError } from "../model/errors.js";
import { usageError } from "./exit.js";
import { logger } from "./logger.js";

export async function* readBackupObject(url: string): AsyncIterable<Uint8Array> {
  const [store, key] = await locate(url);
  try {
    const chunks = await store.read(key);
    if (!chunks) throw new MillraceError("FIX_INPUT", `cannot read the backup ${url}: there is no such object`);
    yield* chunks;
  } finally {
    await store.close();
  }
}

/** The object appears only once `copy` has resolved. If that rejects, the parts that it has written are dropped. */
export async function saveBackupObject<Result>(
  url: string,
  copy: (write: (chunk: Uint8Array) => Promise<void>) => Promise<Result>,
): Promise<Result> {
  const [store, key] = await locate(url);
  const pipe = new PassThrough();
  let putting: Promise<void> | undefined;
  try {
    for await (const start of (await store.read(key)) ?? []) {
      if (MAGIC.equals(start.subarray(0, MAGIC.length))) break;
      throw usageError(`${url} exists, and is not a backup; name another object`);
    }
    putting = store.put(key, pipe);
    // A put that fails leaves the pipe, and with it the write that is waiting.
    let failWrite: ((error: unknown) => void) | undefined;
    putting.catch((error) => failWrite?.(error));
    const result = await copy(
      (chunk) =>
        new Promise((resolve, reject) => {
          failWrite = reject;
          pipe.write(chunk, (error) => resolve(error ? putting : undefined));
        }),
    );
    pipe.end();
    await putting;
    return result;
  } finally {
    pipe.destroy();
    await putting?.catch(() => {});
    await store.close();
  }
}

async function locate(url: string): Promise<[bucket: ObjectStore, key: string]> {
  const { bucket, key } = parseS3Url(url);
  if (key === "" || key.endsWith("/")) throw usageError(`${url} is a folder; add the backup's own name`);
  return [await openObjectStore(`s3://${bucket}`, { warn: logger.warn }), key];
}
