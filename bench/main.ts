import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Argument, Command, InvalidArgumentError } from "commander";
import { FLINK_ADVICE } from "./contenders.js";
import { FLINK_BOUND, LATENCY, type LatencyRound, measureLatency, type Percentiles } from "./latency.js";
import { median, race, type Standing } from "./race.js";
import { WORKLOADS } from "./workloads.js";

interface Flags {
  readonly records?: number;
  readonly rounds: number;
  readonly dir: string;
}

const NAMES = [...Object.keys(WORKLOADS), "latency"];

async function bench(names: readonly string[], flags: Flags): Promise<void> {
  const scratch = mkdtempSync(join(resolve(flags.dir), "millrace-bench-"));
  // The inputs are gigabytes, so they go however the run ends.
  process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
  process.on("SIGINT", () => process.exit(130));

  console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}`);
  if (!process.env.FLINK_JARS) console.log(FLINK_ADVICE);
  for (const name of names.length > 0 ? names : NAMES) {
    const workload = WORKLOADS[name];
    const { about, defaultRecords } = workload ?? LATENCY;
    const records = flags.records ?? defaultRecords;
    console.log(`\n${name}: ${about} (${grouped(records)} records, median of ${flags.rounds})`);
    if (!workload) {
      console.log((await latencyTable(records, flags.rounds, scratch)).join("\n"));
      continue;
    }
    const { standings, answer } = await race(workload.entries(records, scratch), flags.rounds, scratch);
    console.log([...table(standings), `Every run's answer: ${answer}`, ...workload.findings(standings)].join("\n"));
  }
}

async function latencyTable(records: number, roundCount: number, scratch: string): Promise<string[]> {
  const rounds: LatencyRound[] = [];
  while (rounds.length < roundCount) rounds.push(await measureLatency(records, scratch));
  const row = (name: string, figures: readonly Percentiles[]): string[] => [
    name,
    ...(["p50Ms", "p99Ms", "maxMs"] as const).map((column) => median(figures.map((each) => each[column])).toFixed(1)),
  ];
  return markdown(
    ["", "p50, ms", "p99, ms", "Highest, ms"],
    [
      row(
        "Millrace, from scheduled send to subscriber",
        rounds.map(({ result }) => result),
      ),
      row(
        "One synced write of 4 KiB on this disk",
        rounds.map(({ syncedWrite }) => syncedWrite),
      ),
      row("Flink's bound with a checkpoint every second (not measured)", [FLINK_BOUND]),
    ],
  );
}

function table(standings: readonly Standing[]): string[] {
  const header = ["", "Seconds", "Range", "Records/s", "Peak RSS"];
  const rows = standings.map(({ name, records, medianSeconds, seconds, peakRssBytes }) => [
    name,
    medianSeconds.toFixed(2),
    `${Math.min(...seconds).toFixed(2)}-${Math.max(...seconds).toFixed(2)}`,
    records > 0 ? grouped(records / medianSeconds) : "",
    peakRssBytes > 0 ? `${grouped(peakRssBytes / 1e6)} MB` : "",
  ]);
  return markdown(header, rows);
}

/** So that it can go into the docs as it is. */
function markdown(header: readonly string[], rows: readonly (readonly string[])[]): string[] {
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
  .addArgument(new Argument("[workload...]", "all by default").choices(NAMES))
  .option("--records <n>", "the size of the input, instead of each workload's own", positiveInteger)
  .option("--rounds <n>", "how many times each contender runs", positiveInteger, 3)
  .option("--dir <dir>", "where inputs and state go; on a disk, since a sync in memory costs nothing", tmpdir())
  .action(bench);
await program.parseAsync().catch((error: Error) => program.error(`bench: ${error.message}`));
