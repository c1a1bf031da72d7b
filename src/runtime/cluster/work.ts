import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { LoadMeter } from "../../cluster/autoscale/load-meter.js";
import { LOOKS } from "../../cluster/limits.js";
import { Member } from "../../cluster/members/member.js";
import { forgetHandover, handoverOf } from "../../cluster/postgres/shards.js";
import { DEFAULT_LIMITS } from "../../engine/host.js";
import type { Network } from "../../engine/network.js";
import type { ShardStatus } from "../../engine/shard-status.js";
import { MillraceError } from "../../model/errors.js";
import { adopt } from "../../reshard/adopt.js";
import { JobServer } from "../host/job-server.js";
import { ANY_LOOPBACK_PORT, postAddress } from "../host/listening.js";
import { PipeWatch } from "../host/pipe-watch.js";
import { secured } from "../host/secured.js";
import { trackerFor } from "../host/tracker-for.js";
import { Resharder } from "../moves/resharder.js";
import type { RunOptions } from "../run-options.js";
import { systemClock as clock } from "../system-clock.js";
import type { Undertaking } from "../undertaking.js";
import { clusterProbe } from "../vitals/cluster-probe.js";
import { ownWitness } from "../vitals/own-witness.js";
import { watch } from "../vitals/watch.js";
import { advertisedAddress } from "./advertised-address.js";
import type { WorkerOptions } from "./cluster-options.js";
import type { JobDefinition } from "./definition.js";
import type { Enrolment } from "./enrol.js";
import { controlThroughLeader, openMoves, sweepWhenLeading } from "./leader-chores.js";
import { patientNetwork } from "./patient-network.js";
import { servedCluster } from "./served-cluster.js";
import { ShardTenant } from "./shard-tenant.js";
import { upgradeWhenDue } from "./upgrade-job.js";
import { Whereabouts } from "./whereabouts.js";
import type { WorkerFolder } from "./worker-folder.js";
import type { Workplace } from "./workplace.js";

export interface Engagement {
  readonly undertaking: Undertaking;
  readonly cluster: WorkerOptions;
  readonly enrolment: Enrolment;
  readonly folder: WorkerFolder;
}

type WorkOptions = RunOptions & Required<Pick<RunOptions, "signal" | "onWarning">>;

/** A worker's life once it has found its job. Resolves with each shard's last status if the job's input has ended. */
export async function work(engagement: Engagement, options: WorkOptions): Promise<ShardStatus[] | undefined> {
  const { undertaking, cluster, enrolment, folder } = engagement;
  const { job, view, code } = enrolment;
  const { listen = ANY_LOOPBACK_PORT, security = {}, signal, onWarning: warn } = options;
  const whereabouts = new Whereabouts(undertaking, view);
  const workplace = { undertaking, job, whereabouts, warn, worker: randomUUID(), scratch: folder.scratch };
  const addressOf = (shard: string): string | undefined => whereabouts.addressOf(shard);
  const isLocal = (shard: string): boolean => tenant.running.has(shard);
  const server = new JobServer({ peers: { listen, security, addressOf, takesCalls: true } }, isLocal);
  const ending = new AbortController();
  const tenant = await tenantOf(workplace, cluster, server.network!, { ...options, signal: ending.signal });
  const resharder = new Resharder(undertaking.bounds, warn);
  const chores: Promise<unknown>[] = [];
  let member: Member<JobDefinition> | undefined;
  const witness = ownWitness(() => Array.from(tenant.running.values(), ({ group }) => group));
  const probe = clusterProbe({
    ...{ topology: undertaking.topology, worker: workplace.worker, whereabouts, witness },
    witnessAt: (address) => server.witnessAt(address),
    standing: () => ({ hasJoined: member?.view !== undefined, outage: member?.outage }),
  });
  const stopWatching = watch(probe, warn, () => member?.view?.job.leader === workplace.worker);
  try {
    options.onProbe?.(probe);
    const control = controlThroughLeader(workplace, resharder, security);
    const served = servedCluster({
      undertaking,
      whereabouts,
      tenant,
      control,
      probe,
      witness,
      directory: server.directory,
    });
    const address = advertisedAddress((await server.listen(served)).peers!, cluster.advertise, view);
    const { name = address, leaseMs, snapshotEveryBytes, patienceMs } = cluster;
    member = new Member({
      ...{ ...job.stores, clock, tenant, leaseMs, snapshotEveryBytes, warn },
      identity: { id: workplace.worker, name, host: hostname(), disk: folder.id, address, code },
      registry: job.registry,
      disk: folder,
      copies: folder.copies,
      onView: (next) => next && whereabouts.update(next),
    });
    await postAddress(options.state, address);
    options.onListening?.(address);
    signal.throwIfAborted();
    signal.addEventListener("abort", () => void resharder.close().then(() => member!.leave()));
    openMoves(workplace, resharder, code, patienceMs);
    for (const chore of [upgradeWhenDue, sweepWhenLeading])
      chores.push(chore(workplace, ending.signal).catch(member.fail));
    return (await member.run()) as ShardStatus[] | undefined;
  } finally {
    stopWatching();
    ending.abort();
    await Promise.all([resharder.close(), ...chores]);
    await server.close();
    await postAddress(options.state, undefined);
  }
}

async function tenantOf(
  { undertaking, job, warn }: Workplace,
  { leaseMs, patienceMs }: WorkerOptions,
  network: Network,
  { cacheBytes = DEFAULT_LIMITS.cacheBytes, security = {}, signal }: WorkOptions,
): Promise<ShardTenant> {
  const { topology, isolate, bounds } = undertaking;
  const { persist } = job.original(signal);
  const pipes = new PipeWatch(secured(topology, security));
  return new ShardTenant({
    ...{ isolate, clock, warn },
    topology: pipes.topology,
    limits: { ...DEFAULT_LIMITS, cacheBytes },
    network: patientNetwork(network, { clock, warn, patienceMs: 2 * leaseMs }),
    Tracker: await trackerFor(topology),
    meter: bounds && new LoadMeter(topology, patienceMs / LOOKS),
    checkSources: () => refusePipe(pipes.pipe),
    async adopt({ id, name }, store): Promise<void> {
      const handover = await persist(() => handoverOf(job.pool, id));
      if (!handover) return;
      await adopt(store, name, handover);
      await persist(() => forgetHandover(job.pool, id, handover));
    },
  });
}

function refusePipe(pipe: string | undefined): void {
  if (pipe === undefined) return;
  const problem = `the job reads ${pipe}, which the next worker to run its shard could not read again`;
  throw new MillraceError("FIX_USAGE", `${problem}; read from a file, a log or gRPC, or run without --cluster`);
}
