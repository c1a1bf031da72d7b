import { Fault } from "../../formats/input/fault.js";
import { RecordCursor } from "../../log/record-cursor.js";
import type { RecordOrigin } from "../../model/record.js";
import type { BadRecord, SourceBatch } from "../../model/source.js";
import type { StoredBatch, StoredPage } from "../../rpc/log/stored-page.js";
import { SLOT_COUNT, slotOf } from "../../state/slots.js";
import { NOT_STARTED } from "../../watermark/progress.js";
import type { JsonReader } from "./json-reader.js";
import { readOrigin } from "./origin.js";
import type { StreamPlan } from "./source-options.js";

/** The keys that one partition takes, by their slots. */
export interface Slots {
  readonly firstSlot: number;
  readonly endSlot: number;
}

/**
 * Where a partition resumes. A block lists its records by shard, not as they were appended, so `maxDelay` moves the
 * watermark only between blocks. It goes by all of the log's records, and so is the same however the log is divided.
 */
export interface LogPosition {
  readonly cursor: string;
  /** The block of the last record. */
  readonly block: number;
  /** The highest timestamp so far, and the watermark that those of whole blocks give. */
  readonly highest: number;
  readonly derived: number;
}

export const NOTHING_READ = { block: 0, highest: NOT_STARTED, derived: NOT_STARTED };

/** One partition's records of one page. */
export class PageBatch<T> implements SourceBatch<T> {
  readonly values: T[] = [];
  readonly timestamps: number[] = [];
  readonly dues: number[] = [];
  readonly keys: string[] | undefined;
  readonly rejects: BadRecord[] = [];
  readonly watermark: number;
  readonly position: LogPosition;
  sizeBytes = 0;
  readonly #plan: StreamPlan<T>;
  readonly #json: JsonReader;
  readonly #slots: Slots | undefined;
  readonly #batches: readonly StoredBatch[];
  /** For each value: the index of its batch, its sequence number, and the start and end of its origin. */
  readonly #places: number[] = [];
  #block: number;
  #highest: number;
  #derived: number;

  constructor(
    page: StoredPage,
    plan: StreamPlan<T>,
    slots: Slots,
    json: JsonReader,
    before: Omit<LogPosition, "cursor">,
  ) {
    this.keys = plan.keyed ? [] : undefined;
    this.#plan = plan;
    this.#json = json;
    this.#slots = slots.endSlot - slots.firstSlot < SLOT_COUNT ? slots : undefined;
    this.#batches = page.batches;
    this.#block = before.block;
    this.#highest = before.highest;
    this.#derived = before.derived;
    for (const [index, batch] of page.batches.entries()) {
      if (batch.block !== this.#block) this.#endBlock();
      this.#block = batch.block;
      this.#take(batch, index);
    }
    if (page.caughtUp) this.#endBlock();
    this.watermark = Math.max(page.watermark, this.#derived);
    this.position = { cursor: page.cursor, block: this.#block, highest: this.#highest, derived: this.#derived };
  }

  locate(index: number): Omit<BadRecord, "reason"> {
    const batch = this.#batches[this.#places[4 * index]!]!;
    const sequence = this.#places[4 * index + 1]!;
    const record = new RecordCursor(batch.records, batch.appendTimeMs);
    for (let passed = batch.sequence; passed <= sequence; passed++) record.next();
    return this.#placeOf(batch, sequence, record);
  }

  /**
   * A record keeps the origin that it had in the pipeline that wrote it, so that ties break as they would there. Its
   * place in the log goes last, since two such pipelines may give two records one origin.
   */
  trace(index: number, origin: RecordOrigin, source: string): void {
    const places = this.#places;
    const { shard, records } = this.#batches[places[4 * index]!]!;
    const sequence = places[4 * index + 1]!;
    if (readOrigin(records, places[4 * index + 2]!, places[4 * index + 3]!, origin, this.#json)) {
      origin.branch += `\0${source}\0${shard}.${sequence}`;
      return;
    }
    // Padded, so that a parent sorts before its children.
    origin.partition = `${source}\0${String(shard).padStart(9, "0")}`;
    origin.position = sequence;
    origin.branch = "";
  }

  #endBlock(): void {
    const { maxDelayMs } = this.#plan;
    if (maxDelayMs !== undefined) this.#derived = Math.max(this.#derived, this.#highest - maxDelayMs);
  }

  #take(batch: StoredBatch, batchIndex: number): void {
    const { maxDelayMs, maxAheadMs, check } = this.#plan;
    const { records, appendTimeMs } = batch;
    const latestAllowed = maxDelayMs === undefined ? Number.POSITIVE_INFINITY : appendTimeMs + maxAheadMs;
    const slots = this.#slots;
    const json = this.#json;
    const record = new RecordCursor(records, appendTimeMs);
    this.sizeBytes += records.length;
    for (let sequence = batch.sequence; record.next(); sequence++) {
      const { timestamp } = record;
      // A timestamp from the future moves the watermark only as its append time would.
      if (timestamp <= latestAllowed) this.#highest = Math.max(this.#highest, Math.min(timestamp, appendTimeMs));
      const key = this.keys || slots ? json.key(record) : "";
      if (slots && !holds(slots, slotOf(key))) continue;
      try {
        if (timestamp > latestAllowed) throw tooFarAhead(timestamp);
        this.values.push(check ? check(json.value(record)) : (json.value(record) as T));
      } catch (error) {
        if (!(error instanceof Fault)) throw error;
        this.rejects.push({ ...this.#placeOf(batch, sequence, record), reason: error.reason });
        continue;
      }
      this.keys?.push(key);
      this.timestamps.push(timestamp);
      this.dues.push(Math.max(record.due, this.#derived));
      this.#places.push(batchIndex, sequence, record.originStart, record.originEnd);
    }
  }

  #placeOf({ shard }: StoredBatch, line: number, record: RecordCursor): Omit<BadRecord, "reason"> {
    const text = record.bytes.toString("utf8", record.dataStart, record.dataEnd);
    return { file: `${this.#plan.label}, shard ${shard}`, line, text };
  }
}

function holds({ firstSlot, endSlot }: Slots, slot: number): boolean {
  return slot >= firstSlot && slot < endSlot;
}

function tooFarAhead(timestamp: number): Fault {
  const time = new Date(timestamp).toISOString();
  return new Fault(`the time ${time} is further ahead of its append time than maxAhead allows`);
}
