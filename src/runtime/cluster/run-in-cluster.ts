import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { Member } from "../../cluster/members/member.js";
import type { View } from "../../cluster/members/registry.js";
import { ClusterDatabase } from "../../cluster/postgres/database.js";
import { DEFAULT_LIMITS } from "../../engine/host.js";
import type { ShardStatus } from "../../engine/shard-status.js";
import { MillraceError } from "../../model/errors.js";
import { type ShardControl, shardMap } from "../../rpc/shards/control.js";
import { buildReport, endStatus } from "../build-report.js";
import { printWarning } from "../conduct.js";
import { JobServer } from "../job-server.js";
import { ANY_LOOPBACK_PORT, postAddress } from "../listening.js";
import { PipeWatch } from "../pipe-watch.js";
import type { JobReport } from "../report.js";
import type { RunOptions } from "../run-options.js";
import { systemClock as clock } from "../system-clock.js";
import type { Undertaking } from "../undertaking.js";
import { advertisedAddress } from "./advertised-address.js";
import type { ClusterOptions } from "./cluster-options.js";
import { codeOf, type JobDefinition } from "./definition.js";
import { enrol } from "./enrol.js";
import { patientNetwork } from "./patient-network.js";
import { servedCluster, Whereabouts } from "./served-cluster.js";
import { ShardTenant } from "./shard-tenant.js";
import { openWorkerFolder, type WorkerFolder } from "./worker-folder.js";

/** Runs one worker of a cluster, until the job's input ends, or `options.signal` has it hand its shards over. */
export async function runInCluster(
  undertaking: Undertaking,
  cluster: ClusterOptions,
  options: RunOptions,
): Promise<JobReport> {
  const { state, signal = new AbortController().signal, onWarning: warn = printWarning } = options;
  const { topology, isolate } = undertaking;
  const database = await ClusterDatabase.open(cluster.url, cluster.leaseMs);
  let folder: WorkerFolder | undefined;
  try {
    const view = await enrol(database, undertaking, cluster, { signal, warn });
    if (view.job.code !== codeOf(topology, isolate)) {
      const problem = `the cluster's job "${topology.name}" has other stages or settings than this pipeline`;
      throw new MillraceError("USE_OTHER_STATE", `${problem}; run the same pipeline, or give this one another name`);
    }
    folder = await openWorkerFolder(state, view.job.id, warn);
    const outcome = await work(
      { undertaking, cluster, database, folder, view },
      { ...options, signal, onWarning: warn },
    );
    return buildReport(topology, outcome ?? [], outcome ? endStatus(topology) : "stopped");
  } catch (error) {
    if (!signal.aborted || error !== signal.reason) throw error;
    return buildReport(topology, [], "stopped");
  } finally {
    database.close();
    await folder?.close();
  }
}

interface Workplace {
  readonly undertaking: Undertaking;
  readonly cluster: ClusterOptions;
  readonly database: ClusterDatabase;
  readonly folder: WorkerFolder;
  /** From before the worker joined. */
  readonly view: View<JobDefinition>;
}

type WorkOptions = RunOptions & Required<Pick<RunOptions, "signal" | "onWarning">>;

async function work(workplace: Workplace, options: WorkOptions): Promise<ShardStatus[] | undefined> {
  const { undertaking, cluster, database, folder, view } = workplace;
  const { listen = ANY_LOOPBACK_PORT, security = {}, signal, onWarning: warn } = options;
  const { leaseMs, snapshotEveryBytes } = cluster;
  const whereabouts = new Whereabouts(undertaking, view);
  const peers = { listen, security, takesCalls: true, addressOf: (shard: string) => whereabouts.addressOf(shard) };
  const server = new JobServer({ peers }, (shard): boolean => tenant.running.has(shard));
  const watch = new PipeWatch(undertaking.topology);
  const tenant = new ShardTenant({
    ...{ clock, warn },
    topology: watch.topology,
    isolate: undertaking.isolate,
    limits: { ...DEFAULT_LIMITS, cacheBytes: options.cacheBytes ?? DEFAULT_LIMITS.cacheBytes },
    network: patientNetwork(server.network!, { clock, warn, patienceMs: 2 * leaseMs }),
    checkSources: () => refusePipe(watch.pipe),
  });
  const control: ShardControl = {
    list: async () => shardMap(whereabouts.layout.sharding),
    move: () => Promise.reject(new MillraceError("FIX_USAGE", "a cluster keeps the shards that it began with")),
  };
  try {
    const { directory } = server;
    const listening = (await server.listen(servedCluster({ undertaking, whereabouts, tenant, directory, control })))
      .peers!;
    const address = advertisedAddress(listening, cluster.advertise, view);
    const { name = address } = cluster;
    const member = new Member({
      ...{ clock, tenant, leaseMs, snapshotEveryBytes, warn },
      identity: { id: randomUUID(), name, host: hostname(), disk: folder.id, address, code: view.job.code },
      registry: database.registryOf<JobDefinition>(view.job.id),
      log: database.log,
      blobs: database.blobs,
      disk: folder,
      copies: folder.copies,
      onView: (next) => next && whereabouts.update(next),
    });
    await postAddress(options.state, address);
    options.onListening?.(address);
    signal.throwIfAborted();
    signal.addEventListener("abort", () => member.leave());
    return (await member.run()) as ShardStatus[] | undefined;
  } finally {
    await server.close();
    await postAddress(options.state, undefined);
  }
}

function refusePipe(pipe: string | undefined): void {
  if (pipe === undefined) return;
  const problem = `the job reads ${pipe}, which the next worker to run its shard could not read again`;
  throw new MillraceError("FIX_USAGE", `${problem}; read from a file, a log or gRPC, or run without --cluster`);
}
