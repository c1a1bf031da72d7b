import { type Command, InvalidArgumentError, Option } from "commander";
import type { ClusterOptions } from "../runtime/cluster/cluster-options.js";
import { usageError } from "./exit.js";
import { atLeastASecond, flag, sizeBytes } from "./flags.js";

const DEFAULT_LEASE_MS = 10_000;
const DEFAULT_SNAPSHOT_BYTES = 64 << 20;

export interface ClusterFlags {
  readonly cluster?: string;
  readonly advertise?: string;
  readonly workerName?: string;
  /** In milliseconds. */
  readonly lease?: number;
  readonly standby?: boolean;
  readonly snapshots?: string;
  /** In bytes. */
  readonly snapshotEvery?: number;
}

export function clusterFlag(description: string): Option {
  return flag("--cluster <url>", `${description}; the password comes from PGPASSWORD`);
}

export function jobFlag(description = "the pipeline's name, if the database has several jobs"): Option {
  return flag("--job <name>", description);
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
    .addOption(flag("--advertise <host:port>", "where other workers reach this one, if not at --listen"))
    .addOption(flag("--worker-name <name>", "what this worker is shown as (default: its address)"))
    .option("--lease <duration>", "how long a silent worker keeps its shards (default: 10s)", atLeastASecond("--lease"))
    .option("--standby", "keep a second copy of each shard up to date, for a quick failover")
    .addOption(snapshotsFlag())
    .option("--snapshot-every <size>", "the least log between two snapshots of a shard (default: 64MiB)", sizeBytes);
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
    snapshotEveryBytes: snapshotEvery ?? DEFAULT_SNAPSHOT_BYTES,
  };
}
