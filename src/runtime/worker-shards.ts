import { statSync } from "node:fs";
import type { OpenShards } from "../cluster/worker.js";
import { Layout, shardsOf } from "../engine/layout.js";
import { MillraceError } from "../model/errors.js";
import type { Source } from "../model/source.js";
import type { Topology } from "../model/topology.js";
import { describeGraph, graphDifferences } from "./describe-graph.js";
import type { Endpoint } from "./job-server.js";
import { type HostPlan, ShardHost } from "./shard-host.js";

/** What a supervisor tells one worker to host. */
export interface Assignment extends Pick<HostPlan, "layout" | "jobId" | "shards" | "cacheBytes"> {
  /** The job as the supervisor built it. */
  readonly graph: string;
  readonly peers: (Endpoint & { readonly takesCalls: boolean }) | undefined;
  readonly clients: Endpoint | undefined;
}

/** How a worker that has built `topology` hosts its part of it. */
export function workerShards(topology: Topology): OpenShards {
  return async (assignment, { addressOf, warn }) => {
    const { graph, peers, clients, ...sent } = assignment as Assignment;
    const plan = { ...sent, layout: new Layout(sent.layout) };
    requireSameGraph(graph, describeGraph(topology, plan.layout));
    let pipe: string | undefined;
    const notePipe = (name: string): void => {
      pipe = name;
    };
    const stages = topology.stages.map((stage) =>
      stage.kind === "source" && stage.source.settings.connector === undefined
        ? { ...stage, source: watchedForPipes(stage.source, notePipe) }
        : stage,
    );
    const serving = (peers ?? clients) && { peers: peers && { ...peers, addressOf }, clients };
    const ignoresDoorbell = !plan.shards.has(shardsOf(plan.layout)[0]!);
    const host = await ShardHost.open({ ...plan, topology: { ...topology, stages }, serving, ignoresDoorbell, warn });
    return { shards: host.group, addresses: host.addresses, pipe: () => pipe, close: () => host.close() };
  };
}

function requireSameGraph(supervisors: string, own: string): void {
  if (own === supervisors) return;
  const differences = graphDifferences([supervisors, own], ["in the running job", "now"]);
  const wayOut = "Its file must not change stages or settings while it runs, nor build another pipeline each time";
  throw new MillraceError("FIX_USAGE", `a worker built a different pipeline: ${differences}. ${wayOut}`);
}

/** The partitions of a file source are named by their paths. */
function watchedForPipes(source: Source<unknown>, onPipe: (name: string) => void): Source<unknown> {
  const isPipe = (path: string): boolean =>
    path === "-" || statSync(path, { throwIfNoEntry: false })?.isFile() === false;
  const { settings, finite, timing } = source;
  return {
    ...{ settings, finite, timing },
    async open(context) {
      const reader = await source.open(context);
      const path = reader.partitions().find(isPipe);
      if (path !== undefined) onPipe(path === "-" ? "stdin" : path);
      return reader;
    },
  };
}
