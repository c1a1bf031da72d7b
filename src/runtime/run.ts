import { shardsOf } from "../engine/layout.js";
import { MillraceError } from "../model/errors.js";
import type { Topology } from "../model/topology.js";
import type { JobProbe } from "../vitals/vitals.js";
import { conduct, printWarning } from "./conduct.js";
import { clientEndpoint } from "./host/listening.js";
import { ShardHost } from "./host/shard-host.js";
import { crewOfOne, firstShare } from "./moves/crew.js";
import type { JobReport } from "./report.js";
import type { RunOptions } from "./run-options.js";
import { probeOf } from "./vitals/job-probe.js";

/** Runs a job in this process, until its input ends or `options.signal` stops it. */
export async function runTopology(topology: Topology, options: RunOptions): Promise<JobReport> {
  const { cacheBytes, onWarning = printWarning } = options;
  if (cacheBytes !== undefined && !(cacheBytes > 0))
    throw new MillraceError("FIX_USAGE", `cacheBytes must be a positive number, not ${cacheBytes}`);
  const clients = clientEndpoint(topology, options);
  return conduct({ topology, isolate: false }, options, async (folder, control) => {
    const host = await ShardHost.open({
      ...{ topology, control },
      isolate: false,
      jobId: folder.manifest.jobId,
      folder: folder.path,
      share: firstShare(folder.manifest),
      probeFor: (opening) => probeOfOne(topology, opening),
      cacheBytes,
      security: options.security ?? {},
      serving: clients && { clients },
      // A first run that fails before it commits anything leaves no settings for the corrected run to clash with.
      beforeFirstCommit: () => folder.begin(),
      warn: onWarning,
    });
    const { group: shards, probe, addresses } = host;
    return { shards, probe, address: addresses.clients, crew: crewOfOne(host), close: () => host.close() };
  });
}

function probeOfOne(topology: Topology, host: ShardHost): JobProbe {
  return probeOf({
    topology,
    layout: () => host.layout,
    posts: () => [
      { name: "worker 0", shards: shardsOf(host.layout), address: host.addresses.clients, witness: host.witness },
    ],
  });
}
