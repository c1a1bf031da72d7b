import type { NodeConfig } from "../cluster/node-config.js";
import { type Member, RollCall } from "../cluster/roll-call.js";
import type { Shards } from "../cluster/shards.js";
import { planLayout } from "../engine/layout.js";
import type { Network } from "../engine/network.js";
import type { ShardStatus } from "../engine/shard-status.js";
import { shardName } from "../engine/sharding.js";
import { deferred } from "../model/deferred.js";
import type { Topology } from "../model/topology.js";
import type { ShardControl } from "../rpc/shards/control.js";
import type { JobProbe } from "../vitals/vitals.js";
import type { Post } from "../vitals/witness.js";
import { conduct, type Deployment, printWarning } from "./conduct.js";
import { describeGraph, graphDifferences } from "./describe-graph.js";
import type { StateFolder } from "./folder/state-folder.js";
import type { ShardGroup } from "./host/shard-group.js";
import { ShardHost } from "./host/shard-host.js";
import { firstShare } from "./moves/crew.js";
import type { JobReport } from "./report.js";
import type { RunOptions } from "./run-options.js";
import { probeOf } from "./vitals/job-probe.js";

/**
 * Runs one node of a job whose other nodes are started elsewhere, each with a state folder of its own. It serves its
 * peers and its clients at one address, and reports on its own stages. Precondition: `config` has that name.
 */
export async function runNode(
  topology: Topology,
  config: NodeConfig,
  name: string,
  options: RunOptions,
): Promise<JobReport> {
  const { listen = config.nodes.get(name)!, security = {}, cacheBytes, onWarning: warn = printWarning } = options;
  const { isolate } = config;
  const layout = planLayout(topology, { shards: 1, isolate });
  const graph = describeGraph(topology, layout);
  const addresses = new Map(Array.from(config.nodes, ([node, address]) => [shardName(node, 0), address]));
  const self: Member = { shard: shardName(name, 0), shown: `node ${name}` };
  const peers = [...config.nodes]
    .filter(([node]) => node !== name)
    .map(([node, address]): Member => ({ shard: shardName(node, 0), shown: `node ${node} at ${address}` }));
  const objectionTo = (theirs: string): string => {
    const differences = graphDifferences([graph, theirs], [`on ${self.shown}`, "on its caller"]);
    return `their pipelines differ: ${differences}. Give every node the same pipeline and config`;
  };

  function probeFor(host: ShardHost): JobProbe {
    const postOf = ([node, address]: [string, string]): Post => ({
      ...{ name: node, shards: [shardName(node, 0)], address, isElsewhere: node !== name },
      witness: node === name ? host.witness : host.witnessAt(address),
    });
    return probeOf({ topology, layout: () => layout, posts: () => Array.from(config.nodes, postOf) });
  }

  async function deploy(folder: StateFolder, control: ShardControl): Promise<Deployment> {
    let rollCall!: RollCall;
    const finished = async (): Promise<ShardStatus> => finishedShard((await opening).group);
    const screen = (network: Network): Network => {
      rollCall = new RollCall({ network, graph, self, peers, objectionTo, finished, warn });
      return rollCall;
    };
    const opening = ShardHost.open({
      ...{ topology, isolate, control, probeFor, cacheBytes, security, screen, warn },
      jobId: folder.manifest.jobId,
      folder: folder.path,
      share: firstShare(folder.manifest),
      serving: { peers: { listen, security, takesCalls: true, addressOf: (shard) => addresses.get(shard) } },
      beforeFirstCommit: () => folder.begin(),
    });
    const host = await opening;
    const close = (): Promise<void> => {
      rollCall.close();
      return host.close();
    };
    return {
      shards: endingWithPeers(host.group, rollCall),
      probe: host.probe,
      address: host.addresses.peers,
      crew: undefined,
      close,
    };
  }

  const ownPart = (report: JobReport): JobReport => {
    const stages = Object.entries(report.stages).filter(([stage]) => layout.get(stage)!.includes(self.shard));
    return { ...report, stages: Object.fromEntries(stages) };
  };
  const onProgress = (report: JobReport): void => options.onProgress?.(ownPart(report));
  return ownPart(await conduct({ topology, isolate, node: name }, { ...options, onProgress }, deploy));
}

/** Never resolves for a node that was paused before its sources ended: to its peers, that is only away. */
async function finishedShard(group: ShardGroup): Promise<ShardStatus> {
  const [shard] = await group.atRest();
  return shard!.sourcesExhausted ? shard! : new Promise(() => {});
}

/** A node's input has ended only when the whole job is over, whatever its own sources say. */
function endingWithPeers(group: ShardGroup, rollCall: RollCall): Shards {
  const paused = deferred();
  return {
    openSources: () => group.openSources(),
    openSinks: (newJob) => group.openSinks(newJob),
    run: () => group.run(),
    status: () => group.status(),
    stop: () => group.stop(),
    pauseSources(): void {
      group.pauseSources();
      paused.resolve();
    },
    async atRest(): Promise<ShardStatus[]> {
      const drained = paused.promise.then(() => group.atRest());
      const isOver = await Promise.race([rollCall.over().then(() => true), drained.then(() => false)]);
      return group.status().map((shard) => ({ ...shard, sourcesExhausted: isOver }));
    },
  };
}
