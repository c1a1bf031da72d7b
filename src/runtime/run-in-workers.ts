import { randomBytes } from "node:crypto";
import type { Placement } from "../cluster/placement.js";
import { Supervisor } from "../cluster/supervisor.js";
import type { Launcher } from "../cluster/worker-process.js";
import type { Topology } from "../model/topology.js";
import { conduct, printWarning } from "./conduct.js";
import { describeGraph } from "./describe-graph.js";
import { ANY_LOOPBACK_PORT, clientEndpoint, servedStages } from "./listening.js";
import type { JobReport } from "./report.js";
import type { RunOptions } from "./run-options.js";
import type { Assignment } from "./worker-shards.js";

export interface Workforce {
  readonly placement: Placement;
  /** Its program builds the same topology, and hosts shards with `workerShards`. */
  readonly launcher: Launcher;
  readonly hangMs: number;
}

/** Runs a job in worker processes. This one holds the state folder and supervises them. */
export function runInWorkers(topology: Topology, workforce: Workforce, options: RunOptions): Promise<JobReport> {
  const { launcher, hangMs } = workforce;
  const { layout, workers } = workforce.placement;
  const graph = describeGraph(topology, layout);
  let clients = clientEndpoint(topology, options);
  // Other users of the machine can reach loopback too, so the workers have a secret of their own.
  const security = { token: randomBytes(24).toString("base64url") };
  const peers = workers.length > 1 ? { listen: ANY_LOOPBACK_PORT, security, takesCalls: !!clients } : undefined;
  // Clients call the worker that their records are likely meant for, which saves a hop.
  const firstServed = layout.get(servedStages(topology)[0] ?? "")?.[0];
  const front = firstServed === undefined ? 0 : workers.findIndex((shards) => shards.includes(firstServed));

  return conduct({ topology, layout, shardNames: workers.flat() }, options, async (folder) => {
    const warn = options.onWarning ?? printWarning;
    const supervisor = new Supervisor({ workers, launcher, hangMs, warn, beforeRun: () => folder.begin() });
    const assignmentOf = (worker: number): Assignment => ({
      layout,
      graph,
      jobId: folder.jobId,
      shards: new Map(workers[worker]!.map((name) => [name, folder.shardPath(name)])),
      cacheBytes: options.cacheBytes,
      peers,
      clients: worker === front ? clients : undefined,
    });
    try {
      const address = (await supervisor.host(assignmentOf))[front]!.addresses.clients;
      // From now on it is this very port, whichever process holds it.
      clients &&= { ...clients, listen: address! };
      return { shards: supervisor, address, close: () => supervisor.close() };
    } catch (error) {
      await supervisor.close();
      throw error;
    }
  });
}
