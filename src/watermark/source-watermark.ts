import { ALL_TIME, type SourceTiming, type TimeSpan } from "../model/source.js";
import { ENDED, NOT_STARTED, type Progress } from "./progress.js";

/** One partition's standing in time. */
export class PartitionTime {
  /** The highest timestamp so far less `maxDelay`, taken record by record. */
  watermark = NOT_STARTED;
  /** The wall time since which every poll has found nothing. It outlives a run. */
  emptySince: number | undefined = undefined;
  /** What polling has found in this run. A partition that is not being polled never becomes idle. */
  status: "active" | "empty" | "ended" = "active";
}

/** Derives a source's watermark from its partitions, and each record's due time from its partition alone. */
export class SourceWatermark {
  readonly #output: Progress;
  readonly #timing: SourceTiming;
  readonly #span: TimeSpan;
  readonly #clockStepMs: number;
  /** The minimum over the partitions other than the one being read. */
  #others = ENDED;
  /** While all partitions are idle: the watermark less the wall clock. */
  #runOnOffset: number | undefined;

  constructor(output: Progress, timing: SourceTiming, span = ALL_TIME, clockStepMs = 0) {
    this.#clockStepMs = clockStepMs;
    this.#output = output;
    this.#timing = timing;
    this.#span = span;
  }

  /** Call when the partitions change. Nothing before the span can come from them, so they hold nothing up there. */
  enrol(all: readonly PartitionTime[]): void {
    const { fromMs } = this.#span;
    for (const partition of all) partition.watermark = Math.max(partition.watermark, fromMs);
    this.#output.highest = Math.max(this.#output.highest, fromMs);
    this.#raise(fromMs);
  }

  /** Call before the records of each batch. */
  focus(partition: PartitionTime, all: readonly PartitionTime[], now: number): void {
    partition.status = "active";
    partition.emptySince = undefined;
    this.#others = this.#slowest(all, now, partition);
    this.#output.idle = false;
    this.#runOnOffset = undefined;
  }

  /** A partition that returns or joins late cannot go back on the watermark that has been sent. */
  dueOf(partition: PartitionTime, timestamp: number): number {
    return Math.max(timestamp, partition.watermark, this.#output.watermark);
  }

  /** The index of the first of these records that would be behind, before the span or after `latest`; or else `to`. */
  onTimeUntil(
    partition: PartitionTime,
    timestamps: ArrayLike<number>,
    from: number,
    to: number,
    latest: number,
    now: number,
  ): number {
    const { maxDelayMs = Number.POSITIVE_INFINITY } = this.#timing;
    let earliest = this.dueOf(partition, this.#span.fromMs);
    let highest = NOT_STARTED;
    for (let index = from; index < to; index++) {
      const timestamp = timestamps[index]!;
      if (timestamp < earliest) return index;
      if (timestamp <= highest) continue;
      if (timestamp > latest) return index;
      highest = timestamp;
      earliest = Math.max(earliest, Math.min(timestamp, now) - maxDelayMs);
    }
    return to;
  }

  /** Takes in a record of the focused partition. Returns true if the source's watermark has moved. */
  observe(partition: PartitionTime, timestamp: number, now: number): boolean {
    if (timestamp > this.#output.highest) this.#output.highest = timestamp;
    const { maxDelayMs } = this.#timing;
    // A timestamp from the future moves the watermark only as the present would.
    return maxDelayMs !== undefined && this.declare(partition, Math.min(timestamp, now) - maxDelayMs);
  }

  /** Raises the focused partition's watermark. Returns true if the source's has moved. */
  declare(partition: PartitionTime, watermark: number): boolean {
    if (watermark <= partition.watermark) return false;
    partition.watermark = watermark;
    // A declared watermark can pass every timestamp. Timers up to it must fire whether or not the end is known by then.
    if (watermark > this.#output.highest && watermark !== ENDED) this.#output.highest = watermark;
    return this.#raise(Math.min(watermark, this.#others));
  }

  /** Takes account of ended and idle partitions, and of the wall clock. `open` says that more partitions may come. */
  review(all: readonly PartitionTime[], open: boolean, now: number): void {
    const output = this.#output;
    if (!open && all.every((partition) => partition.status === "ended")) {
      output.idle = false;
      this.#raise(ENDED);
    } else if (!this.#timing.eventTime) {
      if (open) this.#followClock(now);
    } else {
      const slowest = this.#slowest(all, now);
      output.idle = slowest === ENDED;
      if (output.idle) this.#runOn(all, now);
      else this.#raise(slowest);
    }
  }

  #runOn(all: readonly PartitionTime[], now: number): void {
    if (this.#runOnOffset === undefined) {
      for (const { watermark } of all) if (watermark !== ENDED) this.#raise(watermark);
      this.#runOnOffset = this.#output.watermark - now;
    }
    // Before the first record there is no pace to keep, and running on would make a replay from the start late.
    const hasBegun = this.#output.highest > this.#span.fromMs;
    if (hasBegun && this.#timing.idleMs !== undefined) this.#followClock(now + this.#runOnOffset);
  }

  /** Each move is committed, and takes time in which the clock moves again. So only a waiting record hurries one. */
  #followClock(watermark: number): void {
    const { watermark: present, highest } = this.#output;
    const recordWaits = !this.#timing.eventTime && highest >= present;
    if (recordWaits || watermark >= present + this.#clockStepMs) this.#raise(watermark);
  }

  #slowest(all: readonly PartitionTime[], now: number, except?: PartitionTime): number {
    const idleMs = this.#timing.idleMs ?? Number.POSITIVE_INFINITY;
    let slowest = ENDED;
    for (const partition of all) {
      if (partition === except || partition.status === "ended") continue;
      if (partition.status === "empty" && now - partition.emptySince! >= idleMs) continue;
      slowest = Math.min(slowest, partition.watermark);
    }
    return slowest;
  }

  #raise(watermark: number): boolean {
    if (watermark <= this.#output.watermark) return false;
    this.#output.watermark = watermark;
    return true;
  }
}
