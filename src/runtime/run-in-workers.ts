import { randomBytes } from "node:crypto";
import type { ShardLoad } from "../cluster/autoscale/load.js";
import { LOOKS } from "../cluster/limits.js";
import { place } from "../cluster/placement.js";
import { Supervisor } from "../cluster/supervisor.js";
import type { Launcher } from "../cluster/worker-process.js";
import { conduct, type Deployment, printWarning } from "./conduct.js";
import { describeGraph } from "./describe-graph.js";
import type { Manifest } from "./folder/manifest.js";
import type { StateFolder } from "./folder/state-folder.js";
import { ANY_LOOPBACK_PORT, clientEndpoint, servedStages } from "./host/listening.js";
import type { Assignment } from "./host/worker-shards.js";
import type { Resharder } from "./moves/resharder.js";
import { WorkerCrew } from "./moves/worker-crew.js";
import type { JobReport } from "./report.js";
import type { RunOptions } from "./run-options.js";
import { layoutUnder, type Undertaking } from "./undertaking.js";
import { probeOf } from "./vitals/job-probe.js";

export interface Workforce {
  /** Its program builds the same topology, and hosts shards with `workerShards`. */
  readonly launcher: Launcher;
  readonly hangMs: number;
  /** How long a shard must be behind for autoscaling to split it. */
  readonly patienceMs: number;
}

/** Runs a job in worker processes. This one holds the state folder and supervises them. */
export function runInWorkers(undertaking: Undertaking, workforce: Workforce, options: RunOptions): Promise<JobReport> {
  const { topology, isolate, bounds } = undertaking;
  const { launcher, hangMs, patienceMs } = workforce;
  const { cacheBytes, onWarning: warn = printWarning } = options;
  const intervalMs = patienceMs / LOOKS;
  let clients = clientEndpoint(topology, options);
  // Other users of the machine can reach loopback too, so the workers have a secret of their own.
  const security = { token: randomBytes(24).toString("base64url") };
  const peers = { listen: ANY_LOOPBACK_PORT, security, takesCalls: !!clients };
  // Clients call the worker that their records are likely meant for, which saves a hop.
  const frontStage = servedStages(topology)[0] ?? topology.stages[0]!.name;

  async function deploy(folder: StateFolder, resharder: Resharder): Promise<Deployment> {
    const { jobId, sharding, workers } = folder.manifest;
    const nodesShare = workers !== undefined;
    const crew = new WorkerCrew(sharding, nodesShare);
    const assignmentOf = (shards: readonly string[]): Assignment => {
      const share = crew.shareOf(shards);
      const layout = layoutUnder(undertaking, share.sharding);
      const isFront = shards.includes(layout.get(frontStage)![0]!);
      return {
        ...{ isolate, jobId, share, cacheBytes, peers },
        folder: folder.path,
        security: options.security ?? {},
        graph: describeGraph(topology, layout),
        clients: isFront ? clients : undefined,
        ignoresDoorbell: !isFront,
        loadIntervalMs: bounds && intervalMs,
      };
    };
    const probe = probeOf({
      topology,
      layout: () => layoutUnder(undertaking, crew.shareOf([]).sharding),
      posts: () => supervisor.workers.map((worker) => worker.post),
    });
    const supervisor: Supervisor = new Supervisor({
      ...{ launcher, hangMs, warn, assignmentOf, probe },
      placement: place(sharding, nodesShare),
      control: { list: () => resharder.list(), move: (request) => resharder.move(request) },
      beforeRun: () => folder.begin(),
    });
    crew.supervisor = supervisor;
    try {
      const address = (await supervisor.host()).find(({ addresses }) => addresses.clients)?.addresses.clients;
      // From now on it is this very port, whichever process holds it.
      clients &&= { ...clients, listen: address! };
      const loads = (): ShardLoad[] =>
        supervisor.workers.flatMap(({ state, address }) => (address === undefined ? [] : (state?.loads ?? [])));
      const scaling = { intervalMs, resharder, loads, warn, manifest: (): Manifest => folder.manifest };
      if (bounds)
        (await import("./moves/autoscaler.js")).autoscale({ ...scaling, settings: { ...bounds, patienceMs } });
      return { shards: supervisor, probe, address, crew, close: () => supervisor.close() };
    } catch (error) {
      await supervisor.close();
      throw error;
    }
  }

  return conduct(undertaking, options, deploy);
}
