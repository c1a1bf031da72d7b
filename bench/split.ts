// What a live split costs a client and the machine: the longest wait for an answer, and memory.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { shardsAt } from "../src/rpc/shards/client.js";
import { benchOfState, type StateFlags, sizeBytes, VisitedJob } from "./visited-job.js";

const RSS_POLL_MS = 20;
/** Long enough for a compaction or a garbage collection to show in the wait without a split. */
const CALM_MS = 2000;

interface Phase {
  readonly seconds: number;
  readonly longestWaitMs: number;
  /** Of the supervisor, which does the copying, and of the largest worker. */
  readonly peakRssBytes: readonly [number, number];
}

async function visitDuring(job: VisitedJob, work: () => Promise<unknown>): Promise<Phase> {
  const startMs = performance.now();
  const peakRssBytes: [number, number] = [0, 0];
  const poll = setInterval(() => {
    const [supervisor = 0, ...workers] = treeRssBytes(String(job.supervisor));
    peakRssBytes[0] = Math.max(peakRssBytes[0], supervisor);
    peakRssBytes[1] = Math.max(peakRssBytes[1], ...workers);
  }, RSS_POLL_MS);
  const longestWaitMs = await job.longestWaitMs(work()).finally(() => clearInterval(poll));
  return { seconds: (performance.now() - startMs) / 1000, longestWaitMs, peakRssBytes };
}

function treeRssBytes(pid: string): number[] {
  try {
    const ownKiB = Number(/^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0);
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean);
    return [ownKiB * 1024, ...children.flatMap(treeRssBytes)];
  } catch {
    return []; // The process has just ended, or this is not Linux.
  }
}

async function measure(state: string, megabytes: number, { rounds }: StateFlags): Promise<string> {
  const job = await VisitedJob.start(["--workers", "1", "--state", state], megabytes);
  try {
    const shards = shardsAt(job.address, {});
    const calm = await visitDuring(job, () => sleep(CALM_MS));
    const size = `${Math.round(sizeBytes(join(state, "shards", "main.0")) / 1e6)} MB`;
    const [splits, merges]: [Phase[], Phase[]] = [[], []];
    for (let round = 0; round < rounds; round++) {
      splits.push(await visitDuring(job, () => shards.move({ kind: "scale", count: 2 })));
      merges.push(await visitDuring(job, () => shards.move({ kind: "scale", count: 1 })));
    }
    return [row(size, "none", [calm]), row(size, "split", splits), row(size, "merge", merges)].join("\n");
  } finally {
    await job.stop();
  }
}

function row(size: string, move: string, phases: readonly Phase[]): string {
  const sorted = (of: (phase: Phase) => number): number[] => phases.map(of).sort((a, b) => a - b);
  const waits = sorted(({ longestWaitMs }) => Math.round(longestWaitMs));
  const seconds = move === "none" ? "" : sorted(({ seconds }) => seconds)[phases.length >> 1]!.toFixed(1);
  const rssMb = [0, 1].map((n) => Math.round(sorted(({ peakRssBytes }) => peakRssBytes[n]!).at(-1)! / 1e6)).join(" | ");
  return `| ${size} | ${move} | ${seconds} | ${waits[phases.length >> 1]} | ${waits.at(-1)} | ${rssMb} |`;
}

await benchOfState({
  name: "split",
  rounds: ["how many times the shard is split and merged again", 3],
  heading: ({ rounds }) => [
    `split: a client's longest wait for an answer while one shard is split and merged (${rounds} times)`,
    "| State on disk | Move | Seconds | Wait, median (ms) | Wait, worst (ms) | Supervisor's RSS (MB) | Largest worker's RSS (MB) |",
    "|---|---|---|---|---|---|---|",
  ],
  measure,
});
