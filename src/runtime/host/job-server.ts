import { randomBytes } from "node:crypto";
import type { Addresses } from "../../cluster/messages.js";
import type { Network } from "../../engine/network.js";
import { backupService } from "../../rpc/backup/service.js";
import { GrpcNetwork } from "../../rpc/channel/grpc-network.js";
import { Connections } from "../../rpc/connections.js";
import { withinGeneration } from "../../rpc/generation.js";
import type { RpcService } from "../../rpc/method.js";
import type { Directory, ServedJob } from "../../rpc/served-job.js";
import { startServer } from "../../rpc/server.js";
import { shardsService } from "../../rpc/shards/service.js";
import { remoteWitness } from "../../rpc/status/remote-witness.js";
import { statusService } from "../../rpc/status/service.js";
import type { Witness } from "../../vitals/witness.js";
import type { Door } from "../folder/doorbell.js";
import type { Endpoint } from "./listening.js";
import { ANY_LOOPBACK_PORT } from "./listening.js";

/** Where one process of a job listens. */
export interface Serving {
  /** For the job's other processes, which it calls with the same security. */
  readonly peers?: Endpoint & {
    addressOf(shard: string): string | undefined;
    /** False when the job has no clients, so that only channels, backups and its status are served. */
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

  constructor(serving: Serving, isLocal: (shard: string) => boolean) {
    const { peers, clients } = serving;
    this.#serving = serving;
    this.directory = { isLocal, addressOf: (shard) => peers?.addressOf(shard) };
    this.#connections = new Connections((peers ?? clients)?.security ?? {});
    this.#network = peers && new GrpcNetwork(this.directory, this.#connections);
  }

  /** Undefined when the job has no other process. */
  get network(): Network | undefined {
    return this.#network;
  }

  async listen(job: ServedJob): Promise<Addresses> {
    const { peers, clients } = this.#serving;
    const services = async (takesCalls: boolean): Promise<RpcService[]> => [
      ...this.#ownServices(job),
      ...(takesCalls ? await clientServices(job, this.#connections) : []),
    ];
    return {
      // First, so that the port which a restarted worker must have again is not given to its other server.
      clients: clients && (await this.#start(clients, await services(true))),
      peers: peers && (await this.#start(peers, [this.#network!.service, ...(await services(peers.takesCalls))])),
    };
  }

  /** Serves only backups, moves and the status, on loopback and with a token of their own. */
  async openDoor(job: ServedJob): Promise<Door> {
    const token = randomBytes(24).toString("base64url");
    const endpoint = { listen: ANY_LOOPBACK_PORT, security: { token } };
    return {
      token,
      address: await this.#start(endpoint, [...this.#ownServices(job), shardsService(job.control)]),
    };
  }

  witnessAt(address: string): Witness {
    return remoteWitness(this.#connections, address);
  }

  async close(): Promise<void> {
    this.#network?.close();
    await Promise.all(this.#servers.map((server) => server.close()));
    this.#connections.close();
  }

  #ownServices(job: ServedJob): RpcService[] {
    return [backupService(job, this.#connections), statusService(job, this.#connections)];
  }

  async #start({ listen, security }: Endpoint, services: RpcService[]): Promise<string> {
    const server = await startServer({ listen, security, services });
    this.#servers.push(server);
    return server.address;
  }
}

/** Loaded on use, since the workers of a job that only reads files serve no clients. */
async function clientServices(job: ServedJob, connections: Connections): Promise<RpcService[]> {
  const [ingest, ...readers] = await Promise.all([
    import("../../rpc/ingest/service.js").then(({ ingestService }) => ingestService),
    import("../../rpc/subscribe/service.js").then(({ subscribeService }) => subscribeService),
    import("../../rpc/query/service.js").then(({ queryService }) => queryService),
  ]);
  const intake = withinGeneration(ingest(job, connections), job.generation);
  return [intake, shardsService(job.control), ...readers.map((service) => service(job, connections))];
}
