import { DEAD_LETTERS_OUTPUT, MAIN_OUTPUT, REJECTS_OUTPUT } from "../model/topology.js";
import { counted } from "../model/wording.js";
import type { JobReport, StageReport } from "../runtime/report.js";
import { type AggregateJob, STAGES } from "./aggregate-job.js";
import { inputGroups } from "./aggregate-urls.js";

const OUTPUT_WORDS: ReadonlyMap<string, string> = new Map([
  [REJECTS_OUTPUT, "rejected"],
  [DEAD_LETTERS_OUTPUT, "failed"],
  ["duplicates", "duplicate"],
  ["late", "late"],
]);

const UNDELIVERED = "not all of them written yet";

/** Accounts for every record that `millrace aggregate` has read, over all runs on its state. */
export function summariseAggregate({ stages }: JobReport, job: AggregateJob): string[] {
  const received = (stage: string): number => stages[stage]?.received ?? 0;
  const produced = (stage: string, output: string): number => stages[stage]?.produced[output] ?? 0;
  const inputs = inputGroups(job.paths).map(({ stage }) => stage);
  const read = inputs.reduce((total, stage) => total + received(stage), 0);
  const rejected = inputs.reduce((total, stage) => total + produced(stage, REJECTS_OUTPUT), 0);
  const refused = produced(STAGES.out, DEAD_LETTERS_OUTPUT);
  const duplicate = produced(STAGES.dedup, "duplicates");
  const late = produced(STAGES.aggregate, "late");
  // Records that are committed, but wait for the watermark before it is decided what they are.
  const waiting = read - rejected - duplicate - received(STAGES.aggregate);
  const fates = Object.entries({ counted: received(STAGES.aggregate) - late, duplicate, late, rejected, waiting })
    .filter(([fate, count]) => fate !== "waiting" || count !== 0)
    .map(([fate, count]) => `${counted(count)} ${fate}`);
  const place = stages[STAGES.out]?.undelivered ? `, ${UNDELIVERED}` : job.out === "-" ? "" : ` in ${job.out}`;

  const lines = [
    `${counted(read, "record")}: ${fates.join(", ")}`,
    `${counted(received(STAGES.out) - refused, "result")}${place}`,
  ];
  if (refused > 0) lines.push(`${counted(refused, "result")} refused there, and kept in ${job.rejects}`);
  if (late > 0 && job.late === undefined) {
    lines.push("Late records are in no result: --late FILE keeps them, and a longer --max-delay waits for them.");
  }
  return lines;
}

/** One line for each stage of a pipeline. */
export function summariseStages({ stages }: JobReport): string[] {
  const width = Math.max(...Object.keys(stages).map((name) => name.length));
  return Object.entries(stages).map(([name, stage]) => `${name.padEnd(width)}  ${stageCounts(stage).join(", ")}`);
}

function stageCounts({ kind, received, produced, droppedTimers, undelivered }: StageReport): string[] {
  const words = { source: "read", computation: "in", sink: undelivered ? `in, ${UNDELIVERED}` : "written" };
  const counts = [`${counted(received)} ${words[kind]}`];
  if (kind === "computation") counts.push(`${counted(produced[MAIN_OUTPUT] ?? 0)} out`);
  for (const [output, count] of Object.entries(produced)) {
    const repeatsMain = output === "final" && count === produced[MAIN_OUTPUT];
    if (output === MAIN_OUTPUT || repeatsMain || count === 0) continue;
    counts.push(`${counted(count)} ${OUTPUT_WORDS.get(output) ?? `to ${output}`}`);
  }
  if (droppedTimers > 0) counts.push(`${counted(droppedTimers, "timer")} dropped at the end of the input`);
  return counts;
}
