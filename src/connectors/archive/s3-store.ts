import { randomUUID } from "node:crypto";
import { MillraceError, messageOf } from "../../model/errors.js";
import { Outages } from "../kit/outages.js";
import { S3Bucket } from "../s3/bucket.js";
import { folderPrefix, parseS3Url } from "../s3/location.js";
import { download, listPages, type Retry, upload } from "../s3/transfer.js";
import type { ObjectStore, StoreOptions } from "./object-store.js";

const USUAL_PATIENCE_MS = 60_000;
/** Holds the token of the writer that has claimed the folder last. */
const WRITER = ".writer";

/** The objects under a prefix. */
export class S3Store implements ObjectStore {
  readonly #bucket: S3Bucket;
  readonly #prefix: string;
  readonly #patienceMs: number;
  readonly #closing = new AbortController();
  readonly #outages: Outages;
  #token: Buffer | undefined;

  static async open(url: string, options: StoreOptions): Promise<S3Store> {
    const { bucket, key } = parseS3Url(url);
    return new S3Store(await S3Bucket.open(bucket, options), folderPrefix(key), options);
  }

  private constructor(bucket: S3Bucket, prefix: string, options: StoreOptions) {
    this.#bucket = bucket;
    this.#prefix = prefix;
    this.#patienceMs = options.patienceMs ?? USUAL_PATIENCE_MS;
    this.#outages = new Outages({ name: this.locate("") }, this.#closing.signal, options);
  }

  locate(name: string): string {
    return this.#bucket.url(this.#prefix + name);
  }

  async put(name: string, content: Uint8Array | AsyncIterable<Uint8Array>): Promise<void> {
    const key = this.#prefix + name;
    if (!(content instanceof Uint8Array)) await upload(this.#bucket, key, content, this.#writing);
    else if (this.#token) await this.#putIfClaimed(key, content, this.#token);
    else await this.#writing(() => this.#bucket.put(key, content));
  }

  async get(name: string): Promise<Buffer | undefined> {
    return (await this.#reading(() => this.#bucket.get(this.#prefix + name)))?.bytes;
  }

  async read(name: string): Promise<AsyncIterable<Buffer> | undefined> {
    const object = await this.#reading(() => this.#bucket.head(this.#prefix + name));
    return object && download(this.#bucket, object, 0, this.#reading);
  }

  async list(folder: string): Promise<string[]> {
    const prefix = this.#prefix + folderPrefix(folder);
    const names: string[] = [];
    for await (const { objects, folders } of listPages(this.#bucket, { prefix, shallow: true }, this.#reading)) {
      names.push(
        ...objects.map(({ key }) => key.slice(prefix.length)),
        ...folders.map((key) => key.slice(prefix.length, -1)),
      );
    }
    // A console makes a folder by putting an empty object with the folder's own name.
    return names.filter((name) => name !== "").sort();
  }

  delete(name: string): Promise<void> {
    return this.#writing(() => this.#bucket.delete(this.#prefix + name));
  }

  async claim(): Promise<void> {
    const token = Buffer.from(randomUUID());
    await this.put(WRITER, token);
    this.#token = token;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#bucket.close();
  }

  /** The claim is checked after the object has been seen, so a put that is delayed cannot replace a later writer's. */
  async #putIfClaimed(key: string, content: Uint8Array, token: Buffer): Promise<void> {
    for (let etag: string | undefined; etag === undefined; ) {
      const replaces = (await this.#writing(() => this.#bucket.head(key)))?.etag ?? null;
      if (!(await this.get(WRITER))?.equals(token)) {
        throw new MillraceError("STOP_OTHER_RUN", `another process has taken over ${this.locate("")}; run only one`);
      }
      etag = await this.#writing(() => this.#bucket.put(key, content, { replaces }));
    }
  }

  readonly #reading: Retry = (attempt) => this.#retry("FIX_INPUT", attempt);
  readonly #writing: Retry = (attempt) => this.#retry("FIX_OUTPUT", attempt);

  #retry<R>(code: "FIX_INPUT" | "FIX_OUTPUT", attempt: () => Promise<R>): Promise<R> {
    const deadlineMs = performance.now() + this.#patienceMs;
    return this.#outages.outlast(async () => {
      try {
        return await attempt();
      } catch (error) {
        if (MillraceError.is(error) || performance.now() < deadlineMs) throw error;
        throw new MillraceError(
          code,
          `cannot reach ${this.locate("")}: ${messageOf(error)}; try again when it is back`,
        );
      }
    });
  }
}
