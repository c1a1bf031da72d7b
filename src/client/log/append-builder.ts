import { jsonText } from "../../formats/output/json-text.js";
import { MAX_APPEND_RECORDS } from "../../log/limits.js";
import { RecordWriter, tooManyRecords } from "../../log/record-format.js";
import { LogRefusal } from "../../log/refusal.js";
import { MillraceError } from "../../model/errors.js";
import { isTime } from "../../model/record.js";
import { MAX_MESSAGE_BYTES } from "../../rpc/method.js";
import { CallError } from "../call-error.js";
import type { OutgoingAppend } from "./append-stream.js";
import type { NewLogRecord, ProducerOptions } from "./types.js";

/** Leaves room for the longest names. */
const MAX_RECORDS_BYTES = MAX_MESSAGE_BYTES - (2 << 10);

/** Gathers records into one append after another. Whatever the server would refuse a record for is refused here. */
export class AppendBuilder {
  readonly #records = new RecordWriter();
  readonly #options: ProducerOptions;
  /** How many records the earlier appends had. */
  #taken = 0;

  constructor({ producer, sequence }: ProducerOptions) {
    if (producer === "") throw new MillraceError("FIX_USAGE", "`producer` is empty; give a name, or leave it out");
    if (sequence !== undefined && !(producer && Number.isSafeInteger(sequence) && sequence >= 1)) {
      throw new MillraceError("FIX_USAGE", "`sequence` is a whole number from 1, and needs a `producer`");
    }
    this.#options = { producer, sequence };
  }

  get count(): number {
    return this.#records.count;
  }

  get sizeBytes(): number {
    return this.#records.sizeBytes;
  }

  /** A record that is refused leaves the builder as it was. */
  add(record: NewLogRecord): void {
    const index = this.#taken + this.count;
    const { key, timestamp, due, origin } = record;
    try {
      if (this.count === MAX_APPEND_RECORDS) throw tooManyRecords();
      // Lone surrogates have no UTF-8 form, so two keys that differ only in those would arrive as one.
      if (typeof key !== "string" || !key.isWellFormed()) {
        throw new LogRefusal("INVALID_ARGUMENT", "its key must be text, with no lone surrogate", index);
      }
      const data = "data" in record ? record.data : jsonText(record.value);
      if (typeof data !== "string" && !(data instanceof Uint8Array)) {
        throw new LogRefusal("INVALID_ARGUMENT", "its data must be text or bytes", index);
      }
      this.#records.add(index, key, data, timestamp === undefined ? undefined : timeOf(timestamp), due, origin);
    } catch (error) {
      throw error instanceof LogRefusal ? new CallError(error.status, error.message, { record: error.record }) : error;
    }
  }

  /** The records so far, and what follows them. They are valid until the next `add`. */
  take(watermark?: number | Date, end = false): OutgoingAppend {
    const { producer, sequence } = this.#options;
    if ((watermark !== undefined || end) && producer === undefined) {
      throw new MillraceError("FIX_USAGE", "a watermark or an end belongs to a producer; name one with `producer`");
    }
    const watermarkMs = watermark === undefined ? undefined : timeOf(watermark);
    if (watermark !== undefined && !isTime(watermarkMs)) {
      throw new CallError("INVALID_ARGUMENT", `the watermark, ${watermark}, is not a time`);
    }
    if (this.sizeBytes > MAX_RECORDS_BYTES) {
      throw new CallError("RESOURCE_EXHAUSTED", "an append holds at most 4 MiB; make several, or use a writer");
    }
    const { count } = this;
    const first = sequence === undefined ? undefined : sequence + this.#taken;
    this.#taken += count;
    return { records: this.#records.take(), count, sequence: first, watermarkMs, end };
  }
}

export function timeOf(time: number | Date): number {
  return typeof time === "number" || time instanceof Date ? Math.floor(Number(time)) : Number.NaN;
}
