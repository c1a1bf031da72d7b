import { type Audience } from "../kit/outages.js";
import { createReadStream } from "node:fs";
import { readdir, readFile, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { MillraceError } from "../../model/errors.js";
import { codeOf, DRAFT_SUFFIX, makeFolder, replaceFile, syncFolder } from "../../state/level/durable-files.js";
import { takeLock } from "../../state/level/folder-lock.js";
import type { AwsConnection } from "../aws/connection.js";
import { maskUrl } from "../kit/secrets.js";
import { isS3Url } from "../s3/location.js";

const READ_BYTES = 1 << 20;

/** A folder, on disk or in S3: whole objects, by names that are divided by `/`. */
export interface ObjectStore {
  /** The object as messages show it. */
  locate(name: string): string;
  /** Durable once it resolves. After a crash, or if `content` throws, the object is as it was or has all of `content`. */
  put(name: string, content: Uint8Array | AsyncIterable<Uint8Array>): Promise<void>;
  /** Undefined if there is none. */
  get(name: string): Promise<Buffer | undefined>;
  /** Like `get`, for an object of any size. Nothing is held until the chunks are asked for. */
  read(name: string): Promise<AsyncIterable<Buffer> | undefined>;
  /** In order, the last parts of the names that are directly under `folder`, folders among them. */
  list(folder: string): Promise<string[]>;
  /** It is no error if there is none. */
  delete(name: string): Promise<void>;
  /**
   * Makes this the only writer until it is closed. A folder on disk refuses a second claim. S3 has no locks, so
   * there the later claim wins, and the earlier writer's next `put` of bytes fails.
   */
  claim(): Promise<void>;
  /** Breaks off whatever waits for S3. */
  close(): Promise<void>;
}

export interface StoreOptions extends AwsConnection, Audience {
  /** How long one request is tried for while S3 is out of reach. By default a minute. */
  readonly patienceMs?: number;
}

/** `location` is a path or an `s3://` URL. */
export async function openObjectStore(location: string, options: StoreOptions): Promise<ObjectStore> {
  if (isS3Url(location)) return (await import("./s3-store.js")).S3Store.open(location, options);
  refuseOtherUrl(location);
  return folderStore(location);
}

/** It would otherwise be taken for a path, and make a folder with a name such as `gs:`. */
export function refuseOtherUrl(path: string): void {
  if (!/^\w{2,}:\/\//.test(path)) return;
  throw new MillraceError("FIX_USAGE", `${maskUrl(path)} is neither a path nor an s3:// URL`);
}

export function folderStore(root: string): ObjectStore {
  let lock: { release(): Promise<void> } | undefined;
  async function* chunksOf(path: string): AsyncGenerator<Buffer> {
    yield* createReadStream(path, { highWaterMark: READ_BYTES });
  }
  return {
    locate: (name) => join(root, name),
    async put(name, content): Promise<void> {
      await makeFolder(dirname(join(root, name)));
      await replaceFile(join(root, name), content);
    },
    get: (name) => readFile(join(root, name)).catch(ifMissing(undefined)),
    read: (name) => stat(join(root, name)).then(() => chunksOf(join(root, name)), ifMissing(undefined)),
    async list(folder): Promise<string[]> {
      const names = await readdir(join(root, folder)).catch(ifMissing<string[]>([]));
      return names.filter((name) => !name.endsWith(DRAFT_SUFFIX)).sort();
    },
    delete: (name) => rm(join(root, name)).then(() => syncFolder(dirname(join(root, name))), ifMissing(undefined)),
    async claim(): Promise<void> {
      lock = await takeLock(join(root, ".lock"));
    },
    close: async () => lock?.release(),
  };
}

function ifMissing<Instead>(instead: Instead): (error: unknown) => Instead {
  return (error) => {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return instead;
    throw error;
  };
}
