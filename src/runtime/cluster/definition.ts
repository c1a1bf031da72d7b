import { createHash, randomUUID } from "node:crypto";
import type { NewShard } from "../../cluster/postgres/jobs.js";
import { planLayout } from "../../engine/layout.js";
import type { Stage, Topology } from "../../model/topology.js";
import { describeGraph } from "../describe-graph.js";
import type { Manifest } from "../manifest.js";

/** What the database keeps of a job beside its shards, as JSON. */
export interface JobDefinition {
  /** What a state folder with all of the job's shards would have. */
  readonly manifest: Manifest;
  /** The stages whose shards are pinned, and the host that has their files. */
  readonly pins: { readonly host: string; readonly stages: readonly string[] };
  /** An `s3://` URL. Without it, snapshots are kept in the database. */
  readonly snapshots?: string | undefined;
  /** The last restore that its state has come through, if any. */
  readonly generation?: string | undefined;
}

/** What workers must agree on: stages, settings and nodes. Handlers and the number of shards may differ. */
export function codeOf(topology: Topology, isolate: boolean): string {
  const graph = describeGraph(topology, planLayout(topology, { shards: 1, isolate }));
  return createHash("sha256").update(graph).digest("base64url");
}

export function pinsOf({ stages }: Topology, host: string): JobDefinition["pins"] {
  return { host, stages: stages.filter(usesHost).map(({ name }) => name) };
}

function usesHost(stage: Stage): boolean {
  return stage.kind !== "computation" && !!(stage.kind === "source" ? stage.source : stage.sink).usesHost;
}

/** A row, with a new id, for each shard of the manifest. */
export function newShardsOf({ manifest, pins }: JobDefinition): NewShard[] {
  const pinned = manifest.stages.flatMap(({ name, place }) => (pins.stages.includes(name) ? place : []));
  return manifest.sharding.nodes.flatMap(({ name: node, shards }) =>
    shards.map(({ name }) => ({
      id: randomUUID(),
      name,
      node,
      pinnedTo: pinned.includes(name) ? pins.host : undefined,
    })),
  );
}
