import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { type Client, connect, type Result } from "millrace/client";
import { childrenOf } from "../scripts/faults/processes.js";
import { type LiveJob, startJob } from "./live-job.js";
import { type Answer, STATE_BYTES_PER_KEY, type Visit } from "./pipelines/recovery.js";

const KEYS_PER_VISIT = 20_000;

/** The job of pipelines/recovery.ts, with as much state as was asked for, and a client. */
export class VisitedJob {
  readonly address: string;
  readonly keys: number;
  readonly supervisor = childrenOf(process.pid)[0]!;
  readonly #job: LiveJob;
  readonly #client: Client;
  readonly #answers: AsyncIterator<Result<Answer>>;
  #nextId = 0;

  private constructor(job: LiveJob, megabytes: number) {
    this.address = job.address;
    this.keys = Math.max(1, Math.ceil((megabytes * 1e6) / STATE_BYTES_PER_KEY));
    this.#job = job;
    this.#client = connect(job.address);
    this.#answers = this.#client.subscribe<Answer>()[Symbol.asyncIterator]();
  }

  static async start(flags: readonly string[], megabytes: number): Promise<VisitedJob> {
    return VisitedJob.fill(await startJob("recovery", flags), megabytes);
  }

  static async fill(running: LiveJob, megabytes: number): Promise<VisitedJob> {
    const job = new VisitedJob(running, megabytes);
    for (let first = 0; first < job.keys; first += KEYS_PER_VISIT) {
      await job.#visit(first, Math.min(job.keys, first + KEYS_PER_VISIT));
    }
    return job;
  }

  /** Sends a record, and waits for a result that needs the key's state. */
  async revisit(key: number): Promise<void> {
    if (!(await this.#visit(key, key + 1)).hadState) throw new Error(`key ${key} has lost its state`);
  }

  /** Visits stored keys, one after another, for as long as `work` takes. Gives the longest wait for an answer. */
  async longestWaitMs(work: Promise<unknown>): Promise<number> {
    let [longestMs, isDone] = [0, false];
    const visiting = async (): Promise<void> => {
      for (let n = 0; !isDone; n++) {
        const sentMs = performance.now();
        await this.revisit((n * 7919) % this.keys);
        longestMs = Math.max(longestMs, performance.now() - sentMs);
      }
    };
    const working = work.finally(() => {
      isDone = true;
    });
    await Promise.all([working, visiting()]);
    return longestMs;
  }

  stop(): Promise<void> {
    this.#client.close();
    return this.#job.stop();
  }

  async #visit(first: number, end: number): Promise<Answer> {
    const value: Visit = { id: this.#nextId++, first, end };
    const [, answer] = await Promise.all([this.#client.send([{ value }]), this.#answers.next()]);
    if (answer.done || answer.value.value.id !== value.id) throw new Error(`visit ${value.id} has no answer`);
    return answer.value.value;
  }
}

export interface StateFlags {
  readonly megabytes: number;
  readonly rounds: number;
  readonly dir: string;
}

export interface StateBench {
  readonly name: string;
  readonly rounds: readonly [description: string, byDefault: number];
  heading(flags: StateFlags): string[];
  /** Gives rows of the table. */
  measure(state: string, megabytes: number, flags: StateFlags): Promise<string>;
}

/** The program of a benchmark that is run with no state, and then with much. */
export async function benchOfState({ name, rounds, heading, measure }: StateBench): Promise<void> {
  const program = new Command(`npm run bench:${name} --`)
    .option("--megabytes <n>", "the size of the large state", count, 1000)
    .option("--rounds <n>", rounds[0], count, rounds[1])
    .option("--dir <dir>", "where the state goes; on a disk", tmpdir())
    .action(async (flags: StateFlags) => {
      const scratch = mkdtempSync(join(resolve(flags.dir), "millrace-bench-"));
      process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
      process.on("SIGINT", () => process.exit(130));
      console.log(heading(flags).join("\n"));
      for (const size of [0, flags.megabytes]) console.log(await measure(join(scratch, `state-${size}`), size, flags));
    });
  await program.parseAsync().catch((error: Error) => program.error(`bench: ${error.message}`));
}

export function sizeBytes(folder: string): number {
  const sizes = readdirSync(folder).map((name) => statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0);
  return sizes.reduce((sum, size) => sum + size, 0);
}

export function count(text: string): number {
  if (!/^[1-9]\d{0,6}$/.test(text)) throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return Number(text);
}
