import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Lookout } from "../scripts/faults/cluster/lookout.js";
import { Worker } from "../scripts/faults/cluster/worker.js";
import { freeAddresses } from "../scripts/faults/processes.js";
import { liveWorker, type View } from "../src/cluster/members/registry.js";
import type { Postgres } from "../test/servers/postgres/server.js";
import { nearby } from "./live-job.js";
import { median } from "./race.js";
import { markdown } from "./tables.js";
import { VisitedJob } from "./visited-job.js";

const LEASE_SECONDS = 3;
/** Enough for keys on both shards. */
const LEAST_MEGABYTES = 0.1;
/** For the next owner to open its shard, so that a visit which waits for that is counted. */
const AFTERMATH_MS = 300;

export interface GapsPlan {
  readonly postgres: Postgres;
  readonly scratch: string;
  readonly megabytes: number;
  readonly rounds: number;
}

/** How long a client of one worker waits for a result when the other, whose shard has the source, the sink and half the keys, goes. */
export async function gapsTable(plan: GapsPlan): Promise<string[]> {
  const rows = [await measure(LEAST_MEGABYTES, plan), await measure(plan.megabytes, plan)];
  const heading = `gaps: the longest wait for a result in seconds, with --standby and --lease ${LEASE_SECONDS}s`;
  const header = ["State of the shard", "Its host dies", "Range", "Its worker drains", "Range"];
  const target = ["Target", `${LEASE_SECONDS + 2}.00`, "", "1.00", ""];
  return [`${heading} (median of ${plan.rounds})`, ...markdown(header, [...rows, target])];
}

async function measure(megabytes: number, { postgres, scratch, rounds }: GapsPlan): Promise<string[]> {
  const url = postgres.url(await postgres.createDatabase());
  const flags = `--cluster ${url} --workers 2 --standby --lease ${LEASE_SECONDS}s`;
  const release = { words: ["run", nearby("pipelines/recovery.ts"), ...flags.split(" ")] };
  let printed = "";
  let failure: Error | undefined;
  const [staying, going] = (await freeAddresses(2)).map(
    (address) =>
      new Worker({
        ...{ address, name: address, state: join(scratch, `${megabytes}-${address}`) },
        onOutput: (text) => {
          printed += text;
        },
        onFailure: ({ message }) => {
          failure ??= new Error(`${message}\n${printed}`);
        },
      }),
  ) as [Worker, Worker];
  const lookout = await Lookout.open(url, () => {
    if (failure) throw failure;
  });
  const balance = (): Promise<unknown> =>
    lookout.until("a shard and a warm standby on each worker", (view) => isBalanced(view, going.name));
  const takeover = async (): Promise<void> => {
    await lookout.until("the other worker to take over", (view) =>
      view.shards.every(({ owner }) => liveWorker(view, owner)?.name === staying.name),
    );
    await sleep(AFTERMATH_MS);
  };
  const stop = async (): Promise<void> => void (await Promise.all([staying.kill(), going.kill()]));

  // Whoever joins is handed the first shard.
  staying.start(release);
  await takeover();
  going.start(release);
  await balance();
  const job = await VisitedJob.fill({ address: staying.address, stop }, megabytes);
  // A host that dies closes no socket, and nor does a process that is stopped.
  const gaps = { SIGSTOP: [] as number[], SIGTERM: [] as number[] };
  try {
    for (let round = 0; round < rounds; round++) {
      for (const signal of ["SIGSTOP", "SIGTERM"] as const) {
        if (!going.isRunning) going.start(release);
        await job.longestWaitMs(balance().then(() => sleep(AFTERMATH_MS)));
        going.signal(signal);
        gaps[signal].push((await job.longestWaitMs(takeover())) / 1000);
        await going.kill();
      }
    }
  } finally {
    lookout.close();
    await job.stop();
  }
  const cells = Object.values(gaps).flatMap((seconds) => [
    median(seconds).toFixed(2),
    `${Math.min(...seconds).toFixed(2)}-${Math.max(...seconds).toFixed(2)}`,
  ]);
  return [`${Math.round(megabytes / 2)} MB`, ...cells];
}

function isBalanced(view: View, firstOwner: string): boolean {
  const [first, second] = view.shards.map(({ owner }) => liveWorker(view, owner)?.name);
  return (
    first === firstOwner &&
    !!second &&
    second !== first &&
    view.shards.every(({ id, standby }) => liveWorker(view, standby)?.copies.get(id)?.isWarm)
  );
}
