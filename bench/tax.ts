import type { Guarantee } from "millrace";
import { allLines } from "./answers.js";
import { bareLoop, flink, millraceRun } from "./contenders.js";
import { input, writeEvents } from "./inputs.js";
import type { Contender, Entry, Standing } from "./race.js";
import type { Workload } from "./workloads.js";

/** Each job's guarantees. The first is what the others are compared with. */
const JOBS: readonly (readonly [name: string, file: string, guarantees: readonly Guarantee[]])[] = [
  ["pipeline", "tax", ["at-most-once", "at-least-once", "exactly-once"]],
  ["topology", "tax-topology", ["at-most-once", "at-least-once"]],
];

export const TAX: Workload = {
  about: "split each record in two, shuffle and write, on two workers, under each guarantee",
  defaultRecords: 5_000_000,
  entries(records, scratch, inputs): Entry[] {
    const ours = JOBS.flatMap(([job, file, guarantees]) => guarantees.map((each) => under(each, job, file)));
    const contenders = [...ours, bareLoop("tax"), ...flink("tax", scratch)];
    return contenders.map((contender) => ({ contender, input: input(writeEvents, records, inputs), answer: allLines }));
  },
  findings: (standings) =>
    JOBS.flatMap(([job]) => {
      const [base, ...others] = standings.filter(({ name }) => name.startsWith(job));
      return others.map((other) => `${other.name} costs ${costPercent(other, base!)}% of the rate of: ${base!.name}`);
    }),
};

function under(guarantee: Guarantee, job: string, file: string): Contender {
  const [alone] = millraceRun(file);
  return {
    name: `${job}, ${guarantee}`,
    invocation(folder, work) {
      const { command, env } = alone!.invocation(folder, work);
      return { command: [...command, "--workers", "2", "--guarantee", guarantee], env };
    },
  };
}

function costPercent({ medianSeconds }: Standing, base: Standing): string {
  return (100 * (1 - base.medianSeconds / medianSeconds)).toFixed(0);
}
