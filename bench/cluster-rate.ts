import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Postgres } from "../test/servers/postgres/server.js";
import { allLines, finalTotals } from "./answers.js";
import { millraceAggregate, millraceRun } from "./contenders.js";
import { input, writeEvents } from "./inputs.js";
import { measure } from "./measure.js";
import { type Entry, median, race } from "./race.js";
import { grouped, markdown, ratio } from "./tables.js";
import { WINDOW } from "./workloads.js";

/** What a snapshot has replaced is counted by its weight, which takes a commit for 4 KiB at least. */
const LOGGED = `
  SELECT sum(sequence)::float AS commits, sum(coalesce((snapshot->'position'->>'weight')::float, 0) + (
    SELECT coalesce(sum(octet_length(entry)), 0) FROM millrace_cluster.commits
    WHERE shard = id AND commits.sequence > coalesce((snapshot->'position'->>'sequence')::bigint, 0)
  )) AS bytes FROM millrace_cluster.shards`;

export interface RatePlan {
  readonly postgres: Postgres;
  readonly scratch: string;
  readonly millions: number;
  readonly rounds: number;
}

interface ClusterRun {
  readonly seconds: number;
  readonly commits: number;
  readonly bytes: number;
  readonly walBytes: number;
  readonly answer: string | undefined;
}

/** Two workers of a cluster against `--workers 2`, in turns, each from its start to its end. */
export async function rateTable(plan: RatePlan): Promise<string[]> {
  const { scratch, millions, rounds } = plan;
  const jobs = [
    ["window", millraceAggregate(WINDOW), millions * 1e6, allLines],
    ["counter", millraceRun("counter"), millions * 2e5, finalTotals],
  ] as const;
  const rows: string[][] = [];
  for (const [name, [, contender], records, answer] of jobs) {
    const entry = { contender: contender!, input: input(writeEvents, records, scratch), answer };
    const [localSeconds, runs]: [number[], ClusterRun[]] = [[], []];
    while (runs.length < rounds) {
      const local = await race([entry], 1, scratch);
      const run = await runInCluster(entry, plan);
      if (run.answer !== local.answer) throw new Error(`the cluster gave ${run.answer}, and not ${local.answer}`);
      localSeconds.push(local.standings[0]!.medianSeconds);
      runs.push(run);
    }
    const middle = (figure: Exclude<keyof ClusterRun, "answer">): number => median(runs.map((run) => run[figure]));
    rows.push([
      ...[name, grouped(records), grouped(records / median(localSeconds)), grouped(records / middle("seconds"))],
      ratio(median(localSeconds), middle("seconds")),
      grouped(records / middle("commits")),
      ...[middle("bytes"), middle("walBytes")].map((bytes) => (bytes / records).toFixed(1)),
    ]);
  }
  const rates = ["--workers 2, records/s", "Cluster, records/s", "Ratio"];
  const costs = ["Records a commit", "Bytes a record, committed", "Bytes a record, WAL"];
  const heading = `rate: two workers; the counter gives a result for each record (median of ${rounds}). The target for window is 0.50x`;
  return [heading, ...markdown(["Job", "Records", ...rates, ...costs], rows)];
}

async function runInCluster({ contender, input, answer }: Entry, { postgres, scratch }: RatePlan): Promise<ClusterRun> {
  const database = await postgres.createDatabase();
  const first = async <Row>(sql: string): Promise<Row> => (await postgres.query<Row>(database, sql))[0]!;
  const walBytesNow = async (): Promise<number> =>
    (await first<{ at: number }>("SELECT (pg_current_wal_lsn() - '0/0')::float AS at")).at;
  const work = mkdtempSync(join(scratch, "work-"));
  mkdirSync(join(work, "out"));
  const { command, env } = contender.invocation(input.folder, work);
  const walBytesBefore = await walBytesNow();
  const workers = await Promise.all(
    ["first", "second"].map((name) =>
      // The last --state counts.
      measure({ command: [...command, "--cluster", postgres.url(database), "--state", join(work, name)], env }),
    ),
  );
  const run = {
    seconds: Math.max(...workers.map(({ seconds }) => seconds)),
    walBytes: (await walBytesNow()) - walBytesBefore,
    ...(await first<Pick<ClusterRun, "commits" | "bytes">>(LOGGED)),
    answer: await answer?.(join(work, "out")),
  };
  rmSync(work, { recursive: true });
  await postgres.query("postgres", `DROP DATABASE ${database} WITH (FORCE)`);
  return run;
}
