import type { S3 } from "@aws-sdk/client-s3";
import { bufferOf } from "../../model/bytes.js";
import { type AwsConnection, clientConfig, SOCKET_LIMITS } from "../aws/connection.js";
import { nameOf, Outage, statusOf } from "../aws/failures.js";
import { Requests, type Send } from "../aws/requests.js";
import { loadPeer } from "../kit/peer.js";
import { s3Url } from "./location.js";

export interface ListedObject {
  readonly key: string;
  readonly etag: string;
  readonly sizeBytes: number;
}

export interface ObjectHead extends ListedObject {
  readonly metadata: Readonly<Record<string, string>>;
}

export interface ListRequest {
  readonly prefix: string;
  readonly after?: string | undefined;
  /** Leaves out what lies deeper, and gives its folders. */
  readonly shallow?: boolean;
}

export interface ListPage {
  readonly objects: readonly ListedObject[];
  readonly folders: readonly string[];
  /** Undefined after the last page. A page may be empty and still not be the last. */
  readonly next: string | undefined;
}

export interface PutOptions {
  /** Puts only in the place of the object with this ETag or, if null, only where there is none. */
  readonly replaces?: string | null;
  readonly metadata?: Record<string, string>;
  readonly contentType?: string;
}

const [PRECONDITION_FAILED, NOT_FOUND] = [412, 404];

/** The requests that Millrace makes of S3. Each is one attempt, which fails as `awsError` says. */
export class S3Bucket {
  readonly name: string;
  readonly #client: S3;
  readonly #requests: Requests;

  static async open(name: string, connection: AwsConnection): Promise<S3Bucket> {
    const sdk = await loadPeer("@aws-sdk/client-s3", "S3", () => import("@aws-sdk/client-s3"));
    const { AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_S3 } = process.env;
    const client = new sdk.S3({
      ...clientConfig(connection),
      requestHandler: SOCKET_LIMITS,
      followRegionRedirects: true,
      // Other servers seldom have a host name for each bucket, or the newer checksums. The signature covers the body.
      forcePathStyle: Boolean(connection.endpoint ?? AWS_ENDPOINT_URL_S3 ?? AWS_ENDPOINT_URL),
      requestChecksumCalculation: "WHEN_REQUIRED",
      responseChecksumValidation: "WHEN_REQUIRED",
    });
    return new S3Bucket(name, client, connection);
  }

  private constructor(name: string, client: S3, connection: AwsConnection) {
    this.name = name;
    this.#client = client;
    this.#requests = new Requests(connection);
  }

  url(key: string): string {
    return s3Url({ bucket: this.name, key });
  }

  /** In the order of the keys' UTF-8 bytes, up to 1,000 to a page. */
  list({ prefix, after, shallow }: ListRequest, next?: string): Promise<ListPage> {
    return this.#request("list", prefix, async (send) => {
      const where = { Bucket: this.name, Prefix: prefix, StartAfter: after, Delimiter: shallow ? "/" : undefined };
      // XML cannot hold every character that a key can.
      const page = await this.#client.listObjectsV2({ ...where, ContinuationToken: next, EncodingType: "url" }, send);
      const keyOf = (text = ""): string => (page.EncodingType ? decodeURIComponent(text.replaceAll("+", " ")) : text);
      return {
        objects: (page.Contents ?? []).map(({ Key, ETag, Size }) => ({
          key: keyOf(Key),
          etag: ETag!,
          sizeBytes: Size!,
        })),
        folders: (page.CommonPrefixes ?? []).map(({ Prefix }) => keyOf(Prefix)),
        next: page.IsTruncated ? page.NextContinuationToken : undefined,
      };
    });
  }

  /** Undefined if there is no such object, or no such bucket. */
  head(key: string): Promise<ObjectHead | undefined> {
    return this.#request("read", key, async (send) => {
      const head = await this.#client.headObject(this.#at(key), send).catch(unless(NOT_FOUND));
      return head && { key, etag: head.ETag!, sizeBytes: head.ContentLength!, metadata: head.Metadata ?? {} };
    });
  }

  /** Undefined if there is no such object. */
  get(key: string): Promise<{ readonly bytes: Buffer; readonly etag: string } | undefined> {
    return this.#request("read", key, async (send) => {
      const reply = await this.#client.getObject(this.#at(key), send).catch(unless(NOT_FOUND));
      return reply && { bytes: bufferOf(await reply.Body!.transformToByteArray()), etag: reply.ETag! };
    });
  }

  /** The bytes `[start, end)`. Undefined if the object has been replaced or deleted. */
  getRange({ key, etag }: ListedObject, start: number, end: number): Promise<Buffer | undefined> {
    return this.#request("read", key, async (send) => {
      const range = { ...this.#at(key), IfMatch: etag, Range: `bytes=${start}-${end - 1}` };
      const reply = await this.#client.getObject(range, send).catch(unless(NOT_FOUND, PRECONDITION_FAILED));
      const bytes = reply && bufferOf(await reply.Body!.transformToByteArray());
      if (!bytes || bytes.length === end - start) return bytes;
      throw new Outage(`the server gave ${bytes.length} bytes of a range of ${end - start}`);
    });
  }

  /** Returns the new ETag. Undefined if `replaces` does not hold, as when the reply to an earlier attempt was lost. */
  put(
    key: string,
    Body: Uint8Array,
    { replaces, metadata, contentType }: PutOptions = {},
  ): Promise<string | undefined> {
    return this.#request("write", key, async (send) => {
      const condition = replaces === null ? { IfNoneMatch: "*" } : { IfMatch: replaces };
      const object = { ...this.#at(key), Body, Metadata: metadata, ContentType: contentType, ...condition };
      const refusals = replaces === undefined ? [] : [PRECONDITION_FAILED, NOT_FOUND];
      return (await this.#client.putObject(object, send).catch(unless(...refusals)))?.ETag;
    });
  }

  async delete(key: string): Promise<void> {
    await this.#request("delete", key, (send) => this.#client.deleteObject(this.#at(key), send));
  }

  /** Returns the upload's id. */
  beginUpload(key: string, Metadata: Record<string, string>): Promise<string> {
    return this.#request("write", key, async (send) => {
      return (await this.#client.createMultipartUpload({ ...this.#at(key), Metadata }, send)).UploadId!;
    });
  }

  /** Returns the part's ETag. Parts count from 1. */
  putPart(key: string, UploadId: string, PartNumber: number, Body: Uint8Array): Promise<string> {
    return this.#request("write", key, async (send) => {
      return (await this.#client.uploadPart({ ...this.#at(key), UploadId, PartNumber, Body }, send)).ETag!;
    });
  }

  /** False if there is no such upload: it has been aborted, or an earlier attempt has completed it. */
  completeUpload(key: string, UploadId: string, etags: readonly string[]): Promise<boolean> {
    return this.#request("write", key, async (send) => {
      const MultipartUpload = { Parts: etags.map((ETag, index) => ({ ETag, PartNumber: index + 1 })) };
      const upload = { ...this.#at(key), UploadId, MultipartUpload };
      return (await this.#client.completeMultipartUpload(upload, send).catch(unless(NOT_FOUND))) !== undefined;
    });
  }

  async abortUpload(key: string, UploadId: string): Promise<void> {
    await this.#request("write", key, (send) =>
      this.#client.abortMultipartUpload({ ...this.#at(key), UploadId }, send),
    );
  }

  /** Breaks off the requests that are under way. */
  close(): void {
    this.#requests.close();
    this.#client.destroy();
  }

  #at(Key: string): { Bucket: string; Key: string } {
    return { Bucket: this.name, Key };
  }

  #request<R>(verb: "list" | "read" | "write" | "delete", key: string, make: (send: Send) => Promise<R>): Promise<R> {
    const code = verb === "read" || verb === "list" ? "FIX_INPUT" : "FIX_OUTPUT";
    return this.#requests.make(code, `cannot ${verb} ${this.url(key)}`, make);
  }
}

function unless(...statuses: number[]): (error: unknown) => undefined {
  return (error) => {
    if (statuses.includes(statusOf(error) ?? 0) && nameOf(error) !== "NoSuchBucket") return undefined;
    throw error;
  };
}
