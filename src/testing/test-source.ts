import { type Duration, durationMs } from "../model/duration.js";
import { MillraceError } from "../model/errors.js";
import { isTime } from "../model/record.js";
import type { Source, SourceBatch, SourceContext, SourceReader, SourceStatus, SourceTiming } from "../model/source.js";
import { copyValue } from "../state/codec/plain-data.js";

export interface TestSourceOptions {
  /** Without it, the watermark moves only with `advanceWatermark` and `finish`. */
  readonly maxDelay?: Duration;
  /** How long a partition is silent, by the test's clock, before it stops holding the watermark back. */
  readonly idle?: Duration;
  /** The default is one partition. */
  readonly partitions?: readonly string[];
  /** Behaves as a source that may never end: running totals come as they change, and `finish` closes no window. */
  readonly live?: boolean;
}

/** A source that a test feeds through its `TestJob`. */
export interface TestSource<T> extends Source<T> {
  readonly partitions: readonly string[];
}

type Step<T> = { readonly value: T; readonly timestamp: number } | { readonly watermark: number };

/** A replayable log of what the test has sent. */
export class ScriptedSource<T> implements TestSource<T> {
  readonly settings = {};
  readonly finite: boolean;
  readonly timing: SourceTiming;
  readonly partitions: readonly string[];
  ended = false;
  batchRecords = 1024;
  readonly #scripts: Map<string, Step<T>[]>;

  constructor({ maxDelay, idle, partitions = ["0"], live = false }: TestSourceOptions) {
    this.finite = !live;
    this.partitions = [...partitions];
    this.#scripts = new Map(partitions.map((name) => [name, []]));
    this.timing = {
      eventTime: true,
      maxDelayMs: maxDelay === undefined ? undefined : durationMs(maxDelay, "maxDelay"),
      maxAheadMs: Number.POSITIVE_INFINITY,
      idleMs: idle === undefined ? undefined : durationMs(idle, "idle"),
    };
  }

  append(partition: string, step: Step<T>): void {
    const script = this.#scripts.get(partition);
    const time = "watermark" in step ? step.watermark : step.timestamp;
    if (this.ended) throw new MillraceError("FIX_USAGE", "the job has finished, and takes no more input");
    if (!script) throw new MillraceError("FIX_USAGE", `no partition "${partition}"; there are: ${this.partitions}`);
    if (!isTime(time)) throw new MillraceError("FIX_USAGE", `${time} is not a time in whole milliseconds`);
    script.push(copyValue(step));
  }

  async open({ positions, share }: SourceContext): Promise<SourceReader<T>> {
    const own = this.partitions.filter((name, nth) => share.takes(name, nth));
    const next = new Map(own.map((name) => [name, (positions.get(name) as number | undefined) ?? 0]));
    return {
      partitions: () => own,
      sole: this.partitions.length === 1,
      live: false,
      poll: (partition) => {
        const polled = this.#batchAt(partition, next.get(partition)!);
        if (typeof polled === "object") next.set(partition, polled.position as number);
        return polled;
      },
      close: async () => {},
    };
  }

  #batchAt(partition: string, start: number): SourceBatch<T> | SourceStatus {
    const values: T[] = [];
    const timestamps: number[] = [];
    let watermark: number | undefined;
    let position = start;
    for (const step of this.#scripts.get(partition)!.slice(start, start + this.batchRecords)) {
      position++;
      if ("watermark" in step) {
        watermark = step.watermark;
        break;
      }
      values.push(copyValue(step.value));
      timestamps.push(step.timestamp);
    }
    if (position === start) return this.ended ? "ended" : "empty";
    const locate: SourceBatch<T>["locate"] = (index) => ({ file: partition, line: start + index + 1, text: "" });
    return { values, timestamps, watermark, position, sizeBytes: 0, locate };
  }
}

/**
 * @example
 * const clicks = testSource<Click>({ maxDelay: "5s" });
 * app.read("clicks", clicks);
 */
export function testSource<T>(options: TestSourceOptions = {}): TestSource<T> {
  return new ScriptedSource(options);
}
