import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Argument, Command, InvalidArgumentError } from "commander";
import { FLINK_ADVICE } from "./contenders.js";
import { race, type Standing } from "./race.js";
import { WORKLOADS } from "./workloads.js";

interface Flags {
  readonly records?: number;
  readonly rounds: number;
  readonly dir: string;
}

async function bench(names: readonly string[], flags: Flags): Promise<void> {
  const scratch = mkdtempSync(join(resolve(flags.dir), "millrace-bench-"));
  // The inputs are gigabytes, so they go however the run ends.
  process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
  process.on("SIGINT", () => process.exit(130));

  console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}`);
  if (!process.env.FLINK_JARS) console.log(FLINK_ADVICE);
  for (const name of names.length > 0 ? names : Object.keys(WORKLOADS)) {
    const workload = WORKLOADS[name]!;
    const records = flags.records ?? workload.defaultRecords;
    console.log(`\n${name}: ${workload.about} (${grouped(records)} records, median of ${flags.rounds})`);
    const { standings, answer } = await race(workload.entries(records, scratch), flags.rounds, scratch);
    console.log([...table(standings), `Every run's answer: ${answer}`, ...workload.findings(standings)].join("\n"));
  }
}

/** Markdown, so that it can go into the docs as it is. */
function table(standings: readonly Standing[]): string[] {
  const header = ["", "Seconds", "Range", "Records/s", "Peak RSS"];
  const rows = standings.map(({ name, records, medianSeconds, seconds, peakRssBytes }) => [
    name,
    medianSeconds.toFixed(2),
    `${Math.min(...seconds).toFixed(2)}-${Math.max(...seconds).toFixed(2)}`,
    records > 0 ? grouped(records / medianSeconds) : "",
    peakRssBytes > 0 ? `${grouped(peakRssBytes / 1e6)} MB` : "",
  ]);
  const widths = header.map((_, column) => Math.max(...[header, ...rows].map((row) => row[column]!.length)));
  const rule = widths.map((width) => "-".repeat(width));
  return [header, rule, ...rows].map((row) => `| ${row.map((cell, at) => cell.padEnd(widths[at]!)).join(" | ")} |`);
}

function grouped(value: number): string {
  return Math.round(value).toLocaleString("en-US");
}

function positiveInteger(text: string): number {
  const value = Number(text);
  if (!Number.isSafeInteger(value) || value < 1) throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return value;
}

const program = new Command("npm run bench --")
  .addArgument(new Argument("[workload...]", "all by default").choices(Object.keys(WORKLOADS)))
  .option("--records <n>", "the size of the input, instead of each workload's own", positiveInteger)
  .option("--rounds <n>", "how many times each contender runs", positiveInteger, 3)
  .option("--dir <dir>", "where inputs and state go; on a disk, since a sync in memory costs nothing", tmpdir())
  .action(bench);
await program.parseAsync().catch((error: Error) => program.error(`bench: ${error.message}`));
