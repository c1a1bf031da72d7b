import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Answer } from "./answers.js";
import { type Invocation, measure } from "./measure.js";

/** A program that does a workload. */
export interface Contender {
  readonly name: string;
  /** `work` is a new folder for state; results go anywhere under `work/out`. */
  invocation(input: string, work: string): Invocation;
  /** For a program that is judged on the time that it reports, not on that of its process. */
  reportedSeconds?(stdout: string): number;
}

export interface Entry {
  readonly contender: Contender;
  readonly input: { readonly folder: string; readonly records: number };
  /** Absent for a baseline that has no results. */
  readonly answer?: Answer;
}

export interface Standing {
  readonly name: string;
  readonly records: number;
  readonly medianSeconds: number;
  readonly seconds: readonly number[];
  /** The highest of all rounds. */
  readonly peakRssBytes: number;
}

export interface RaceResult {
  readonly standings: readonly Standing[];
  readonly answer: string | undefined;
}

/** Runs the entries in turn, round after round, so that noise falls on all alike. Throws if any two answers differ. */
export async function race(entries: readonly Entry[], rounds: number, scratch: string): Promise<RaceResult> {
  const tallies = entries.map((entry) => ({ entry, seconds: [] as number[], peakRssBytes: 0 }));
  let first: { readonly name: string; readonly answer: string } | undefined;
  for (let round = 0; round < rounds; round++) {
    for (const tally of tallies) {
      const { name } = tally.entry.contender;
      const { seconds, peakRssBytes, answer } = await runOnce(tally.entry, scratch);
      tally.seconds.push(seconds);
      tally.peakRssBytes = Math.max(tally.peakRssBytes, peakRssBytes);
      if (answer === undefined) continue;
      first ??= { name, answer };
      if (answer !== first.answer) throw new Error(`${name} gave ${answer}, but ${first.name} gave ${first.answer}`);
    }
  }
  const standings = tallies.map(({ entry, seconds, peakRssBytes }) => {
    return {
      name: entry.contender.name,
      records: entry.input.records,
      medianSeconds: median(seconds),
      seconds,
      peakRssBytes,
    };
  });
  return { standings, answer: first?.answer };
}

async function runOnce(
  { contender, input, answer }: Entry,
  scratch: string,
): Promise<{ seconds: number; peakRssBytes: number; answer: string | undefined }> {
  const work = mkdtempSync(join(scratch, "work-"));
  mkdirSync(join(work, "out"));
  const { seconds, peakRssBytes, stdout } = await measure(contender.invocation(input.folder, work));
  const given = await answer?.(join(work, "out"));
  rmSync(work, { recursive: true });
  return { seconds: contender.reportedSeconds?.(stdout) ?? seconds, peakRssBytes, answer: given };
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}
