import { type Command, InvalidArgumentError, Option } from "commander";
import { MAX_WORKERS, SHORTEST_HANG_MS } from "../cluster/limits.js";
import { durationMs } from "../model/duration.js";
import type { SecurityFlags } from "./job-address.js";

/** The flags of every command that runs shards. */
export interface RunFlags extends SecurityFlags {
  readonly state?: string;
  readonly listen?: string;
}

/** The flags that say how a whole job is run, whichever command describes the job. */
export interface JobFlags extends RunFlags {
  readonly workers?: number;
  readonly isolate?: boolean;
  /** In milliseconds. */
  readonly hangTimeout?: number;
}

export function addJobFlags(command: Command): Command {
  command
    .optionsGroup("Running:")
    .addOption(stateFlag())
    .option("--workers <n>", `spread files and keys over this many processes, up to ${MAX_WORKERS}`, workerCount)
    .option("--isolate", "run each stage as a node of its own")
    .option("--hang-timeout <duration>", "restart a worker that is unresponsive for this long (default: 10s)", hangMs)
    .addOption(flag("--listen <host:port>", "serve gRPC here, for get, status, send and tail; port 0 picks one"));
  return addHelpFlag(command);
}

export function stateFlag(): Option {
  return flag("--state <dir>", "keep the job's state here, so that the same command resumes it");
}

export function addHelpFlag(command: Command): Command {
  return command.helpOption("-h, --help", "show this help");
}

function workerCount(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_WORKERS) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from 1 to ${MAX_WORKERS}.`);
}

function hangMs(text: string): number {
  const ms = durationMs(text, "--hang-timeout");
  if (ms < SHORTEST_HANG_MS) throw new InvalidArgumentError(`It must be at least ${SHORTEST_HANG_MS / 1000}s.`);
  return ms;
}

export function flag(usage: string, description: string): Option {
  return new Option(usage, description).argParser(givenValue);
}

/** A flag that may be given several times; its values are collected in order. */
export function repeatedFlag(usage: string, description: string): Option {
  return new Option(usage, description).argParser((value, earlier: string[] = []) => [...earlier, givenValue(value)]);
}

/** Catches `--state "$UNSET"` and `--out --count`, which would otherwise run with a meaning nobody intended. */
function givenValue(value: string): string {
  if (value === "" || value.startsWith("--")) throw new InvalidArgumentError("Its value is missing.");
  return value;
}
