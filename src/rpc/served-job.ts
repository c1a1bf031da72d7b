import type { LocalShards } from "../backup/participant.js";
import type { KeyPage, KeyView } from "../engine/key-reader.js";
import type { Layout } from "../engine/layout.js";
import type { ShardStatus } from "../engine/shard-status.js";
import type { Topology } from "../model/topology.js";
import type { JobProbe } from "../vitals/vitals.js";
import type { Witness } from "../vitals/witness.js";
import type { ShardControl } from "./shards/control.js";

/** Where a job's shards are, as one process knows it. */
export interface Directory {
  isLocal(shard: string): boolean;
  /** The HOST:PORT of the process that hosts a shard. It may change when that restarts, and be unknown meanwhile. */
  addressOf(shard: string): string | undefined;
}

/** What a process's gRPC services know of the job. The methods are for the shards that it hosts itself. */
export interface ServedJob {
  readonly topology: Topology;
  /** A move replaces it. */
  readonly layout: Layout;
  readonly control: ShardControl;
  readonly directory: Directory;
  readonly localShards: LocalShards;
  /** The last restore that the job's state has come through, if any. */
  readonly generation: string | undefined;
  /** Unlike the rest, this is of the whole job. */
  readonly probe: JobProbe;
  readonly witness: Witness;
  status(): ShardStatus[];
  /** `stage` is a computation. Rejects if the shard stops first. */
  readKeys(shard: string, stage: string, keys: readonly string[]): Promise<KeyView[]>;
  listKeys(shard: string, stage: string, after: string | undefined, limit: number): Promise<KeyPage>;
}
