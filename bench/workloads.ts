import { type Answer, allLines, everyRecordCounted, finalTotals } from "./answers.js";
import { bareLoop, emptyNode, flink, millraceAggregate, millraceIngest, millraceRun } from "./contenders.js";
import { input, writeDistinctKeys, writeEvents } from "./inputs.js";
import type { Contender, Entry, Standing } from "./race.js";
import { ratio } from "./tables.js";
import { TAX } from "./tax.js";

export interface Workload {
  readonly about: string;
  readonly defaultRecords: number;
  /** Writes the input under `inputs` unless it is there, and lists who runs on it. */
  entries(records: number, scratch: string, inputs: string): Entry[];
  /** What the figures say, with the standings in the order of the entries. */
  findings(standings: readonly Standing[]): string[];
}

const TOTALS = "--time ts --key key --count --sum value --max-delay 2s";
export const WINDOW = `${TOTALS} --window 10s`;

export const WORKLOADS: Readonly<Record<string, Workload>> = {
  window: contest("count and sum per key in 10 s windows", millraceAggregate(WINDOW), "window", allLines),
  library: contest("the same, as a pipeline with a user's functions", millraceRun("library"), "window", allLines),
  session: contest("count and sum per 5 s session", millraceAggregate(`${TOTALS} --session 5s`), "session", allLines),
  counter: contest("a total per key, produced for every record", millraceRun("counter"), "counter", finalTotals),
  tax: TAX,
  ingest: {
    about: "window, read from files and streamed in over gRPC",
    defaultRecords: 5_000_000,
    entries(records, _, inputs): Entry[] {
      const contenders = [
        millraceIngest,
        { ...millraceAggregate(WINDOW)[0]!, name: "Millrace, files (window)" },
        { ...millraceRun("library")[0]!, name: "Millrace, files (library)" },
      ];
      return contenders.map((contender) => ({
        contender,
        input: input(writeEvents, records, inputs),
        answer: allLines,
      }));
    },
    findings: ([ingest, ...files]) =>
      files.map(
        ({ name, medianSeconds }) =>
          `Ingest runs at ${ratio(medianSeconds, ingest!.medianSeconds)} the rate of: ${name}`,
      ),
  },
  scaling: {
    about: "window, on one input and on ten times as much",
    defaultRecords: 2_000_000,
    entries: (records, _, inputs) =>
      [1, 10].map((factor) => {
        const entry = alone(millraceAggregate(WINDOW), input(writeEvents, records * factor, inputs));
        return { ...entry, contender: { ...entry.contender, name: `${entry.contender.name}, ${factor}x` } };
      }),
    findings: ([small, large]) => [
      `Ten times the input takes ${ratio(large!.medianSeconds, small!.medianSeconds)} the time` +
        ` and ${ratio(large!.peakRssBytes, small!.peakRssBytes)} the memory.`,
    ],
  },
  keys: contest("every record is a new key, with state and a timer", millraceRun("keys"), "keys", allLines, {
    write: writeDistinctKeys,
    defaultRecords: 10_000_000,
  }),
  startup: {
    about: "window, on a small input",
    defaultRecords: 100,
    entries(records, _, inputs): Entry[] {
      const events = input(writeEvents, records, inputs);
      return [alone(millraceAggregate(WINDOW), events), { contender: emptyNode, input: { ...events, records: 0 } }];
    },
    findings: ([ours, node]) => [
      `The answer comes ${Math.round((ours!.medianSeconds - node!.medianSeconds) * 1000)} ms after node -e 0 ends.`,
    ],
  },
};

/** Millrace in each layout against the other programs' versions of `peerJob`. */
function contest(
  about: string,
  ours: readonly Contender[],
  peerJob: string,
  answer: Answer,
  { write, defaultRecords } = { write: writeEvents, defaultRecords: 5_000_000 },
): Workload {
  return {
    about,
    defaultRecords,
    entries(records, scratch, inputs): Entry[] {
      const events = input(write, records, inputs);
      const contenders = [...ours, bareLoop(peerJob), ...flink(peerJob, scratch)];
      return contenders.map((contender) => ({ contender, input: events, answer }));
    },
    findings: (standings) =>
      standings.slice(0, ours.length).flatMap((layout, index) => {
        const others = [...standings.slice(0, index), ...standings.slice(ours.length)];
        return others.map(
          (other) =>
            `${layout.name} runs at ${ratio(other.medianSeconds, layout.medianSeconds)} the rate of: ${other.name}`,
        );
      }),
  };
}

/** The default layout, with no other program to check its answer against. */
function alone([contender]: readonly Contender[], events: Entry["input"]): Entry {
  return { contender: contender!, input: events, answer: everyRecordCounted(events.records) };
}
