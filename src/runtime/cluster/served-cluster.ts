import { liveWorker, type View } from "../../cluster/members/registry.js";
import type { Layout } from "../../engine/layout.js";
import { MillraceError } from "../../model/errors.js";
import type { Directory, ServedJob } from "../../rpc/served-job.js";
import type { ShardControl } from "../../rpc/shards/control.js";
import type { ShardGroup } from "../shard-group.js";
import { layoutUnder, type Undertaking } from "../undertaking.js";
import type { JobDefinition } from "./definition.js";
import type { ShardTenant } from "./shard-tenant.js";

/** The job as a worker last saw it. */
export class Whereabouts {
  view: View<JobDefinition>;
  layout: Layout;
  readonly #undertaking: Undertaking;
  readonly #code: string;

  /** Precondition: the view's job has that code. */
  constructor(undertaking: Undertaking, view: View<JobDefinition>) {
    this.#undertaking = undertaking;
    this.#code = view.job.code;
    this.view = view;
    this.layout = layoutUnder(undertaking, view.job.definition.manifest.sharding);
  }

  update(view: View<JobDefinition>): void {
    const { revision, code, definition } = view.job;
    if (revision !== this.view.job.revision && code === this.#code) {
      this.layout = layoutUnder(this.#undertaking, definition.manifest.sharding);
    }
    this.view = view;
  }

  addressOf(shard: string): string | undefined {
    return liveWorker(this.view, this.view.shards.find(({ name }) => name === shard)?.owner)?.address;
  }
}

export interface ServedClusterParts {
  readonly undertaking: Undertaking;
  readonly whereabouts: Whereabouts;
  readonly tenant: ShardTenant;
  readonly directory: Directory;
  readonly control: ShardControl;
}

/** What a worker's gRPC services know of the job. */
export function servedCluster({ undertaking, whereabouts, tenant, directory, control }: ServedClusterParts): ServedJob {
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
    ...{ directory, control },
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
