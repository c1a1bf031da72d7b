import { isUtf8 } from "node:buffer";
import { show } from "../../engine/handler-error.js";
import { Conventions } from "../../formats/input/conventions.js";
import { Fault } from "../../formats/input/fault.js";
import { onOneLine } from "../../formats/input/json/parse-json.js";
import { MAX_RECORD_BYTES, RECORD_TOO_LONG } from "../../formats/input/limits.js";
import type { RecordReader } from "../../formats/input/record-reader.js";
import type { RecordWatcher } from "../../formats/input/slice.js";
import { Texts } from "../../formats/input/texts.js";
import { TimeReader } from "../../formats/input/time/time-reader.js";
import { jsonText } from "../../formats/output/json-text.js";
import { bufferOf } from "../../model/bytes.js";
import { messageOf } from "../../model/errors.js";
import { isTime } from "../../model/record.js";
import type { BadRecord, SourceBatch } from "../../model/source.js";
import type { MessagePlan } from "./source-options.js";
import type { Message, SourceChunk } from "./source-types.js";

/** A batch but for its place in the partition. */
export type Records<T> = Omit<SourceBatch<T>, "position" | "committed" | "watermark" | "isQuiet">;

/** What reading a partition's next record needs to know of those before, so that no result depends on the chunks. */
export interface Memory {
  readonly count: number;
  readonly conventions?: Readonly<Record<string, string>>;
  readonly previous?: number;
}

const LONGEST_REJECT_BYTES = 1024 * 1024;

/** The records of one chunk, decoded. */
export class ChunkRecords<T> implements Records<T> {
  readonly values: T[] = [];
  readonly timestamps: number[] | undefined;
  readonly keys: string[] | undefined;
  readonly rejects: BadRecord[] = [];
  readonly whole: ((index: number) => T) | undefined;
  readonly memory: Memory;
  readonly #plan: MessagePlan<T>;
  readonly #chunk: SourceChunk;
  readonly #file: string;
  readonly #firstLine: number;
  readonly #conventions: Conventions;
  readonly #time: TimeReader;
  readonly #reader: RecordReader<T>;
  readonly #watcher: RecordWatcher | undefined;
  /** For each value, its index in the chunk. */
  readonly #indexes: number[] = [];

  constructor(
    chunk: SourceChunk,
    readonly sizeBytes: number,
    plan: MessagePlan<T>,
    file: string,
    before: Memory,
    watcher: RecordWatcher | undefined,
  ) {
    const conventions = new Conventions(before.conventions);
    const time = new TimeReader(plan.timeStyle, conventions, before.previous ?? Number.NaN);
    this.timestamps = plan.clock === "wall" ? undefined : [];
    this.keys = plan.keyed ? [] : undefined;
    this.whole = plan.projection.whole && ((index) => this.#wholeAt(index));
    this.#plan = plan;
    this.#chunk = chunk;
    this.#file = file;
    this.#firstLine = before.count + 1;
    this.#conventions = conventions;
    this.#time = time;
    this.#reader = plan.projection.reader({ columns: [], delimiter: undefined, conventions, time });
    this.#watcher = watcher;
    if (chunk.messages) this.#takeMessages(chunk.messages);
    else this.#takeValues(chunk.values ?? []);
    this.memory = {
      count: before.count + (chunk.messages ?? chunk.values ?? []).length,
      conventions: conventions.settled,
      ...(!Number.isNaN(time.previous) && { previous: time.previous }),
    };
  }

  locate(index: number): Omit<BadRecord, "reason"> {
    return this.#placeOf(this.#indexes[index]!);
  }

  #takeValues(values: readonly unknown[]): void {
    for (let index = 0; index < values.length; index++) {
      try {
        this.#keep(this.#reader.parsed(values[index]), index, undefined);
      } catch (fault) {
        this.#reject(fault, index);
      }
    }
  }

  #takeMessages(messages: readonly Message[]): void {
    const { format, tombstones } = this.#plan;
    // The one place where the fast path is chosen.
    const texts = format === "json" && this.#watcher?.done !== false ? Texts.of(messages.map(scannable)) : undefined;
    const scanner = texts && isUtf8(texts.bytes) ? this.#reader.scanner : undefined;
    for (let index = 0; index < messages.length; index++) {
      const message = messages[index]!;
      if (message.value === null && tombstones === "skip") continue;
      try {
        const scanned = texts?.scan(index, scanner);
        this.#keep(scanned === undefined ? this.#read(message) : scanned, index, message);
      } catch (fault) {
        this.#reject(fault, index);
      }
    }
  }

  #read(message: Message): T {
    if (message.value === null) {
      if (this.#plan.tombstones === "keep") return null as T;
      throw new Fault('the message has no value; the option `tombstones` can "skip" or "keep" such messages');
    }
    if (message.value.length > MAX_RECORD_BYTES) throw new Fault(RECORD_TOO_LONG);
    const isJson = this.#plan.format === "json";
    const decoded = this.#decode(message);
    if (this.#watcher?.done === false) this.#watcher.json(isJson ? (decoded as string) : jsonText(decoded));
    return isJson ? this.#reader.json(decoded as string) : this.#reader.parsed(decoded);
  }

  /** JSON is left as text. */
  #decode(message: Message): unknown {
    const { format } = this.#plan;
    const value = message.value!;
    if (format === "json") return textOf(value, "message").trim();
    if (format === "text") return textOf(value, "message");
    if (format === "bytes") return new Uint8Array(bufferOf(value));
    try {
      return typeof format === "function" ? format(bufferOf(value), message) : format.decode(bufferOf(value));
    } catch (error) {
      throw new Fault(`the message cannot be decoded: ${messageOf(error)}`);
    }
  }

  #keep(value: T, index: number, message: Message | undefined): void {
    const doubt = this.#conventions.doubts[0];
    if (doubt) throw new Fault(doubt.question);
    const key = this.keys && textOf(message?.key ?? "", "key");
    if (this.timestamps) {
      const isInValue = this.#plan.clock === "value" && message?.value !== null;
      const timestamp = isInValue ? this.#reader.timestamp : message?.timestamp;
      if (!isTime(timestamp)) throw new Fault("the message has no timestamp of its own; the option `time` names one");
      this.timestamps.push(timestamp);
      this.#time.previous = timestamp;
    }
    this.keys?.push(key!);
    this.values.push(value);
    this.#indexes.push(index);
  }

  #reject(fault: unknown, index: number): void {
    if (!(fault instanceof Fault)) throw fault;
    this.#conventions.doubts.length = 0;
    this.rejects.push({ ...this.#placeOf(index), reason: fault.reason });
  }

  /** Bytes that are not text are given as base64. */
  #placeOf(index: number): Omit<BadRecord, "reason"> {
    const message = this.#chunk.messages?.[index];
    const place = { file: this.#file, line: message?.offset ?? this.#firstLine + index };
    if (!message) return { ...place, text: show(this.#chunk.values![index]) };
    const bytes = bufferOf(message.value ?? "");
    return { ...place, text: bytes.toString(isUtf8(bytes) ? "utf8" : "base64", 0, LONGEST_REJECT_BYTES) };
  }

  #wholeAt(index: number): T {
    const { messages, values } = this.#chunk;
    const at = this.#indexes[index]!;
    const decoded = messages ? this.#decode(messages[at]!) : values![at];
    const json = messages && this.#plan.format === "json" ? (decoded as string) : jsonText(decoded);
    return this.#plan.projection.whole!(this.values[index]!, onOneLine(json));
  }
}

/** What is left empty falls to the plain path. */
function scannable({ value }: Message): Uint8Array | string {
  return value === null || value.length > MAX_RECORD_BYTES ? "" : value;
}

/** Decoding would turn every bad byte into the same character, and so make different keys one. */
function textOf(value: Uint8Array | string, what: string): string {
  if (typeof value === "string") return value;
  const text = bufferOf(value).toString();
  if (text.includes("\ufffd") && !isUtf8(value)) throw new Fault(`the ${what} is not UTF-8`);
  return text;
}
