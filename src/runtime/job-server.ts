import type { Addresses } from "../cluster/messages.js";
import type { Network } from "../engine/network.js";
import { GrpcNetwork } from "../rpc/channel/grpc-network.js";
import { Connections } from "../rpc/connections.js";
import type { RpcService } from "../rpc/method.js";
import type { Security } from "../rpc/security.js";
import type { Directory, ServedJob } from "../rpc/served-job.js";
import { startServer } from "../rpc/server.js";

export interface Endpoint {
  readonly listen: string;
  readonly security: Security;
}

/** Where one process of a job listens. */
export interface Serving {
  /** For the job's other processes, which it calls with the same security. */
  readonly peers?: Endpoint & {
    addressOf(shard: string): string | undefined;
    /** False when the job has no clients, so that only channels are served. */
    readonly takesCalls: boolean;
  };
  /** For clients alone: no channel can be opened here. */
  readonly clients?: Endpoint;
}

/** All the gRPC of one process. */
export class JobServer {
  readonly directory: Directory;
  readonly #serving: Serving;
  readonly #connections: Connections;
  readonly #network: GrpcNetwork | undefined;
  readonly #servers: { close(): Promise<void> }[] = [];

  constructor(serving: Serving, localShards: ReadonlySet<string>) {
    const { peers, clients } = serving;
    this.#serving = serving;
    this.directory = { isLocal: (shard) => localShards.has(shard), addressOf: (shard) => peers?.addressOf(shard) };
    this.#connections = new Connections((peers ?? clients)?.security ?? {});
    this.#network = peers && new GrpcNetwork(this.directory, this.#connections);
  }

  /** Undefined when the job has no other process. */
  get network(): Network | undefined {
    return this.#network;
  }

  async listen(job: ServedJob): Promise<Addresses> {
    const { peers, clients } = this.#serving;
    const calls = (): Promise<RpcService[]> => clientServices(job, this.#connections);
    return {
      // First, so that the port which a restarted worker must have again is not given to its other server.
      clients: clients && (await this.#start(clients, await calls())),
      peers: peers && (await this.#start(peers, [this.#network!.service, ...(peers.takesCalls ? await calls() : [])])),
    };
  }

  async close(): Promise<void> {
    this.#network?.close();
    await Promise.all(this.#servers.map((server) => server.close()));
    this.#connections.close();
  }

  async #start({ listen, security }: Endpoint, services: RpcService[]): Promise<string> {
    const server = await startServer({ listen, security, services });
    this.#servers.push(server);
    return server.address;
  }
}

/** Loaded on use, since the workers of a job that only reads files serve nothing but channels. */
async function clientServices(job: ServedJob, connections: Connections): Promise<RpcService[]> {
  const services = await Promise.all([
    import("../rpc/ingest/service.js").then(({ ingestService }) => ingestService),
    import("../rpc/subscribe/service.js").then(({ subscribeService }) => subscribeService),
    import("../rpc/query/service.js").then(({ queryService }) => queryService),
    import("../rpc/status/service.js").then(({ statusService }) => statusService),
  ]);
  return services.map((service) => service(job, connections));
}
