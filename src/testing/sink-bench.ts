import { isDeepStrictEqual } from "node:util";
import { show } from "../engine/handler-error.js";
import type { SinkFixture } from "./sink-checks.js";
import { keyOf, SinkTrial, type TrialOptions } from "./sink-trial.js";
import type { SampleRecord } from "./source-bench.js";

const FIRST_TIME = Date.UTC(2024, 0, 1);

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
    const records = Array.from({ length: count }, (_, index): SampleRecord => {
      const id = this.#made.length + index;
      return {
        id,
        ts: FIRST_TIME + 1000 * id,
        text: text ?? (id % 2 === 0 ? `plain ${id}` : `"naïve",\\\n日本 🦆 ${id}`),
      };
    });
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
