import { isDeepStrictEqual } from "node:util";
import { show } from "../engine/handler-error.js";
import type { Sink } from "../model/sink.js";
import { type SampleRecord, sampleRecord } from "./sample-record.js";
import { keyOf, SinkTrial, type TrialOptions } from "./sink-trial.js";

/**
 * A new, empty destination, such as a table, and a sink that writes to it. A check that needs a member which is left
 * out is skipped.
 *
 * @example
 * { sink: () => mySink(table), read: () => client.query(`select id, ts, text from ${table} order by serial`) }
 */
export interface SinkFixture {
  /** It is asked for anew at each start of the job. */
  sink(): Sink<SampleRecord>;
  /** Every record that a reader of the destination sees now, as often as it is there. */
  read(): Iterable<SampleRecord> | PromiseLike<Iterable<SampleRecord>>;
  /** A `text` for which the destination refuses a record for good. */
  readonly refusedText?: string;
  /** Makes the destination unreachable, and cuts its connections. */
  down?(): unknown;
  /** Brings it back with all that it held. */
  up?(): unknown;
  close?(): unknown;
}

export interface SinkPromises {
  readonly isExact: boolean;
  readonly isOrdered: boolean;
  readonly patienceMs: number;
}

/** One check's fixture and jobs, and what it expects to find in the destination. */
export class SinkBench {
  readonly trials: SinkTrial[] = [];
  readonly #made: SampleRecord[] = [];

  constructor(
    readonly fixture: SinkFixture,
    readonly claims: SinkPromises,
  ) {}

  newJob(options: TrialOptions = {}): SinkTrial {
    const trial = new SinkTrial(() => this.fixture.sink(), this.claims.patienceMs, options);
    this.trials.push(trial);
    return trial;
  }

  /** Records with ids that no other has. */
  records(count: number, text?: string): SampleRecord[] {
    const records = Array.from({ length: count }, (_, index) => sampleRecord(this.#made.length + index, text));
    this.#made.push(...records);
    return records;
  }

  /**
   * Waits for the sink to say that it has written everything, and then reads the destination while the sink is still
   * open. Records that were never made are an error, and those of other jobs are not.
   */
  async expectWritten(trial: SinkTrial, when: string, refused: readonly SampleRecord[] = []): Promise<void> {
    await trial.write();
    const fault = (problem: string): Error => new Error(`${when}: ${problem}`);
    const seen = new Set<number>();
    const lastOfKey = new Map<string, number>();
    for (const record of await this.fixture.read()) {
      const made = this.#made[record?.id];
      if (!made || !isDeepStrictEqual({ ...record }, made)) throw fault(`${show(record)} was written, but never sent`);
      const { id } = made;
      if (refused.includes(made)) throw fault(`record ${id} was written, though it was to be refused`);
      if (seen.has(id) && this.claims.isExact) throw fault(`record ${id} was written twice`);
      if (seen.has(id)) continue;
      const before = lastOfKey.get(keyOf(made)) ?? -1;
      if (this.claims.isOrdered && before > id)
        throw fault(`record ${id} was written after ${before}, of the same key`);
      lastOfKey.set(keyOf(made), id);
      seen.add(id);
    }
    const lost = trial.sent.filter((record) => !seen.has(record.id) && !refused.includes(record));
    if (lost.length > 0)
      throw fault(`${lost.length} of ${trial.sent.length} records were lost, from record ${lost[0]!.id} on`);
  }
}
