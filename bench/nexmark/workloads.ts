import { type Answer, allLines } from "../answers.js";
import { bareLoop, flinkSql, millraceRun } from "../contenders.js";
import { input } from "../inputs.js";
import type { Entry, Standing } from "../race.js";
import { markdown, ratio } from "../tables.js";
import type { Workload } from "../workloads.js";
import { bidsAddUp, bidsPerBidder, sameRows } from "./answers.js";
import { writeNexmarkEvents } from "./generator.js";

type Answers = (events: number) => { readonly ours: Answer; readonly flinks: Answer };

const DEFAULT_EVENTS = 1_000_000;

const alike =
  (answer: Answer): Answers =>
  () => ({ ours: answer, flinks: answer });

const byWallClock: Answers = (events) => {
  const made = bidsPerBidder(events);
  return { ours: bidsAddUp(made, "exactly"), flinks: bidsAddUp(made, "at most") };
};

const RACED: Readonly<Record<string, readonly [about: string, answers: Answers]>> = {
  q0: ["every bid", alike(allLines)],
  q1: ["every bid, in another currency", alike(sameRows)],
  q2: ["the bids at a sample of auctions", alike(allLines)],
  q3: ["auctions joined to their sellers", alike(allLines)],
  q5: ["the auctions with the most bids, in sliding windows", alike(sameRows)],
  q7: ["the highest bids of each window", alike(allLines)],
  q8: ["people who register and sell in one window", alike(sameRows)],
  q11: ["bids per session", alike(sameRows)],
  q12: ["bids per window of the wall clock", byWallClock],
};

/** Millrace in each layout, the bare loop and, if it is there, Flink. */
export const NEXMARK_WORKLOADS: Readonly<Record<string, Workload>> = Object.fromEntries(
  Object.entries(RACED).map(([query, [about, answers]]): [string, Workload] => [
    query,
    {
      about: `Nexmark, ${about}`,
      defaultRecords: DEFAULT_EVENTS,
      entries(records, scratch, inputs): Entry[] {
        const events = input(writeNexmarkEvents, records, inputs);
        const { ours, flinks } = answers(records);
        return [
          ...[...millraceRun("nexmark", { BENCH_QUERY: query }), bareLoop("nexmark", query)].map((contender) => ({
            contender,
            answer: ours,
          })),
          ...flinkSql(query, scratch).map((contender) => ({ contender, answer: flinks })),
        ].map((entry) => ({ ...entry, input: events }));
      },
      findings: () => [],
    },
  ]),
);

/** Seconds by contender and query, and the first contender's rate over each one's in the geometric mean. */
export function nexmarkSummary(queries: ReadonlyMap<string, readonly Standing[]>): string[] {
  const races = [...queries.values()];
  const secondsOf = (contender: number): number[] => races.map((standings) => standings[contender]!.medianSeconds);
  return markdown(
    ["Seconds", ...queries.keys(), `Rate of ${races[0]![0]!.name} over it`],
    races[0]!.map(({ name }, contender) => [
      name,
      ...secondsOf(contender).map((seconds) => seconds.toFixed(1)),
      ratio(geometricMean(secondsOf(contender)), geometricMean(secondsOf(0))),
    ]),
  );
}

function geometricMean(values: readonly number[]): number {
  return Math.exp(values.reduce((total, value) => total + Math.log(value), 0) / values.length);
}
