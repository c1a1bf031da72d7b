import type { DeadLetter } from "../model/computation.js";
import { MillraceError } from "../model/errors.js";
import {
  ALL_TIME,
  type BadRecord,
  countOf,
  OVERLAP_OUTPUT,
  type SourceBatch,
  type SourceTiming,
  type TimeSpan,
  valueIn,
} from "../model/source.js";
import { DEAD_LETTERS_OUTPUT, REJECTS_OUTPUT, type SourceStage as SourcePlan } from "../model/topology.js";
import { ENDED, NOT_STARTED } from "../watermark/progress.js";
import type { SourceWatermark } from "../watermark/source-watermark.js";
import { show, withLocation } from "./handler-error.js";
import type { Partition } from "./partitions.js";
import { deliverPrepared } from "./prepared-flow.js";
import type { StageOutputs } from "./stage-outputs.js";
import { Stamp } from "./stamp.js";
import type { TrackedBatch } from "./tracker.js";

/** Folds the records `[from, to)` of a batch, which are all on time. Returns the index of the first that it has left. */
export type FoldRun = (batch: SourceBatch<unknown>, from: number, to: number) => number;

/** Stamps a source's records, sends each to the output that it belongs to, and moves the watermark as it goes. */
export class BatchEmitter {
  readonly #timing: SourceTiming;
  readonly #span: TimeSpan;
  readonly #outputs: StageOutputs;
  readonly #watermark: SourceWatermark;
  readonly #onProgress: () => void;
  readonly #stamp = new Stamp();
  /** Something downstream uses origins. */
  traces = false;
  /** Set when all that becomes of a record on time is that it is folded. */
  foldRun: FoldRun | undefined;

  constructor(plan: SourcePlan, outputs: StageOutputs, watermark: SourceWatermark, onProgress: () => void) {
    this.#timing = plan.source.timing;
    this.#span = plan.span ?? ALL_TIME;
    this.#outputs = outputs;
    this.#watermark = watermark;
    this.#onProgress = onProgress;
  }

  /** Precondition: the watermark is focused on the partition. */
  emit(partition: Partition, batch: TrackedBatch, now: number): void {
    this.#stamp.partition = partition.origin;
    this.#emitRecords(partition, batch, now);
    if (batch.trace) Object.assign(this.#stamp, { partition: partition.origin, branch: "" });
    let index = countOf(batch);
    for (const bad of batch.rejects ?? []) {
      batch.anchoring?.enter(index++);
      this.#reject(partition, bad);
    }
    for (const letter of batch.deadLetters ?? []) {
      batch.anchoring?.enter(index++);
      this.#giveUp(partition, letter);
    }
    batch.anchoring?.leave();
    const declared = Math.min(batch.watermark ?? NOT_STARTED, this.#span.untilMs);
    if (this.#watermark.declare(partition, declared)) this.#onProgress();
  }

  answersFor(timestamp: number): boolean {
    return timestamp >= this.#span.fromMs && timestamp < this.#span.untilMs;
  }

  #emitRecords(partition: Partition, batch: TrackedBatch, now: number): void {
    const { timestamps, dues, keys, anchoring } = batch;
    const count = countOf(batch);
    const traces = this.traces && batch.trace !== undefined;
    const { maxDelayMs, maxAheadMs } = this.#timing;
    const latestAllowed = maxDelayMs === undefined || !timestamps ? ENDED : now + maxAheadMs;
    const arrivalTime = Math.max(now, this.#outputs.progress.watermark);
    const { main } = this.#outputs;
    const emit = batch.prepared ? deliverPrepared : main.emit;
    const stamp = this.#stamp;
    // The one place where the fast path is chosen.
    const takesRuns = this.foldRun !== undefined && timestamps !== undefined && !dues && !batch.prepared;
    for (let index = 0; index < count; index++) {
      if (takesRuns) index = this.#foldOnTime(partition, batch, index, latestAllowed, now);
      if (index === count) break;
      const timestamp = timestamps ? timestamps[index]! : arrivalTime;
      const position = partition.count++;
      anchoring?.enter(index);
      if (timestamp > latestAllowed) {
        this.#reject(partition, { ...batch.locate(index), reason: tooFarAhead(timestamp) });
        continue;
      }
      stamp.timestamp = timestamp;
      stamp.due = this.#watermark.dueOf(partition, dues ? Math.max(timestamp, dues[index]!) : timestamp);
      stamp.position = position;
      if (traces) batch.trace!(index, stamp, partition.source);
      if (!this.answersFor(timestamp)) {
        this.#leaveOut(batch, index);
        continue;
      }
      main.count++;
      try {
        emit?.(
          keys ? keys[index]! : "",
          stamp.due > timestamp && batch.whole ? batch.whole(index) : valueIn(batch, index),
          stamp,
        );
      } catch (error) {
        throw withLocation(error, batch.locate(index));
      }
      if (this.#watermark.observe(partition, timestamp, now)) this.#onProgress();
    }
  }

  /** Takes the records from `from` on, for as long as they are on time. Returns the index of the first that is left. */
  #foldOnTime(partition: Partition, batch: TrackedBatch, from: number, latestAllowed: number, now: number): number {
    const timestamps = batch.timestamps!;
    const latest = Math.min(latestAllowed, this.#span.untilMs - 1);
    const to = this.#watermark.onTimeUntil(partition, timestamps, from, countOf(batch), latest, now);
    const end = to === from ? from : this.foldRun!(batch, from, to);
    if (end === from) return from;
    let highest = NOT_STARTED;
    for (let index = from; index < end; index++) if (timestamps[index]! > highest) highest = timestamps[index]!;
    partition.count += end - from;
    this.#outputs.main.count += end - from;
    if (this.#watermark.observe(partition, highest, now)) this.#onProgress();
    return end;
  }

  /** The record is the other side's to give, so it moves no watermark here. */
  #leaveOut(batch: SourceBatch<unknown>, index: number): void {
    const output = this.#outputs.named(OVERLAP_OUTPUT);
    output.count++;
    try {
      output.emit?.("", batch.whole ? batch.whole(index) : valueIn(batch, index), this.#stamp);
    } catch (error) {
      throw withLocation(error, batch.locate(index));
    }
  }

  #reject(partition: Partition, { file, line, reason, text }: BadRecord): void {
    const output = this.#outputs.named(REJECTS_OUTPUT);
    if (!output.emit) {
      const remedy = "--rejects FILE, or writing the source's .rejects stream, sets such records aside";
      throw new MillraceError("FIX_INPUT", `${file}:${line}: ${reason} (${remedy})`);
    }
    // A bad record has no time of its own, so it takes one that is not behind.
    const stamp = this.#stamp;
    stamp.timestamp = stamp.due = this.#watermark.dueOf(partition, Math.max(0, this.#outputs.progress.highest));
    stamp.position = line;
    output.count++;
    const record = { file, line, reason, text };
    if (output.samplesWanted > 0) this.#outputs.sample(output, "", record, stamp.timestamp);
    output.emit("", record, stamp);
  }

  #giveUp(partition: Partition, letter: DeadLetter<unknown>): void {
    const output = this.#outputs.named(DEAD_LETTERS_OUTPUT);
    if (!output.emit) {
      const problem = `message ${show(letter.value)} of "${letter.stage}" failed on its last try: ${letter.error}`;
      throw new MillraceError("FIX_HANDLER", `${problem} (reading its dead letters sets such messages aside)`);
    }
    const stamp = this.#stamp;
    stamp.timestamp = letter.timestamp;
    stamp.due = this.#watermark.dueOf(partition, letter.timestamp);
    stamp.position = partition.count++;
    output.count++;
    if (output.samplesWanted > 0) this.#outputs.sample(output, letter.key, letter, letter.timestamp);
    output.emit(letter.key, letter, stamp);
  }
}

function tooFarAhead(timestamp: number): string {
  return `the time ${new Date(timestamp).toISOString()} is further ahead of the clock than --max-ahead (maxAhead) allows`;
}
