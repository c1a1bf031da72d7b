import { createHash, randomUUID } from "node:crypto";
import type { NewShard } from "../../cluster/postgres/shards.js";
import { nodeOfShard } from "../../engine/sharding.js";
import type { Stage, Topology } from "../../model/topology.js";
import type { Manifest } from "../folder/manifest.js";

/** What the database keeps of a job beside its shards, as JSON. */
export interface JobDefinition {
  /** What a state folder with all of the job's shards would have. */
  readonly manifest: Manifest;
  /** An `s3://` URL. Without it, snapshots are kept in the database. */
  readonly snapshots?: string | undefined;
  /** The last restore that its state has come through, if any. */
  readonly generation?: string | undefined;
}

/** The `code` of a job that is a set of logs, and has no manifest. It names their stored format. */
export const LOGS_CODE = "logs 1";

/** What workers must agree on: stages, settings, versions and nodes. Handlers and the number of shards may differ. */
export function codeOf({ pipeline, guarantee, sharding, stages }: Manifest): string {
  const described = stages.map(({ name, kind, settings, inputs, place, version, keyVersion, handlers }) => {
    const node = nodeOfShard(sharding, place[0]!)!.name;
    const given = Object.entries(settings).filter(([, value]) => value !== undefined);
    return JSON.stringify([name, kind, given.sort(), inputs, node, version, keyVersion, handlers]);
  });
  return createHash("sha256")
    .update(JSON.stringify([pipeline, guarantee, described.sort()]))
    .digest("base64url");
}

/** The names of the shards that read or write one host's files. */
export function pinnedShards({ stages }: Manifest, topology: Topology): string[] {
  const pinned = topology.stages.filter(usesHost).map(({ name }) => name);
  return stages.flatMap(({ name, place }) => (pinned.includes(name) ? place : []));
}

function usesHost(stage: Stage): boolean {
  return stage.kind !== "computation" && !!(stage.kind === "source" ? stage.source : stage.sink).usesHost;
}

/** A row, with a new id, for each shard of the manifest. */
export function newShardsOf({ sharding }: Manifest, pinned: readonly string[] = [], host?: string): NewShard[] {
  return sharding.nodes.flatMap(({ name: node, shards }) =>
    shards.map(({ name }) => ({ id: randomUUID(), name, node, pinnedTo: pinned.includes(name) ? host : undefined })),
  );
}
