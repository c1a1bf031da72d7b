import { type Layout, planLayout, shardsOf } from "../engine/layout.js";
import { MillraceError } from "../model/errors.js";
import type { Topology } from "../model/topology.js";
import { MAX_WORKERS } from "./limits.js";

export interface Spread {
  /** How many processes there are, and how many shards each node has. Undefined gives each node one of both. */
  readonly workers?: number;
  readonly isolate?: boolean;
}

export interface Placement {
  readonly layout: Layout;
  /** For each worker, the shards that it hosts. */
  readonly workers: readonly (readonly string[])[];
}

export function place(topology: Topology, { workers, isolate = false }: Spread): Placement {
  const layout = planLayout(topology, { shards: workers ?? 1, isolate });
  if (workers !== undefined) {
    const nthShards = (n: number): string[] => [...new Set([...layout.values()].flatMap((shards) => shards[n] ?? []))];
    return { layout, workers: Array.from({ length: workers }, (_, n) => nthShards(n)) };
  }
  const shards = shardsOf(layout);
  if (shards.length > MAX_WORKERS) {
    const problem = `the pipeline has ${shards.length} nodes, and a job at most ${MAX_WORKERS} processes`;
    throw new MillraceError("FIX_USAGE", `${problem}; add --workers N, so that they share N processes`);
  }
  return { layout, workers: shards.map((shard) => [shard]) };
}
