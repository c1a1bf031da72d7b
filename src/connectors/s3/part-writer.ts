import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { MillraceError } from "../../model/errors.js";
import { crc32 } from "../../state/crc32.js";
import type { AwsConnection } from "../aws/connection.js";
import type { Batch, Destination } from "../kit/sink-destination.js";
import { S3Bucket } from "./bucket.js";
import { listPages, once } from "./transfer.js";

// A batch is one object, named for its id, and has the same content in every attempt:
//
//   part-ID.ndjson    put only where there is none
//   _last-part        the last ID, put afterwards. It lets the parts be moved or expire, and saves listing them all

const MARK = "_last-part";
const PART_NAME = /^part-(\d{16})\.(?:ndjson|csv)(?:\.gz)?$/;
const CONTENT_TYPES = { ndjson: "application/x-ndjson", csv: "text/csv; charset=utf-8" };

export interface PartLayout {
  readonly prefix: string;
  readonly format: "ndjson" | "csv";
  readonly gzip: boolean;
  readonly header: string;
}

export class PartWriter implements Destination {
  readonly #bucket: S3Bucket;
  readonly #layout: PartLayout;
  /** Null while there is no mark. */
  #markEtag: string | null = null;

  static async open(bucket: string, connection: AwsConnection, layout: PartLayout): Promise<PartWriter> {
    return new PartWriter(await S3Bucket.open(bucket, connection), layout);
  }

  private constructor(bucket: S3Bucket, layout: PartLayout) {
    this.#bucket = bucket;
    this.#layout = layout;
  }

  async lastBatchId(): Promise<string | undefined> {
    const { prefix } = this.#layout;
    const mark = await this.#bucket.get(prefix + MARK);
    const marked = mark?.bytes.toString().trim();
    this.#markEtag = mark?.etag ?? null;
    let last = marked;
    const parts = { prefix: `${prefix}part-`, after: marked && `${prefix}part-${marked}` };
    for await (const { objects } of listPages(this.#bucket, parts, once)) {
      for (const { key } of objects) last = PART_NAME.exec(key.slice(prefix.length))?.[1] ?? last;
    }
    // A crash came between a part and its mark.
    if (last !== marked) await this.#mark(last!);
    return last;
  }

  async commit({ id, content }: Batch): Promise<void> {
    const { prefix, format, gzip: isGzip, header } = this.#layout;
    const digits = String(id).padStart(16, "0");
    const key = `${prefix}part-${digits}.${format}${isGzip ? ".gz" : ""}`;
    const text = Buffer.concat([Buffer.from(header), ...content.runs]);
    const metadata = { "text-crc32": String(crc32(text)) };
    const options = { replaces: null, metadata, contentType: isGzip ? "application/gzip" : CONTENT_TYPES[format] };
    if (!(await this.#bucket.put(key, isGzip ? await promisify(gzip)(text) : text, options))) {
      // The request of a run that was killed may arrive late.
      const found = await this.#bucket.head(key);
      if (found?.metadata["text-crc32"] !== metadata["text-crc32"]) {
        const problem = `${this.#bucket.url(key)} has been written by a copy of this job, with other records`;
        throw new MillraceError("STOP_OTHER_RUN", `${problem}; run only one, on its latest state`);
      }
    }
    await this.#mark(digits);
  }

  close(): void {
    this.#bucket.close();
  }

  /** If someone else has moved the mark, the next attempt finds out who. */
  async #mark(digits: string): Promise<void> {
    const key = this.#layout.prefix + MARK;
    const etag = await this.#bucket.put(key, Buffer.from(`${digits}\n`), { replaces: this.#markEtag });
    if (etag === undefined) throw new Error(`${this.#bucket.url(key)} has changed meanwhile`);
    this.#markEtag = etag;
  }
}
