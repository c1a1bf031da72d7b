// The time from `kill -9` of the node that holds a job's state to the next result that needs that state.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { workersOf } from "../scripts/faults/processes.js";
import { benchOfState, type StateFlags, sizeBytes, VisitedJob } from "./visited-job.js";

const SHARD = "remember.0";

async function measure(state: string, megabytes: number, { rounds }: StateFlags): Promise<string> {
  const job = await VisitedJob.start(["--isolate", "--state", state], megabytes);
  try {
    const seconds: number[] = [];
    for (let round = 0; round < rounds; round++) {
      const [worker] = workersOf(job.supervisor, SHARD);
      const startMs = performance.now();
      process.kill(worker!, "SIGKILL");
      await job.revisit(Math.floor((round * job.keys) / rounds));
      seconds.push((performance.now() - startMs) / 1000);
      // The supervisor hears of progress by heartbeat, and backs off from a worker that dies again before that.
      await sleep(1000);
    }
    const [least, median, most] = [0, rounds >> 1, rounds - 1].map((n) =>
      seconds.toSorted((a, b) => a - b)[n]!.toFixed(2),
    );
    return `| ${Math.round(sizeBytes(join(state, "shards", SHARD)) / 1e6)} MB | ${median} | ${least}-${most} |`;
  } finally {
    await job.stop();
  }
}

await benchOfState({
  name: "recovery",
  rounds: ["how many times the node is killed", 5],
  heading: ({ rounds }) => [
    `recovery: from kill -9 of a node to its next result (median of ${rounds})`,
    "| State on disk | Seconds | Range |",
    "|---|---|---|",
  ],
  measure,
});
