import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Answer } from "./answers.js";
import { type Costs, type Invocation, type Measurement, measure } from "./measure.js";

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

/** Its peak RSS is the highest of all rounds, and its other costs are medians. */
export interface Standing extends Costs {
  readonly name: string;
  readonly records: number;
  readonly medianSeconds: number;
  readonly seconds: readonly number[];
}

export interface RaceResult {
  readonly standings: readonly Standing[];
  readonly answer: string | undefined;
}

/** Runs the entries in turn, round after round, so that noise falls on all alike. Throws if any two answers differ. */
export async function race(entries: readonly Entry[], rounds: number, scratch: string): Promise<RaceResult> {
  const tallies = entries.map((entry) => ({ entry, runs: [] as Measurement[] }));
  let first: { readonly name: string; readonly answer: string } | undefined;
  for (let round = 0; round < rounds; round++) {
    for (const tally of tallies) {
      const { name } = tally.entry.contender;
      const { run, answer } = await runOnce(tally.entry, scratch);
      tally.runs.push(run);
      if (answer === undefined) continue;
      first ??= { name, answer };
      if (answer !== first.answer) throw new Error(`${name} gave ${answer}, but ${first.name} gave ${first.answer}`);
    }
  }
  return { standings: tallies.map(({ entry, runs }) => standingOf(entry, runs)), answer: first?.answer };
}

function standingOf({ contender, input }: Entry, runs: readonly Measurement[]): Standing {
  const seconds = runs.map((run) => run.seconds);
  return {
    name: contender.name,
    records: input.records,
    medianSeconds: median(seconds),
    seconds,
    cpuSeconds: median(runs.map((run) => run.cpuSeconds)),
    peakRssBytes: Math.max(...runs.map((run) => run.peakRssBytes)),
    writtenBytes: median(runs.map((run) => run.writtenBytes)),
  };
}

async function runOnce(
  { contender, input, answer }: Entry,
  scratch: string,
): Promise<{ run: Measurement; answer: string | undefined }> {
  const work = mkdtempSync(join(scratch, "work-"));
  mkdirSync(join(work, "out"));
  const run = await measure(contender.invocation(input.folder, work));
  const given = await answer?.(join(work, "out"));
  rmSync(work, { recursive: true });
  return { run: { ...run, seconds: contender.reportedSeconds?.(run.stdout) ?? run.seconds }, answer: given };
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1]! + sorted[sorted.length >> 1]!) / 2;
}
