import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Argument, Command, InvalidArgumentError } from "commander";
import { FLINK_ADVICE } from "./contenders.js";
import { FLINK_BOUND, LATENCY, type LatencyRound, measureLatency, type Percentiles } from "./latency.js";
import { NEXMARK_WORKLOADS, nexmarkSummary } from "./nexmark/workloads.js";
import { median, race, type Standing } from "./race.js";
import { grouped, markdown, standingsTable } from "./tables.js";
import { WORKLOADS } from "./workloads.js";

interface Flags {
  readonly records?: number;
  readonly rounds: number;
  readonly dir?: string;
}

const NAMES = [...Object.keys(WORKLOADS), "latency", "nexmark"];
const QUERY_NAMES = Object.keys(NEXMARK_WORKLOADS);

async function bench(names: readonly string[], flags: Flags): Promise<void> {
  const parent = resolve(flags.dir ?? tmpdir());
  mkdirSync(parent, { recursive: true });
  const scratch = mkdtempSync(join(parent, "millrace-bench-"));
  const inputs = flags.dir === undefined ? scratch : join(parent, "millrace-bench-inputs");
  // It may hold gigabytes, so it goes however the run ends.
  process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
  process.on("SIGINT", () => process.exit(130));

  console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}`);
  if (!process.env.FLINK_JARS) console.log(FLINK_ADVICE);
  const chosen = (names.length > 0 ? names : NAMES).flatMap((name) => (name === "nexmark" ? QUERY_NAMES : name));
  const queries = new Map<string, readonly Standing[]>();
  for (const name of chosen) {
    const workload = WORKLOADS[name] ?? NEXMARK_WORKLOADS[name];
    const { about, defaultRecords } = workload ?? LATENCY;
    const records = flags.records ?? defaultRecords;
    console.log(`\n${name}: ${about} (${grouped(records)} records, median of ${flags.rounds})`);
    if (!workload) {
      console.log((await latencyTable(records, flags.rounds, scratch)).join("\n"));
      continue;
    }
    const { standings, answer } = await race(workload.entries(records, scratch, inputs), flags.rounds, scratch);
    console.log(
      [...standingsTable(standings), `Every run's answer: ${answer}`, ...workload.findings(standings)].join("\n"),
    );
    if (QUERY_NAMES.includes(name)) queries.set(name, standings);
  }
  if (queries.size > 0) console.log(["", ...nexmarkSummary(queries)].join("\n"));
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

function positiveInteger(text: string): number {
  const value = Number(text);
  if (!Number.isSafeInteger(value) || value < 1) throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return value;
}

const program = new Command("npm run bench --")
  .addArgument(new Argument("[workload...]", "all by default").choices([...NAMES, ...QUERY_NAMES]))
  .option("--records <n>", "the size of the input, instead of each workload's own", positiveInteger)
  .option("--rounds <n>", "how many times each contender runs", positiveInteger, 3)
  .option("--dir <dir>", "where state goes and inputs are kept; on a disk, since a sync in memory costs nothing")
  .action(bench);
await program.parseAsync().catch((error: Error) => program.error(`bench: ${error.message}`));
