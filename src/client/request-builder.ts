import { randomBytes } from "node:crypto";
import { jsonText } from "../formats/output/json-text.js";
import { millrace } from "../generated/rpc.js";
import { MillraceError } from "../model/errors.js";
import { isTime } from "../model/record.js";
import { isOversized, MAX_NAME_LENGTH } from "../rpc/ingest/limits.js";
import { CallError } from "./call-error.js";

const { SendRequest } = millrace.v1;

/**
 * A record to send: a `value`, or `json` for one that is JSON text already.
 *
 * @example
 * await client.send([{ id: order.id, value: order, timestamp: order.placedAt }]);
 */
export type OutgoingRecord<T> = ({ readonly value: T } | { readonly json: string }) & {
  /** Without one, the client makes an id, which covers its own retries but not yours. */
  readonly id?: string | undefined;
  /** The event time, for a source that does not read it from the value. */
  readonly timestamp?: number | Date | undefined;
};

/**
 * Where records go, and who they are from.
 *
 * @example
 * client.sender({ source: "usage", producer: "gateway-1" })
 */
export interface SendOptions {
  /** The source's name in the pipeline. By default the only one. */
  readonly source?: string | undefined;
  /** Makes these records a partition with a watermark of its own. */
  readonly producer?: string | undefined;
  /**
   * Numbers the records from here, so that they need no ids. It is for a producer that can replay its records in the
   * same order after its own restart: those whose numbers the job has taken are duplicates. A sequence starts at 1.
   */
  readonly sequence?: number | undefined;
}

/**
 * What the job did with some records. One that it committed just before a connection broke is sent again, and so is
 * reported as a duplicate.
 *
 * @example
 * const { accepted, duplicates } = await client.send(records);
 */
export interface Receipt {
  readonly accepted: number;
  readonly duplicates: number;
}

export interface EncodedRequest {
  readonly bytes: Uint8Array;
  /** The index of its first record among all that the builder was given. */
  readonly firstRecord: number;
}

/** Gathers records into one request after another. Each record leaves with an id or a sequence number. */
export class RequestBuilder {
  /** Roughly the size of the open request. */
  sizeBytes = 0;
  readonly #options: SendOptions;
  readonly #idPrefix = randomBytes(12).toString("base64url");
  #records: millrace.v1.ISendRecord[] = [];
  #watermarkMs: number | undefined;
  #firstRecord = 0;

  constructor(options: SendOptions) {
    const { producer, sequence } = options;
    if (sequence !== undefined && !(producer && Number.isSafeInteger(sequence) && sequence >= 1)) {
      throw new MillraceError("FIX_USAGE", "`sequence` is a whole number from 1, and needs a `producer`");
    }
    this.#options = { ...options };
  }

  get recordCount(): number {
    return this.#records.length;
  }

  get isEmpty(): boolean {
    return this.#records.length === 0 && this.#watermarkMs === undefined;
  }

  /** A record that is refused here leaves the builder as it was. */
  add(outgoing: OutgoingRecord<unknown>): void {
    const record = this.#firstRecord + this.#records.length;
    const json = jsonOf(outgoing);
    if (json === undefined) throw refusal("INVALID_ARGUMENT", record, "write it like { value, id }, or { json, id }");
    let { id, timestamp } = outgoing;
    if (isOversized(json)) throw refusal("RESOURCE_EXHAUSTED", record, "its JSON is longer than the limit of 1 MiB");
    if (id !== undefined && !isId(id)) {
      throw refusal("INVALID_ARGUMENT", record, `its id must be text of 1 to ${MAX_NAME_LENGTH} characters`);
    }
    const timestampMs = timestamp === undefined ? undefined : Math.floor(Number(timestamp));
    if (timestampMs !== undefined && !isTime(timestampMs)) {
      throw refusal("INVALID_ARGUMENT", record, `its timestamp, ${timestamp}, is not a time`);
    }
    if (this.#options.sequence === undefined) id ??= this.#idPrefix + record;
    this.#records.push({ id, json, timestampMs });
    this.sizeBytes += json.length + (id?.length ?? 0);
  }

  setWatermark(time: number | Date): void {
    const watermarkMs = Math.floor(Number(time));
    if (!isTime(watermarkMs)) throw new CallError("INVALID_ARGUMENT", `the watermark, ${time}, is not a time`);
    this.#watermarkMs = Math.max(watermarkMs, this.#watermarkMs ?? watermarkMs);
  }

  take(): EncodedRequest {
    const { source, producer, sequence } = this.#options;
    const firstRecord = this.#firstRecord;
    const bytes = SendRequest.encode({
      source,
      producer,
      sequence: sequence === undefined ? undefined : sequence + firstRecord,
      records: this.#records,
      watermarkMs: this.#watermarkMs,
    }).finish();
    this.#firstRecord += this.#records.length;
    this.#records = [];
    this.#watermarkMs = undefined;
    this.sizeBytes = 0;
    return { bytes, firstRecord };
  }
}

function jsonOf(record: OutgoingRecord<unknown>): string | undefined {
  if (typeof record !== "object" || record === null) return undefined;
  if ("value" in record) return jsonText(record.value);
  return typeof record.json === "string" ? record.json : undefined;
}

/** Lone surrogates have no UTF-8 form, so two ids that differ only in those would arrive as one. */
function isId(id: unknown): boolean {
  return typeof id === "string" && id !== "" && id.length <= MAX_NAME_LENGTH && id.isWellFormed();
}

function refusal(status: string, record: number, problem: string): CallError {
  return new CallError(status, `record ${record}: ${problem}`, { record });
}
