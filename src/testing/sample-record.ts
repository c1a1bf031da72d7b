/**
 * What the checks put into a system, and expect to come out. `ts` is its time, in epoch milliseconds.
 *
 * @example
 * const append = (records: readonly SampleRecord[]) => client.send(records.map((record) => JSON.stringify(record)));
 */
export interface SampleRecord {
  readonly id: number;
  readonly ts: number;
  readonly text: string;
}

const FIRST_TIME = Date.UTC(2024, 0, 1);

/** By default, every other one has text that a careless format would damage. */
export function sampleRecord(id: number, text?: string): SampleRecord {
  text ??= id % 2 === 0 ? `plain ${id}` : `"naïve",\\\n日本 🦆 ${id}`;
  return { id, ts: FIRST_TIME + 1000 * id, text };
}
