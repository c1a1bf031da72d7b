// What a backup costs a running job: how long its results are held up, and how much more memory it takes.
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs, promisify } from "node:util";
import { connect } from "millrace/client";
import { childrenOf, workersOf } from "../scripts/faults/processes.js";
import { startJob } from "./live-job.js";
import { STATE_BYTES_PER_KEY } from "./pipelines/recovery.js";

const KEYS_PER_VISIT = 20_000;

async function secondsOf(...words: string[]): Promise<string> {
  const startMs = performance.now();
  await promisify(execFile)(process.execPath, ["dist/cli/main.js", ...words]);
  return ((performance.now() - startMs) / 1000).toFixed(1);
}

function residentMb(pid: number): number {
  return Math.round(Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))![1]) / 1000);
}

async function measure(folder: string, megabytes: number): Promise<string[]> {
  const [state, file] = [join(folder, "state"), join(folder, "backup")];
  const job = await startJob("recovery", ["--isolate", "--state", state, "--hang-timeout", "10m"]);
  const [holder] = workersOf(childrenOf(process.pid)[0]!, "remember.0");
  const client = connect(job.address);
  const results = client.subscribe()[Symbol.asyncIterator]();
  /** From a record's sending to its result, which takes a commit on each of three shards. */
  const roundTripMs = async (first: number, end: number): Promise<number> => {
    const startMs = performance.now();
    await client.send([{ value: { id: 0, first, end } }]);
    await results.next();
    return performance.now() - startMs;
  };
  const watch = async (work: Promise<unknown>): Promise<{ longestMs: number; peakMb: number }> => {
    let [isDone, longestMs, peakMb] = [false, 0, 0];
    const end = (): boolean => (isDone = true);
    work.then(end, end);
    while (!isDone) {
      longestMs = Math.max(longestMs, Math.round(await roundTripMs(0, 1)));
      peakMb = Math.max(peakMb, residentMb(holder!));
    }
    return { longestMs, peakMb };
  };
  try {
    const keys = (megabytes * 1e6) / STATE_BYTES_PER_KEY;
    for (let first = 0; first < keys; first += KEYS_PER_VISIT) await roundTripMs(first, first + KEYS_PER_VISIT);
    const before = await watch(sleep(5000));
    const backup = secondsOf("backup", file, "--state", state);
    const during = await watch(backup);
    return [
      `${Math.round(statSync(file).size / 1e6)} MB`,
      await backup,
      `${before.longestMs}, ${during.longestMs}`,
      `${before.peakMb}, ${during.peakMb}`,
      await secondsOf("restore", file, "--state", join(folder, "restored")),
    ];
  } finally {
    client.close();
    await job.stop();
  }
}

const { positionals } = parseArgs({ allowPositionals: true });
console.log("| Backup | Seconds | Longest wait for a result, ms (before, during) | Worker's memory, MB | Restore, s |");
console.log("|---|---|---|---|---|");
for (const megabytes of positionals.length > 0 ? positionals.map(Number) : [10, 1000]) {
  const folder = mkdtempSync(join(tmpdir(), "millrace-bench-"));
  try {
    console.log(`| ${(await measure(folder, megabytes)).join(" | ")} |`);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
