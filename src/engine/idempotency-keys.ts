import { createHash } from "node:crypto";
import { Encoder } from "../state/codec/encoder.js";
import type { Stamp } from "./stamp.js";

/**
 * Names a stage's calls by a digest of the job, the stage and the record. A record's origin does not depend on the
 * layout or on timing. Its key and value are there for a job that was restored, whose live input may have another
 * record at a position than it had before.
 */
export class IdempotencyKeys {
  /** What the record that was last named takes when it is encoded. */
  sizeBytes = 0;
  readonly #scope: readonly string[];
  readonly #encoder = new Encoder();

  constructor(job: string, stage: string) {
    this.#scope = [job, stage];
  }

  /** A version 8 UUID, since some services take no other form. */
  of(key: string, value: unknown, { partition, position, branch }: Stamp): string {
    this.#encoder.write([this.#scope, partition, position, branch, key, value]);
    this.sizeBytes = this.#encoder.sizeBytes;
    const hex = createHash("sha256").update(this.#encoder.take()).digest("hex");
    const variant = "89ab"[Number.parseInt(hex[16]!, 16) % 4];
    return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-8${hex.slice(13, 16)}-${variant}${hex.slice(17, 20)}-${hex.slice(20, 32)}`;
  }
}
