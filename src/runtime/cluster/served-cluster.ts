import { MillraceError } from "../../model/errors.js";
import type { Directory, ServedJob } from "../../rpc/served-job.js";
import type { ShardControl } from "../../rpc/shards/control.js";
import type { ShardGroup } from "../host/shard-group.js";
import type { Undertaking } from "../undertaking.js";
import type { ShardTenant } from "./shard-tenant.js";
import type { Whereabouts } from "./whereabouts.js";

export interface ServedClusterParts extends Pick<ServedJob, "probe" | "witness"> {
  readonly undertaking: Undertaking;
  readonly whereabouts: Whereabouts;
  readonly tenant: ShardTenant;
  readonly directory: Directory;
  readonly control: ShardControl;
}

/** What a worker's gRPC services know of the job. */
export function servedCluster({ undertaking, whereabouts, tenant, ...parts }: ServedClusterParts): ServedJob {
  const groupOf = (shard: string): ShardGroup => {
    const running = tenant.running.get(shard);
    if (!running) throw new Error(`shard ${shard} has left this worker`);
    return running.group;
  };
  const refuseBackup = (): never => {
    throw new MillraceError(
      "FIX_USAGE",
      "a cluster is backed up from its database; give --cluster in place of --address",
    );
  };
  return {
    ...parts,
    topology: undertaking.topology,
    get layout() {
      return whereabouts.layout;
    },
    generation: whereabouts.view.job.definition.generation,
    localShards: { stores: new Map(), hold: refuseBackup, manifestText: refuseBackup },
    status: () => tenant.status(),
    readKeys: async (shard, stage, keys) => groupOf(shard).readKeys(shard, stage, keys),
    listKeys: async (shard, stage, after, limit) => groupOf(shard).listKeys(shard, stage, after, limit),
  };
}
