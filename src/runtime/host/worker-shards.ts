import type { OpenShards } from "../../cluster/worker.js";
import { MillraceError } from "../../model/errors.js";
import type { Topology } from "../../model/topology.js";
import { describeGraph, graphDifferences } from "../describe-graph.js";
import { layoutUnder } from "../undertaking.js";
import type { Endpoint } from "./listening.js";
import { type HostPlan, ShardHost } from "./shard-host.js";

/** What a supervisor tells one worker to host. */
export interface Assignment
  extends Pick<HostPlan, "isolate" | "jobId" | "folder" | "share" | "cacheBytes" | "security" | "ignoresDoorbell"> {
  /** The job as the supervisor built it. */
  readonly graph: string;
  readonly peers: Endpoint & { readonly takesCalls: boolean };
  readonly clients: Endpoint | undefined;
  /** How often to measure its load. Undefined unless the job autoscales. */
  readonly loadIntervalMs: number | undefined;
}

/** How a worker that has built `topology` hosts its part of it. */
export function workerShards(topology: Topology): OpenShards {
  return async (assignment, { addressOf, control, probe, warn }) => {
    const { graph, peers, clients, loadIntervalMs, ...plan } = assignment as Assignment;
    requireSameGraph(graph, describeGraph(topology, layoutUnder({ ...plan, topology }, plan.share.sharding)));
    const meter =
      loadIntervalMs === undefined
        ? undefined
        : new (await import("../../cluster/autoscale/load-meter.js")).LoadMeter(topology, loadIntervalMs);
    const host = await ShardHost.open({
      ...{ ...plan, topology, control, warn },
      probeFor: () => probe,
      serving: { peers: { ...peers, addressOf }, clients },
      samplerFor: meter && ((shard) => meter.samplerFor(shard)),
    });
    return {
      shards: host.group,
      witness: host.witness,
      addresses: host.addresses,
      pipe: () => host.pipe,
      loads: () => meter?.loads(host.group) ?? [],
      moves: () => host.moves(),
      reassign: (next) => host.reassign((next as Assignment).share),
      close: () => host.close(),
    };
  };
}

function requireSameGraph(supervisors: string, own: string): void {
  if (own === supervisors) return;
  const differences = graphDifferences([supervisors, own], ["in the running job", "now"]);
  const wayOut = "Its file must not change stages or settings while it runs, nor build another pipeline each time";
  throw new MillraceError("FIX_USAGE", `a worker built a different pipeline: ${differences}. ${wayOut}`);
}
