import type { PartitionReading, PartitionState, SourceReading } from "../../vitals/shard-vitals.js";
import type { Partition } from "../partitions.js";

const MOST_PARTITIONS = 100;
const RANKS: Readonly<Record<PartitionState, number>> = { silent: 0, reading: 0, held: 0, idle: 1, ended: 2 };

export interface PartitionRules {
  readonly now: number;
  readonly idleMs: number | undefined;
  /** The source waits for a slower partition on another shard. */
  readonly isHeld: boolean;
}

export function readPartitions(
  all: readonly Partition[],
  rules: PartitionRules,
): Pick<SourceReading, "partitions" | "partitionCounts"> {
  const partitionCounts = { reading: 0, held: 0, silent: 0, idle: 0, ended: 0 };
  const partitions = all.map((partition): PartitionReading => {
    const { name, watermark, count: records, emptySince } = partition;
    const state = stateOf(partition, rules);
    partitionCounts[state]++;
    return { name, state, watermark, records, silentSinceMs: partition.status === "empty" ? emptySince : undefined };
  });
  // Two infinite watermarks differ by NaN, which counts as a tie.
  partitions.sort((a, b) => RANKS[a.state] - RANKS[b.state] || a.watermark - b.watermark || 0);
  return { partitions: partitions.slice(0, MOST_PARTITIONS), partitionCounts };
}

function stateOf(
  { status, emptySince, watermark }: Partition,
  { now, idleMs, isHeld }: PartitionRules,
): PartitionState {
  if (status === "ended" || watermark === Number.POSITIVE_INFINITY) return "ended";
  if (status === "active") return isHeld ? "held" : "reading";
  return idleMs !== undefined && now - emptySince! >= idleMs ? "idle" : "silent";
}
