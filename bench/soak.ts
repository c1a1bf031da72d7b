// A live job whose keys come and go, and one of whose workers keeps being killed. Fails unless every result is exact,
// and memory, disk and latency stay flat.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Command } from "commander";
import { connect } from "millrace/client";
import { childrenOf, waitUntil, workersOf } from "../scripts/faults/processes.js";
import { startJob } from "./live-job.js";
import { judge, PERIODS, Period } from "./soak-figures.js";
import { KEYS_PER_S, RECORDS_PER_S, SoakLoad } from "./soak-load.js";
import { grouped } from "./tables.js";
import { count, sizeBytes } from "./visited-job.js";

/** A kill would hide a leak, so the shard that also has the source and the sink lives until the last period is over. */
const [SPARED, KILLED] = ["main.0", "main.1"];
const KILLS_PER_PERIOD = 2;
const SAMPLE_MS = 1000;
/** Records from a moment before a kill until a while after it are timed apart from the rest. */
const AROUND_KILL_MS = { before: 500, after: 4000 };

async function soak({ minutes, dir }: { readonly minutes: number; readonly dir: string }): Promise<void> {
  const state = mkdtempSync(join(resolve(dir), "millrace-bench-"));
  process.on("exit", () => rmSync(state, { recursive: true, force: true, maxRetries: 3 }));
  process.on("SIGINT", () => process.exit(130));
  const job = await startJob("soak", ["--workers", "2", "--state", state]);
  const supervisor = childrenOf(process.pid)[0]!;
  const hostOf = async (shard: string, other?: number): Promise<number> => {
    const find = (): number | undefined => workersOf(supervisor, shard).find((pid) => pid !== other);
    await waitUntil(`a worker for ${shard}`, () => find() !== undefined, 250);
    return find()!;
  };
  const spared = await hostOf(SPARED);
  let victim = await hostOf(KILLED);
  console.log(`soak: ${grouped(RECORDS_PER_S)} records and ${KEYS_PER_S} new keys a second, for ${minutes} minutes`);

  const periods: Period[] = [];
  let [period, killedAtMs] = [new Period(), 0];
  const load = new SoakLoad(connect(job.address), ({ kind, at }) => {
    const metKill = at > killedAtMs - AROUND_KILL_MS.before && at < killedAtMs + AROUND_KILL_MS.after;
    const delays = metKill ? period.killDelaysMs : kind === "use" ? period.recordDelaysMs : period.timerDelaysMs;
    delays.push(Date.now() - at);
  });
  const sampleUntil = async (endMs: number): Promise<void> => {
    do {
      await sleep(Math.max(0, Math.min(SAMPLE_MS, endMs - Date.now())));
      load.check();
      period.sparedRssBytes.push(rssBytes(spared));
      period.killedRssBytes.push(rssBytes(victim));
      period.diskBytes.push(sizeBytes(join(state, "shards", SPARED)) + sizeBytes(join(state, "shards", KILLED)));
    } while (Date.now() < endMs);
  };
  const periodMs = (minutes * 60_000) / PERIODS;
  for (let startMs = Date.now(); periods.length < PERIODS; startMs += periodMs) {
    for (let kill = 0; kill < KILLS_PER_PERIOD; kill++) {
      await sampleUntil(startMs + ((kill + 0.5) * periodMs) / KILLS_PER_PERIOD);
      killedAtMs = Date.now();
      process.kill(victim, "SIGKILL");
      victim = await hostOf(KILLED, victim);
    }
    await sampleUntil(startMs + periodMs);
    periods.push(period);
    period = new Period();
    console.error(`period ${periods.length} of ${PERIODS}: ${grouped(load.results)} results, all as expected`);
  }
  const { table, growing } = judge(periods, minutes / PERIODS);
  console.log(table.join("\n"));

  process.kill(spared, "SIGKILL");
  await load.finish();
  load.close();
  await job.stop();
  const kills = PERIODS * KILLS_PER_PERIOD + 1;
  console.log(`${grouped(load.sent)} records gave ${grouped(load.results)} results, all exact, through ${kills} kills`);
  if (growing.length > 0) throw new Error(`not flat: ${growing.join("; ")}`);
}

function rssBytes(pid: number): number {
  return 1024 * Number(/^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]);
}

const program = new Command("npm run bench:soak --")
  .option("--minutes <n>", "how long; under 10, the job is still warming up when it is judged", count, 30)
  .option("--dir <dir>", "where the state goes; on a disk", tmpdir())
  .action(soak);
await program.parseAsync().catch((error: Error) => program.error(`bench: ${error.message}`));
