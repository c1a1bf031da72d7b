import { LineBuffer } from "../../formats/output/line-buffer.js";
import { NdjsonFormat } from "../../formats/output/ndjson.js";
import { RecordWriter } from "../../log/record-format.js";
import { LogRefusal } from "../../log/refusal.js";
import { MillraceError } from "../../model/errors.js";
import { MAX_TIME } from "../../model/record.js";
import type { SinkEncoder, SinkStamp } from "../../model/sink.js";
import { OriginWriter } from "./origin.js";

/** Gathers values as a log's records: JSON, with the key and the place in time. One that is refused leaves no trace. */
export class RecordEncoder<T> implements SinkEncoder<T> {
  readonly #records = new RecordWriter();
  readonly #format = new NdjsonFormat();
  readonly #json = new LineBuffer();
  readonly #origins = new OriginWriter();

  get sizeBytes(): number {
    return this.#records.sizeBytes;
  }

  add(value: T, key: string, stamp: SinkStamp): void {
    // UTF-8 would make two such keys one.
    if (!key.isWellFormed()) throw unfit("its key has half of a surrogate pair");
    const json = this.#json;
    json.rewind(0);
    this.#format.write(value, json);
    const due = stamp.due > stamp.timestamp ? Math.min(stamp.due, MAX_TIME) : undefined;
    try {
      // Without the line's end.
      this.#records.add(0, key, json.peek(json.length - 1), stamp.timestamp, due, this.#origins.write(stamp));
    } catch (error) {
      throw error instanceof LogRefusal ? unfit(error.message.replace(/^record 0: /, "")) : error;
    }
  }

  take(): Buffer {
    return Buffer.from(this.#records.take());
  }
}

function unfit(problem: string): MillraceError {
  return new MillraceError(
    "FIX_HANDLER",
    `a log cannot take it: ${problem}; change it or filter it out before the sink`,
  );
}
