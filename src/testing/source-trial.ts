import { setTimeout as sleep } from "node:timers/promises";
import { DEFAULT_LIMITS } from "../engine/host.js";
import { planLayout } from "../engine/layout.js";
import type { BadRecord, Source, SourceBatch, SourceReader, SourceStatus } from "../model/source.js";
import { computation } from "../pipeline/index.js";
import { pipeline } from "../runtime/app.js";
import type { SampleRecord } from "./sample-record.js";
import { TestClock } from "./test-clock.js";
import { TestCluster } from "./test-cluster.js";
import { testSink } from "./test-sink.js";

/** The awkward points in a batch's life. */
export const CRASH_POINTS = ["before the commit", "before the acknowledgement", "after the acknowledgement"] as const;
export type CrashPoint = (typeof CRASH_POINTS)[number];

export interface Arrival {
  readonly value: SampleRecord;
  readonly timestamp: number;
}

const LOOK_EVERY_MS = 5;
const CRASH = new Error("a planned crash");

const STAMP = computation<SampleRecord, Arrival>({
  processRecord: (ctx, { value, timestamp }) => ctx.produce({ value, timestamp }),
});

/** A job on the real engine that copies a source's records, watches its answers, and crashes where it is told to. */
export class SourceTrial {
  readonly arrivals = testSink<Arrival>();
  readonly rejects = testSink<BadRecord>();
  /** By partition, since the last start: the ids that it gave, and each answer but a batch where it differs from the last. */
  readonly answers = new Map<string, (number | SourceStatus)[]>();
  readonly #makeSource: () => Source<SampleRecord> | Promise<Source<SampleRecord>>;
  readonly #patienceMs: number;
  #cluster: TestCluster | undefined;
  #crashPoint: CrashPoint | undefined;
  #isCrashing = false;
  #hasCrashed = false;
  #readers: SourceReader<SampleRecord>[] = [];

  constructor(makeSource: () => Source<SampleRecord> | Promise<Source<SampleRecord>>, patienceMs: number) {
    this.#makeSource = makeSource;
    this.#patienceMs = patienceMs;
  }

  /** Each partition's last answer. Undefined for one that has not been asked. */
  get standing(): (number | SourceStatus | undefined)[] {
    return this.#readers.flatMap((reader) => reader.partitions().map((name) => this.answers.get(name)?.at(-1)));
  }

  get hasEnded(): boolean {
    return this.#readers.every(({ live }) => !live) && this.standing.every((answer) => answer === "ended");
  }

  /** The job starts when it is first run. */
  async deploy(shards: number): Promise<void> {
    const { settings, finite, mayEnd, lagMs, timing } = await this.#makeSource();
    const source: Source<SampleRecord> = {
      ...{ settings, finite, mayEnd, lagMs, timing },
      // A new one each time, as a new process would have.
      open: async (context) => this.#watched(await (await this.#makeSource()).open(context), context.wake),
    };
    const app = pipeline("trial");
    const records = app.read("source", source);
    records.rejects.write("rejects", this.rejects);
    records
      .keyBy((record) => String(record?.id))
      .process("stamp", STAMP)
      .write("arrivals", this.arrivals);
    const topology = app.topology();
    this.#cluster = new TestCluster({
      topology,
      layout: planLayout(topology, { shards, isolate: false }),
      limits: DEFAULT_LIMITS,
      clock: new TestClock(Date.now()),
      restartAfterEveryCommit: false,
    });
  }

  /** Runs the job until `holds` does. `complaint` says what is wrong if it never does. */
  async until(holds: () => boolean, complaint: () => string): Promise<void> {
    for (const startMs = performance.now(); ; await sleep(LOOK_EVERY_MS)) {
      await this.#settle();
      if (holds()) return;
      if (performance.now() - startMs > this.#patienceMs)
        throw new Error(`${complaint()} (after ${this.#patienceMs} ms)`);
    }
  }

  /** Crashes the job at that point of the next batch with records, which `provoke` is to bring about. It stays down. */
  async crashAt(point: CrashPoint, provoke: () => Promise<unknown>): Promise<void> {
    this.#crashPoint = point;
    this.#hasCrashed = false;
    await provoke();
    await this.until(
      () => this.#hasCrashed,
      () => "new records did not arrive",
    );
  }

  /** Crashes the job now. It stays down until it is run. */
  async crash(): Promise<void> {
    await this.#cluster?.crash();
  }

  async #settle(): Promise<void> {
    try {
      await this.#cluster!.settle();
    } catch (error) {
      if (error !== CRASH) throw error;
      this.#isCrashing = false;
      this.#hasCrashed = true;
    }
  }

  #watched(reader: SourceReader<SampleRecord>, wake: () => void): SourceReader<SampleRecord> {
    if (this.#readers.length === 0) this.answers.clear();
    this.#readers.push(reader);
    return {
      get sole(): boolean {
        return reader.sole;
      },
      get live(): boolean {
        return reader.live;
      },
      partitions: () => reader.partitions(),
      poll: (partition) => {
        if (this.#isCrashing) throw CRASH;
        const polled = reader.poll(partition);
        this.#note(partition, polled);
        return typeof polled === "object" && polled.values.length > 0 ? this.#mined(polled, wake) : polled;
      },
      close: () => {
        this.#readers = this.#readers.filter((other) => other !== reader);
        return reader.close();
      },
    };
  }

  #note(partition: string, polled: SourceBatch<SampleRecord> | SourceStatus): void {
    if (!this.answers.has(partition)) this.answers.set(partition, []);
    const answers = this.answers.get(partition)!;
    if (typeof polled === "object") for (const value of polled.values) answers.push(Number(value?.id));
    else if (answers.at(-1) !== polled) answers.push(polled);
  }

  #mined(batch: SourceBatch<SampleRecord>, wake: () => void): SourceBatch<SampleRecord> {
    const point = this.#crashPoint;
    if (point === undefined) return batch;
    this.#crashPoint = undefined;
    if (point === "before the commit") throw CRASH;
    const acknowledge = batch.committed;
    const committed = (): void => {
      if (point === "after the acknowledgement") acknowledge?.();
      this.#isCrashing = true;
      wake();
    };
    return Object.assign(batch, { committed });
  }
}
