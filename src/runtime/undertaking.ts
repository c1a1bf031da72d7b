import { type Layout, planLayout, shardsOf } from "../engine/layout.js";
import { shardName } from "../engine/sharding.js";
import type { Topology } from "../model/topology.js";
import { describeJob, type Manifest } from "./folder/manifest.js";

/** The fewest and the most shards that a node may have. */
export interface ShardBounds {
  readonly min: number;
  readonly max: number;
}

/** What a run is asked to do. Which shards it has also depends on its state folder. */
export interface Undertaking {
  readonly topology: Topology;
  readonly isolate: boolean;
  /** `--workers`. A job is resharded to it when it differs from the one that its folder remembers. */
  readonly workers?: number | undefined;
  /** `--autoscale`. */
  readonly bounds?: ShardBounds | undefined;
  /** The only node that this run hosts, of a job whose nodes are started by hand. */
  readonly node?: string | undefined;
}

/** The manifest that the run needs. The nodes that `stored` has keep their shards. */
export function manifestFor(undertaking: Undertaking, jobId: string, stored?: Manifest): Manifest {
  const { topology, isolate, workers, bounds, node } = undertaking;
  if (node !== undefined) {
    return describeJob(jobId, topology, [shardName(node, 0)], planLayout(topology, { shards: 1, isolate }));
  }
  const shards = workers ?? bounds?.min ?? stored?.workers ?? 1;
  const layout = planLayout(topology, { shards, isolate, sharding: stored?.sharding });
  return { ...describeJob(jobId, topology, shardsOf(layout), layout), workers: stored ? stored.workers : workers };
}

/** Precondition: `sharding` has every node. */
export function layoutUnder(
  { topology, isolate }: Pick<Undertaking, "topology" | "isolate">,
  sharding: Manifest["sharding"],
): Layout {
  return planLayout(topology, { shards: 1, isolate, sharding });
}
