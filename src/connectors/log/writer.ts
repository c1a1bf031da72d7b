import { status } from "@grpc/grpc-js";
import { millrace } from "../../generated/log.js";
import { MAX_APPEND_RECORDS } from "../../log/limits.js";
import { WireReader } from "../../log/wire.js";
import { MillraceError } from "../../model/errors.js";
import { MAX_TIME } from "../../model/record.js";
import {
  LEFT_UNWRITTEN,
  type SealedBatch,
  type SinkContext,
  type SinkStamp,
  type SinkWriter,
} from "../../model/sink.js";
import { LOG_METHODS } from "../../rpc/log/protocol.js";
import { ENDED, NOT_STARTED } from "../../watermark/progress.js";
import { LogConnection, Refused } from "./connection.js";
import type { LogPlace } from "./place.js";
import { RecordEncoder } from "./record-encoder.js";
import { NOTHING_WRITTEN, reconcile, type SinkPosition } from "./sink-position.js";

const { AppendRequest } = millrace.v1;

/** A request ends once it is this large, which leaves room for one more record within the server's limit. */
const FULL_REQUEST_BYTES = 2 << 20;
/** Small batches share a request up to this size. Only the last one's watermark is sent, and readers wait for it. */
const WATERMARK_GAP_BYTES = 256 << 10;
/** How long a job that is stopping gives the server to take what is committed. */
const PATIENCE_MS = 2000;

export interface SinkPlan {
  readonly place: LogPlace;
  readonly producer: string | undefined;
  readonly endsLog: boolean | undefined;
}

/**
 * Appends a sink's output as one producer, numbered so that what is written again after a crash is stored once.
 *
 * Invariant: no record is sealed, and nothing appended, in a run before `ready` has found the log to agree with the job's state.
 */
export class LogWriter<T> implements SinkWriter<T> {
  readonly ready: Promise<void>;
  position: SinkPosition;
  readonly #connection: LogConnection;
  readonly #warn: (message: string) => void;
  readonly #encoder = new RecordEncoder<T>();
  #pieces: Uint8Array[] = [];
  #piecesBytes = 0;
  /** What the next batch is to declare. */
  #time: Pick<SinkPosition, "watermark" | "ended">;
  /** The records up to here may have been sent before. */
  #sent: number;
  #warnsOfEnd = false;
  #patience: NodeJS.Timeout | undefined;

  constructor(plan: SinkPlan, { name, stored, restoration, warn, noteTrouble }: SinkContext) {
    const written = (stored?.written ?? NOTHING_WRITTEN) as SinkPosition;
    const committed = (stored?.committed ?? NOTHING_WRITTEN) as SinkPosition;
    this.position = restoration ? { ...committed, mayMove: restoration.outputs === "new" } : committed;
    this.#connection = new LogConnection(plan.place, { warn, noteTrouble });
    this.#warn = warn;
    this.#time = committed;
    this.#sent = committed.records;
    this.ready = this.#reach(plan.producer ?? (committed.producer || name), plan.endsLog, written);
  }

  get openBytes(): number {
    return this.#piecesBytes + this.#encoder.sizeBytes;
  }

  add(value: T, key: string, stamp: SinkStamp): void {
    this.#encoder.add(value, key, stamp);
  }

  addEncoded(records: Uint8Array): void {
    if (this.#encoder.sizeBytes > 0) this.#keep(this.#encoder.take());
    this.#keep(records);
  }

  /** At the end, the highest time goes in the watermark's place, since it decides which timers fire downstream. */
  advance(watermark: number, highest: number): void {
    const ended = watermark === ENDED;
    const declared = Math.min(ended ? highest : watermark, MAX_TIME);
    if (!this.#time.ended) this.#time = { watermark: Math.max(this.#time.watermark, declared), ended };
  }

  seal(): Uint8Array | undefined {
    const { watermark, ended } = this.#time;
    if (this.openBytes === 0 && watermark === this.position.watermark && ended === this.position.ended)
      return undefined;
    const records = Buffer.concat([...this.#pieces, this.#encoder.take()]);
    this.#pieces = [];
    this.#piecesBytes = 0;
    this.position = { ...this.position, records: this.position.records + countOf(records), watermark, ended };
    return records;
  }

  async write(batches: readonly SealedBatch[]): Promise<void> {
    const last = batches.at(-1)!.position as SinkPosition;
    try {
      await this.ready;
      let gathered: Uint8Array[] = [];
      let sizeBytes = 0;
      for (const { payload, position } of batches) {
        gathered.push(payload);
        sizeBytes += payload.length;
        if (sizeBytes < WATERMARK_GAP_BYTES && position !== last) continue;
        await this.#appendAll(Buffer.concat(gathered), position as SinkPosition);
        gathered = [];
        sizeBytes = 0;
      }
    } catch (error) {
      if (!this.#connection.isClosed) throw asOutputError(error);
      this.#warn(`some output has not reached the log ${JSON.stringify(this.#connection.log)}; the state keeps it`);
      throw LEFT_UNWRITTEN;
    }
    if (last.ended && this.#warnsOfEnd) {
      const producer = JSON.stringify(this.position.producer);
      this.#warn(`the log ${JSON.stringify(this.#connection.log)} stays open, since ${producer} is not declared in it`);
    }
  }

  hurry(): void {
    this.#patience ??= setTimeout(() => this.#connection.close(), PATIENCE_MS);
  }

  async close(): Promise<void> {
    clearTimeout(this.#patience);
    this.#connection.close();
  }

  #keep(records: Uint8Array): void {
    this.#pieces.push(records);
    this.#piecesBytes += records.length;
  }

  async #reach(producer: string, endsLog: boolean | undefined, written: SinkPosition): Promise<void> {
    const connection = this.#connection;
    try {
      const log = await connection.describe("");
      const offset = reconcile(log, producer, written, this.position);
      const isDeclared = log.producers.some(({ name, declared }) => declared && name === producer);
      const isFirstWriter =
        log.producers.length === 0 && log.shards.every(({ nextSequence }) => Number(nextSequence) === 1);
      if (!isDeclared && (endsLog ?? isFirstWriter)) {
        await connection.call(LOG_METHODS.setProducers, () => ({ log: log.name, logId: log.id, declare: [producer] }));
      } else this.#warnsOfEnd = !isDeclared && endsLog === undefined;
      this.position = { ...this.position, logId: log.id, producer, offset, mayMove: false };
    } catch (error) {
      throw connection.isClosed ? LEFT_UNWRITTEN : asOutputError(error);
    }
  }

  /** `after` is the position that follows the records. */
  async #appendAll(records: Buffer, after: SinkPosition): Promise<void> {
    let unsent = records;
    let before = after.records - countOf(records);
    do {
      const { count, sizeBytes } = measure(unsent, MAX_APPEND_RECORDS, FULL_REQUEST_BYTES);
      await this.#append(unsent.subarray(0, sizeBytes), before, count, sizeBytes === unsent.length ? after : undefined);
      before += count;
      unsent = unsent.subarray(sizeBytes);
    } while (unsent.length > 0);
  }

  /** `before` of the sink's records precede these, and `time` holds after them. */
  async #append(records: Uint8Array, before: number, count: number, time: SinkPosition | undefined): Promise<void> {
    const { logId, producer, offset } = this.position;
    const watermarkMs = time?.watermark === NOT_STARTED ? undefined : time?.watermark;
    const fields = { log: this.#connection.log, logId, producer, sequence: before - offset + 1, watermarkMs };
    await this.#connection.call(LOG_METHODS.append, () => {
      const firstAttempt = before >= this.#sent;
      this.#sent = Math.max(this.#sent, before + count);
      return Buffer.concat([AppendRequest.encode({ ...fields, end: time?.ended, firstAttempt }).finish(), records]);
    });
  }
}

/** Of the first records, up to whichever limit is reached first. */
function measure(records: Uint8Array, mostRecords: number, fullBytes: number): { count: number; sizeBytes: number } {
  const reader = new WireReader(records);
  let count = 0;
  for (; count < mostRecords && reader.at < Math.min(records.length, fullBytes); count++) {
    reader.at++;
    reader.at = reader.fieldEnd();
  }
  return { count, sizeBytes: reader.at };
}

function countOf(records: Uint8Array): number {
  return measure(records, Number.POSITIVE_INFINITY, records.length).count;
}

function asOutputError(error: unknown): unknown {
  if (!(error instanceof Refused) || error.code !== "FIX_INPUT") return error;
  const wayOut = error.status === status.NOT_FOUND ? ". A new job needs a log, which `millrace log create` makes" : "";
  return new MillraceError("FIX_OUTPUT", `logSink: ${error.message}${wayOut}`, { cause: error });
}
