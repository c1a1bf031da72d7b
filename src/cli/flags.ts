import { type Command, InvalidArgumentError, Option } from "commander";
import { MAX_WORKERS, SHORTEST_WAIT_MS } from "../cluster/limits.js";
import { durationMs } from "../model/duration.js";
import { GUARANTEES, type Guarantee } from "../model/guarantee.js";
import type { ShardBounds, Undertaking } from "../runtime/undertaking.js";
import { addClusterFlags, type ClusterFlags } from "./cluster-flags.js";
import { usageError } from "./exit.js";
import type { SecurityFlags } from "./job-address.js";
import { LOG_FORMATS, LOG_LEVELS, logger } from "./logger.js";

/** The flags of every command that runs shards. */
export interface RunFlags extends SecurityFlags {
  readonly state?: string;
  readonly listen?: string;
  readonly console?: string;
}

/** The flags that say how a whole job is run, whichever command describes the job. */
export interface JobFlags extends RunFlags, ClusterFlags {
  readonly guarantee?: Guarantee;
  readonly workers?: number;
  readonly isolate?: boolean;
  readonly autoscale?: ShardBounds;
  /** In milliseconds, like the next. */
  readonly autoscaleAfter?: number;
  readonly hangTimeout?: number;
}

export function addJobFlags(command: Command): Command {
  command
    .optionsGroup("Running:")
    .addOption(stateFlag())
    .addOption(new Option("--guarantee <name>", "what a crash may do to a record").choices(GUARANTEES))
    .option("--workers <n>", `spread files and keys over this many processes, up to ${MAX_WORKERS}`, workerCount)
    .option("--autoscale <min:max>", "split shards that stay behind and merge idle ones, within these counts", bounds)
    .option(
      "--autoscale-after <duration>",
      "how long a shard must stay behind (default: 5s)",
      atLeastASecond("--autoscale-after"),
    )
    .option("--isolate", "run each stage as a node of its own")
    .option(
      "--hang-timeout <duration>",
      "restart a worker that is unresponsive for this long (default: 10s)",
      atLeastASecond("--hang-timeout"),
    )
    .addOption(flag("--listen <host:port>", "serve gRPC here, for get, status, send and tail; port 0 picks one"));
  return addClusterFlags(addWatchingFlags(addHelpFlag(command)));
}

export function addWatchingFlags(command: Command): Command {
  return command
    .optionsGroup("Watching:")
    .addOption(flag("--console <port>", "serve a web console, /metrics, /healthz and /readyz; also HOST:PORT"))
    .addOption(new Option("--log-format <format>", "how messages are written (default: plain)").choices(LOG_FORMATS))
    .addOption(new Option("--log-level <level>", "the least grave to write (default: info)").choices(LOG_LEVELS))
    .hook("preAction", () => logger.configure(command.opts()));
}

/** How the flags spread a job. Throws if they contradict each other. */
export function spreadOf({
  workers,
  isolate = false,
  autoscale,
  autoscaleAfter,
}: JobFlags): Omit<Undertaking, "topology"> {
  if (!autoscale && autoscaleAfter !== undefined) throw usageError("--autoscale-after needs --autoscale MIN:MAX");
  if (autoscale && workers !== undefined && (workers < autoscale.min || workers > autoscale.max)) {
    throw usageError(`--workers ${workers} is outside --autoscale ${autoscale.min}:${autoscale.max}; leave it out`);
  }
  return { workers, isolate, bounds: autoscale };
}

export function stateFlag(): Option {
  return flag("--state <dir>", "keep the job's state here, so that the same command resumes it");
}

export function addHelpFlag(command: Command): Command {
  return command.helpOption("-h, --help", "show this help");
}

export function workerCount(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_WORKERS) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from 1 to ${MAX_WORKERS}.`);
}

function bounds(text: string): ShardBounds {
  const [min = 0, max = 0] = /^(\d+):(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  if (min >= 1 && min <= max && max <= MAX_WORKERS) return { min, max };
  throw new InvalidArgumentError(`It must be like 1:8, with 1 <= MIN <= MAX <= ${MAX_WORKERS}.`);
}

function atLeastASecond(name: string): (text: string) => number {
  return (text) => {
    const ms = durationMs(text, name);
    if (ms < SHORTEST_WAIT_MS) throw new InvalidArgumentError(`It must be at least ${SHORTEST_WAIT_MS / 1000}s.`);
    return ms;
  };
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
