import { isDeepStrictEqual } from "node:util";
import { show } from "../engine/handler-error.js";
import type { Duration } from "../model/duration.js";
import type { Source } from "../model/source.js";
import { type SampleRecord, sampleRecord } from "./sample-record.js";
import { SourceTrial } from "./source-trial.js";

/** What a source under test is to be given, under whatever names it has for them. */
export interface SampleOptions {
  readonly time: "ts";
  readonly maxDelay: Duration;
  readonly idle: Duration;
}

/**
 * A new, empty place in a system, such as a topic, and a source that reads it. A check that needs a member which is
 * left out is skipped.
 *
 * @example
 * { source: (options) => mySource(topic, options), append: (records) => client.send(topic, records) }
 */
export interface SourceFixture {
  /** A source that reads from the oldest record and waits for more. It is asked for anew at each start of the job. */
  source(options: SampleOptions): Source<SampleRecord>;
  /** Adds records, spread over the partitions. Once it has resolved, they can be read. */
  append(records: readonly SampleRecord[]): unknown;
  /** A source that reads what has been appended, and ends. */
  finiteSource?(options: Pick<SampleOptions, "time">): Source<SampleRecord> | Promise<Source<SampleRecord>>;
  /** Adds one record that is not valid in the source's format. */
  appendGarbage?(): unknown;
  /** Makes the system unreachable, and cuts its connections. */
  down?(): unknown;
  /** Brings it back with all that it held. */
  up?(): unknown;
  close?(): unknown;
}

const OPTIONS: SampleOptions = { time: "ts", maxDelay: "1h", idle: "1h" };

/** One check's fixture, its jobs, and what it has appended. */
export class SourceBench {
  readonly sent: SampleRecord[] = [];
  readonly trials: SourceTrial[] = [];

  constructor(
    readonly fixture: SourceFixture,
    private readonly patienceMs: number,
  ) {}

  async append(count: number): Promise<void> {
    const records = Array.from({ length: count }, (_, index) => sampleRecord(this.sent.length + index));
    this.sent.push(...records);
    await this.fixture.append(records);
  }

  async start(
    shards = 1,
    source: ConstructorParameters<typeof SourceTrial>[0] = () => this.fixture.source(OPTIONS),
  ): Promise<SourceTrial> {
    const trial = new SourceTrial(source, this.patienceMs);
    this.trials.push(trial);
    await trial.deploy(shards);
    return trial;
  }

  /** Waits for every record so far, and for the source to say that there are no more. */
  async expectEachOnce(trial: SourceTrial): Promise<void> {
    const missing = (): number[] => {
      const seen = new Set<number>();
      for (const { value, timestamp } of trial.arrivals.values) {
        const sent = this.sent[value?.id];
        if (!isDeepStrictEqual(value, sent)) throw new Error(`${show(value)} arrived, but was never appended`);
        if (timestamp !== value.ts) throw new Error(`record ${value.id} has the time ${timestamp}, not ${value.ts}`);
        if (seen.has(value.id)) throw new Error(`record ${value.id} arrived twice`);
        seen.add(value.id);
      }
      return this.sent.map(({ id }) => id).filter((id) => !seen.has(id));
    };
    await trial.until(
      () => missing().length === 0 && trial.standing.every((answer) => answer === "empty" || answer === "ended"),
      () =>
        missing().length > 0
          ? `${missing().length} of ${this.sent.length} records were lost, from record ${missing()[0]} on`
          : "a partition with no more to give never said that it had caught up, and so would hold up the others",
    );
  }
}
