// The time from `kill -9` of the node that holds a job's state to the next result that needs that state.
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Command, InvalidArgumentError } from "commander";
import { connect } from "millrace/client";
import { childrenOf, workersOf } from "../scripts/faults/processes.js";
import { startJob } from "./live-job.js";
import { type Answer, STATE_BYTES_PER_KEY, type Visit } from "./pipelines/recovery.js";

const KEYS_PER_VISIT = 20_000;
const SHARD = "remember.0";

interface Flags {
  readonly megabytes: number;
  readonly rounds: number;
  readonly dir: string;
}

async function measure(state: string, megabytes: number, rounds: number): Promise<string> {
  const job = await startJob("recovery", ["--isolate", "--state", state]);
  const [supervisor] = childrenOf(process.pid);
  const client = connect(job.address);
  const answers = client.subscribe<Answer>()[Symbol.asyncIterator]();
  let nextId = 0;
  const visit = async (first: number, end: number): Promise<Answer> => {
    const value: Visit = { id: nextId++, first, end };
    const [, answer] = await Promise.all([client.send([{ value }]), answers.next()]);
    if (answer.done || answer.value.value.id !== value.id) throw new Error(`visit ${value.id} has no answer`);
    return answer.value.value;
  };
  try {
    const keys = Math.max(1, Math.ceil((megabytes * 1e6) / STATE_BYTES_PER_KEY));
    for (let first = 0; first < keys; first += KEYS_PER_VISIT)
      await visit(first, Math.min(keys, first + KEYS_PER_VISIT));
    const seconds: number[] = [];
    for (let round = 0; round < rounds; round++) {
      const key = Math.floor((round * keys) / rounds);
      const [worker] = workersOf(supervisor!, SHARD);
      const startMs = performance.now();
      process.kill(worker!, "SIGKILL");
      if (!(await visit(key, key + 1)).hadState) throw new Error(`key ${key} has lost its state`);
      seconds.push((performance.now() - startMs) / 1000);
      // The supervisor hears of progress by heartbeat, and backs off from a worker that dies again before that.
      await sleep(1000);
    }
    const [least, median, most] = [0, rounds >> 1, rounds - 1].map((n) =>
      seconds.toSorted((a, b) => a - b)[n]!.toFixed(2),
    );
    return `| ${Math.round(sizeBytes(join(state, "shards", SHARD)) / 1e6)} MB | ${median} | ${least}-${most} |`;
  } finally {
    client.close();
    await job.stop();
  }
}

function sizeBytes(folder: string): number {
  const sizes = readdirSync(folder).map((name) => statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0);
  return sizes.reduce((sum, size) => sum + size, 0);
}

async function main({ megabytes, rounds, dir }: Flags): Promise<void> {
  const scratch = mkdtempSync(join(resolve(dir), "millrace-bench-"));
  process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
  process.on("SIGINT", () => process.exit(130));
  console.log(`recovery: from kill -9 of a node to its next result (median of ${rounds})`);
  console.log("| State on disk | Seconds | Range |\n|---|---|---|");
  for (const size of [0, megabytes]) console.log(await measure(join(scratch, `state-${size}`), size, rounds));
}

function count(text: string): number {
  if (!/^[1-9]\d{0,6}$/.test(text)) throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return Number(text);
}

const program = new Command("npm run bench:recovery --")
  .option("--megabytes <n>", "the size of the large state", count, 1000)
  .option("--rounds <n>", "how many times the node is killed", count, 5)
  .option("--dir <dir>", "where the state goes; on a disk", tmpdir())
  .action(main);
await program.parseAsync().catch((error: Error) => program.error(`bench: ${error.message}`));
