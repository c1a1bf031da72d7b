import { type Command, InvalidArgumentError, Option } from "commander";
import { MAX_WORKERS } from "../cluster/limits.js";
import { GUARANTEES, type Guarantee } from "../model/guarantee.js";
import type { ShardBounds, Undertaking } from "../runtime/undertaking.js";
import { addClusterFlags, type ClusterFlags } from "./cluster-flags.js";
import { usageError } from "./exit.js";
import { atLeastASecond, flag, wholeNumber } from "./flags.js";
import { LOG_FORMATS, LOG_LEVELS, logger } from "./logger.js";
import type { SecurityFlags } from "./security-flags.js";

export const workerCount = wholeNumber(1, MAX_WORKERS);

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
  return addClusterFlags(addWatchingFlags(command));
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

function bounds(text: string): ShardBounds {
  const [min = 0, max = 0] = /^(\d+):(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  if (min >= 1 && min <= max && max <= MAX_WORKERS) return { min, max };
  throw new InvalidArgumentError(`It must be like 1:8, with 1 <= MIN <= MAX <= ${MAX_WORKERS}.`);
}
