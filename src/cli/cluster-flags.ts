import { type Command, InvalidArgumentError, Option } from "commander";
import { SHORTEST_WAIT_MS } from "../cluster/limits.js";
import { durationMs } from "../model/duration.js";
import type { ClusterOptions } from "../runtime/cluster/cluster-options.js";
import { usageError } from "./exit.js";

const DEFAULT_LEASE_MS = 10_000;
const DEFAULT_SNAPSHOT_MIB = 64;

export interface ClusterFlags {
  readonly cluster?: string;
  readonly advertise?: string;
  readonly workerName?: string;
  /** In milliseconds. */
  readonly lease?: number;
  readonly standby?: boolean;
  readonly snapshots?: string;
  /** In MiB. */
  readonly snapshotEvery?: number;
}

export function clusterFlag(description: string): Option {
  return new Option("--cluster <url>", `${description}; the password comes from PGPASSWORD`);
}

export function jobFlag(description = "the pipeline's name, if the database has several jobs"): Option {
  return new Option("--job <name>", description);
}

export function snapshotsFlag(): Option {
  const description = "keep a new job's snapshots at this s3:// URL, and not in the database";
  return new Option("--snapshots <url>", description).argParser((url) => {
    if (url.startsWith("s3://")) return url;
    throw new InvalidArgumentError("It must be like s3://bucket/folder, which every host can reach.");
  });
}

export function addClusterFlags(command: Command): Command {
  return command
    .optionsGroup("Several hosts:")
    .addOption(clusterFlag("be one worker of a cluster, whose state is in this PostgreSQL database"))
    .option("--advertise <host:port>", "where other workers reach this one, if not at --listen")
    .option("--worker-name <name>", "what this worker is shown as (default: its address)")
    .option("--lease <duration>", "how long a silent worker keeps its shards (default: 10s)", lease)
    .option("--standby", "keep a second copy of each shard up to date, for a quick failover")
    .addOption(snapshotsFlag())
    .option("--snapshot-every <MiB>", "the least log between two snapshots of a shard (default: 64)", mebibytes);
}

/** Undefined without `--cluster`. */
export function clusterOptionsOf(flags: ClusterFlags): ClusterOptions | undefined {
  const { cluster: url, advertise, workerName, lease, standby, snapshots, snapshotEvery } = flags;
  if (url === undefined) {
    const others = { advertise, "worker-name": workerName, lease, standby, snapshots, "snapshot-every": snapshotEvery };
    for (const [name, value] of Object.entries(others)) {
      if (value !== undefined) throw usageError(`--${name} needs --cluster postgres://…`);
    }
    return undefined;
  }
  return {
    ...{ url, advertise, snapshots },
    name: workerName,
    leaseMs: lease ?? DEFAULT_LEASE_MS,
    standby: standby ?? false,
    snapshotEveryBytes: (snapshotEvery ?? DEFAULT_SNAPSHOT_MIB) * 2 ** 20,
  };
}

function lease(text: string): number {
  const ms = durationMs(text, "--lease");
  if (ms < SHORTEST_WAIT_MS) throw new InvalidArgumentError(`It must be at least ${SHORTEST_WAIT_MS / 1000}s.`);
  return ms;
}

function mebibytes(text: string): number {
  if (/^\d+(\.\d+)?$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError("It must be a number above 0.");
}
