import type { View } from "../../cluster/members/registry.js";
import type { Layout } from "../../engine/layout.js";
import type { Topology } from "../../model/topology.js";
import type { ClusterVitals, JobProbe } from "../../vitals/vitals.js";
import type { Post, Witness } from "../../vitals/witness.js";
import { probeOf } from "./job-probe.js";

export interface ClusterSight {
  readonly topology: Topology;
  /** This worker's id. */
  readonly worker: string;
  readonly whereabouts: { readonly view: View; readonly layout: Layout };
  readonly witness: Witness;
  witnessAt(address: string): Witness;
  standing(): Omit<ClusterVitals, "isPaused">;
}

/** Looks at a cluster as one worker last saw it, and so without asking its database. */
export function clusterProbe(sight: ClusterSight): JobProbe {
  const { topology, whereabouts } = sight;
  return probeOf({
    topology,
    layout: () => whereabouts.layout,
    posts: () => postsOf(sight),
    cluster: () => ({ ...sight.standing(), isPaused: whereabouts.view.job.isPaused }),
  });
}

function postsOf({ whereabouts, worker, witness, witnessAt }: ClusterSight): Post[] {
  const { workers, shards } = whereabouts.view;
  // The dead are remembered for a while, even when a worker of the same name has taken their place.
  const standing = new Map([...workers].sort((a, b) => Number(a.isLive) - Number(b.isLive)).map((it) => [it.name, it]));
  return workers
    .filter((entry) => entry.isLive || standing.get(entry.name) === entry)
    .map(({ id, name, address, isLive }) => {
      const peer = isLive ? witnessAt(address) : `the lease of worker ${name} has run out`;
      return {
        ...{ name, address, isElsewhere: id !== worker, witness: id === worker ? witness : peer },
        shards: shards.filter(({ owner, isDraft }) => owner === id && !isDraft).map((shard) => shard.name),
      };
    });
}
