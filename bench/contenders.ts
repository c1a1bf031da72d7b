import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { nearby } from "./live-job.js";
import type { Invocation } from "./measure.js";
import type { Contender } from "./race.js";

/** Each is a contender in every race against other programs. The first is the default, and what ratios refer to. */
const LAYOUTS: readonly { readonly name: string; readonly flags: readonly string[] }[] = [
  { name: "Millrace", flags: [] },
  { name: "Millrace, 2 workers", flags: ["--workers", "2"] },
];

const FLINK_BACKENDS = { heap: "hashmap", RocksDB: "rocksdb" } as const;

export const FLINK_ADVICE =
  "Flink is skipped. To race it, install a JDK (17 or later) and set FLINK_JARS to the lib folder of Flink 2.2; " +
  "see docs/performance.md.";

const resultFile = (work: string): string => join(work, "out", "results.ndjson");

export function millraceAggregate(flags: string): Contender[] {
  return millrace((input, out) => ["aggregate", input, ...flags.split(" "), "--out", out]);
}

export function millraceRun(pipeline: string, env?: Invocation["env"]): Contender[] {
  return millrace(() => ["run", nearby(`pipelines/${pipeline}.ts`)], env);
}

function millrace(words: (input: string, out: string) => string[], env?: Invocation["env"]): Contender[] {
  return LAYOUTS.map(({ name, flags }) => ({
    name,
    invocation(input, work): Invocation {
      const args = [...words(input, resultFile(work)), "--state", join(work, "state"), ...flags];
      return {
        command: [process.execPath, nearby("../dist/cli/main.js"), ...args],
        env: { ...env, BENCH_IN: input, BENCH_OUT: resultFile(work) },
      };
    },
  }));
}

/** The time is that of the job's process; the memory includes the sender's. */
export const millraceIngest: Contender = {
  name: "Millrace, Ingest with ids",
  invocation: (input, work) => ({
    command: [
      process.execPath,
      nearby("../node_modules/jiti/lib/jiti-cli.mjs"),
      nearby("ingest-driver.ts"),
      input,
      join(work, "state"),
    ],
    env: { BENCH_OUT: resultFile(work) },
  }),
  reportedSeconds,
};

export function bareLoop(job: string, ...args: string[]): Contender {
  return {
    name: "bare loop",
    invocation: (input, work) => ({
      command: [process.execPath, nearby(`bare/${job}.mjs`), input, resultFile(work), ...args],
    }),
  };
}

export const emptyNode: Contender = {
  name: "node -e 0",
  invocation: () => ({ command: [process.execPath, "-e", "0"] }),
};

export function flink(job: string, scratch: string): Contender[] {
  return onEachBackend("FlinkPeer", [job], scratch);
}

/** One view of flink/nexmark.sql. */
export function flinkSql(view: string, scratch: string): Contender[] {
  return onEachBackend("FlinkSqlPeer", [nearby("flink/nexmark.sql"), view], scratch);
}

/** Nothing when FLINK_JARS is not set. */
function onEachBackend(className: string, args: readonly string[], scratch: string): Contender[] {
  if (!process.env.FLINK_JARS) return [];
  const peer = compiledPeer(className, process.env.FLINK_JARS, scratch);
  return Object.entries(FLINK_BACKENDS).map(([label, backend]) => ({
    name: `Flink, ${label}`,
    invocation: (input, work) => ({ command: [...peer, ...args, backend, input, work] }),
    reportedSeconds,
  }));
}

/** The command that runs a class in flink/. */
function compiledPeer(name: string, jarFolder: string, scratch: string): Invocation["command"] {
  const jars = join(jarFolder, "*");
  const classes = join(scratch, `classes-${name}`);
  if (!existsSync(classes)) execFileSync("javac", ["-d", classes, "-cp", jars, nearby(`flink/${name}.java`)]);
  return ["java", "--add-opens", "java.base/java.util=ALL-UNNAMED", "-cp", classes + delimiter + jars, name];
}

function reportedSeconds(stdout: string): number {
  const netMs = /^net_ms (\d+)$/m.exec(stdout)?.[1];
  if (netMs === undefined) throw new Error(`the contender did not report its job time:\n${stdout}`);
  return Number(netMs) / 1000;
}
