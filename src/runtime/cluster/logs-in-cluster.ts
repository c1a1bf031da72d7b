import { randomUUID } from "node:crypto";
import { connect, type Socket } from "node:net";
import { hostname } from "node:os";
import { pipeline } from "node:stream";
import { Member } from "../../cluster/members/member.js";
import { liveWorker, type View } from "../../cluster/members/registry.js";
import type { Tenancy, Tenant } from "../../cluster/members/tenant.js";
import { ClusterDatabase } from "../../cluster/postgres/database.js";
import { MillraceError } from "../../model/errors.js";
import { parseAddress } from "../../rpc/address.js";
import { type Listener, openListener } from "../../rpc/listener.js";
import { ANY_LOOPBACK_PORT, postAddress } from "../host/listening.js";
import { serveStore } from "../log/log-server.js";
import type { RunOptions } from "../run-options.js";
import { systemClock as clock } from "../system-clock.js";
import { advertisedAddress } from "./advertised-address.js";
import type { ClusterJob } from "./cluster-job.js";
import type { ClusterOptions } from "./cluster-options.js";
import { LOGS_CODE } from "./definition.js";
import { findOrCreateJob } from "./enrol.js";
import { openWorkerFolder, type WorkerFolder } from "./worker-folder.js";

type LogOptions = RunOptions & Required<Pick<RunOptions, "signal" | "onWarning">>;

/**
 * Runs one of the servers that share a set of logs. To the cluster those are a job with one shard. Whichever server
 * owns it serves the logs, and the others pass their clients' connections on to that one.
 */
export async function serveLogsInCluster(name: string, cluster: ClusterOptions, options: LogOptions): Promise<void> {
  const { state, signal, onWarning: warn } = options;
  const database = await ClusterDatabase.open(cluster.url, cluster.leaseMs);
  let job: ClusterJob | undefined;
  let folder: WorkerFolder | undefined;
  try {
    const shards = [{ id: randomUUID(), name: "logs.0", node: "logs", pinnedTo: undefined }];
    const fresh = { id: randomUUID(), name, code: LOGS_CODE, definition: { snapshots: cluster.snapshots }, shards };
    const found = await findOrCreateJob(database, fresh, cluster, { signal, warn });
    job = found.job;
    if (found.view.job.code !== LOGS_CODE) {
      throw new MillraceError("USE_OTHER_STATE", `the cluster's job "${name}" is a pipeline; name another with --job`);
    }
    folder = await openWorkerFolder(state, job.id, warn);
    await serve(job, folder, found.view, cluster, options);
  } catch (error) {
    if (!signal.aborted || error !== signal.reason) throw error;
  } finally {
    database.close();
    await job?.close();
    await folder?.close();
  }
}

async function serve(
  job: ClusterJob,
  folder: WorkerFolder,
  view: View,
  { advertise, name, leaseMs, snapshotEveryBytes }: ClusterOptions,
  { listen = ANY_LOOPBACK_PORT, security = {}, state, signal, onListening, onWarning: warn }: LogOptions,
): Promise<void> {
  const id = randomUUID();
  const relay = new Relay();
  const listener: Listener = await openListener(listen, security, relay.accept);
  const tenant: Tenant<unknown> = {
    async start(_, store): Promise<Tenancy> {
      const { address, failure, close } = await serveStore(store, { listen: ANY_LOOPBACK_PORT, security });
      relay.route({ own: address });
      return {
        failure: failure.then((error) => Promise.reject(error)),
        resting: () => undefined,
        stop: close,
        close: () => close().finally(() => relay.route({ own: undefined })),
      };
    },
  };
  try {
    const address = advertisedAddress(listener.address, advertise, view);
    const member = new Member<unknown>({
      ...{ ...job.stores, clock, tenant, leaseMs, snapshotEveryBytes, warn },
      identity: { id, name: name ?? address, host: hostname(), disk: folder.id, address, code: LOGS_CODE },
      registry: job.registry,
      disk: folder,
      copies: folder.copies,
      onView(next): void {
        const owner = next && liveWorker(next, next.shards[0]?.owner);
        if (next) relay.route({ owner: owner?.id === id ? undefined : owner?.address });
      },
    });
    await postAddress(state, address);
    onListening?.(address);
    signal.throwIfAborted();
    signal.addEventListener("abort", () => member.leave());
    await member.run();
  } finally {
    await listener.close(0);
    await postAddress(state, undefined);
  }
}

/** Passes connections on as bytes, so TLS and tokens are checked where the logs are served. */
class Relay {
  readonly #sockets = new Set<Socket>();
  #routes: { readonly own?: string | undefined; readonly owner?: string | undefined } = {};

  /** Connections that went elsewhere are cut, since a server that hangs would never close them. */
  route(change: { readonly own: string | undefined } | { readonly owner: string | undefined }): void {
    const before = this.#target;
    this.#routes = { ...this.#routes, ...change };
    if (this.#target !== before) for (const socket of this.#sockets) socket.destroy();
  }

  readonly accept = (client: Socket): void => {
    const target = this.#target;
    if (target === undefined) return void client.destroy();
    this.#sockets.add(client);
    pipeline(client, connect({ ...parseAddress(target), noDelay: true }), client, () => this.#sockets.delete(client));
  };

  get #target(): string | undefined {
    return this.#routes.own ?? this.#routes.owner;
  }
}
