import { planLayout, shardsOf } from "../engine/layout.js";
import { MillraceError } from "../model/errors.js";
import type { Topology } from "../model/topology.js";
import { conduct, printWarning } from "./conduct.js";
import { clientEndpoint } from "./listening.js";
import type { JobReport } from "./report.js";
import type { RunOptions } from "./run-options.js";
import { ShardHost } from "./shard-host.js";

/** Runs a job in this process, until its input ends or `options.signal` stops it. */
export async function runTopology(topology: Topology, options: RunOptions): Promise<JobReport> {
  const { cacheBytes, onWarning = printWarning } = options;
  if (cacheBytes !== undefined && !(cacheBytes > 0))
    throw new MillraceError("FIX_USAGE", `cacheBytes must be a positive number, not ${cacheBytes}`);
  const layout = planLayout(topology, { shards: 1, isolate: false });
  const names = shardsOf(layout);
  const clients = clientEndpoint(topology, options);
  return conduct({ topology, layout, shardNames: names }, options, async (folder) => {
    const host = await ShardHost.open({
      topology,
      layout,
      jobId: folder.jobId,
      shards: new Map(names.map((name) => [name, folder.shardPath(name)])),
      cacheBytes,
      serving: clients && { clients },
      // A first run that fails before it commits anything leaves no settings for the corrected run to clash with.
      beforeFirstCommit: () => folder.begin(),
      warn: onWarning,
    });
    return { shards: host.group, address: host.addresses.clients, close: () => host.close() };
  });
}
