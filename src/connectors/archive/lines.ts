import { isUtf8 } from "node:buffer";
import type { RecordCursor } from "../../log/record-cursor.js";
import type { RecordWriter } from "../../log/record-format.js";
import type { StoredBatch } from "../../rpc/log/stored-page.js";

// A record is one line of JSON. Its own bytes come last: as they are under "value" if they are JSON on one line, and
// otherwise in base64 under "data". No other field can hold that label, since a quote within a string is escaped.

const VALUE_LABEL = ',"value":';
const NEWLINE = 0x0a;

export interface LineHeader {
  readonly sequence: number;
  readonly block: number;
  readonly appendTime: number;
  readonly key: string;
  readonly timestamp: number;
  /** Only if it is behind. */
  readonly due?: number;
  readonly origin?: string;
  readonly data?: string;
}

export function lineOf(batch: StoredBatch, sequence: number, record: RecordCursor): string {
  const { bytes, timestamp, due, originStart, originEnd } = record;
  let line = `{"sequence":${sequence},"block":${batch.block},"appendTime":${batch.appendTimeMs}`;
  line += `,"key":${JSON.stringify(record.key)},"timestamp":${timestamp}`;
  if (due > timestamp) line += `,"due":${due}`;
  if (originEnd > originStart) line += `,"origin":"${bytes.toString("base64", originStart, originEnd)}"`;
  const data = bytes.subarray(record.dataStart, record.dataEnd);
  const text = data.toString();
  return isUtf8(data) && isJsonLine(text)
    ? `${line}${VALUE_LABEL}${text}}\n`
    : `${line},"data":"${data.toString("base64")}"}\n`;
}

function isJsonLine(text: string): boolean {
  if (text.includes("\n") || text.includes("\r")) return false;
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Goes through the lines of a file. Precondition: its checksum is right. */
export class LineReader {
  /** Of the next line. Undefined after the last. */
  header: LineHeader | undefined;
  readonly #bytes: Buffer;
  #value: Buffer | undefined;
  #end = -1;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
    this.skip();
  }

  /** Adds the next line's record to `records`. */
  take(records: RecordWriter): void {
    const { key, timestamp, due, origin, data } = this.header!;
    const content = this.#value ?? Buffer.from(data!, "base64");
    records.add(0, key, content, timestamp, due, origin === undefined ? undefined : Buffer.from(origin, "base64"));
    this.skip();
  }

  skip(): void {
    const start = this.#end + 1;
    this.header = undefined;
    if (start === this.#bytes.length) return;
    this.#end = this.#bytes.indexOf(NEWLINE, start);
    const line = this.#bytes.subarray(start, this.#end);
    const label = line.indexOf(VALUE_LABEL);
    this.#value = label < 0 ? undefined : line.subarray(label + VALUE_LABEL.length, -1);
    this.header = JSON.parse(label < 0 ? line.toString() : `${line.toString("utf8", 0, label)}}`);
  }
}
