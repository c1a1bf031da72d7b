import type { AwsConnection } from "../aws/connection.js";
import type { Audience } from "../kit/outages.js";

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
