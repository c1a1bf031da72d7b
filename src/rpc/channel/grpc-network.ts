import { LocalNetwork } from "../../engine/local-network.js";
import type { Acceptor, Ack, Delivery, Hello, Link, Network, Peer } from "../../engine/network.js";
import type { Connections } from "../connections.js";
import type { RpcService } from "../method.js";
import type { Directory } from "../served-job.js";
import { IncomingLink, type LinkCall } from "./incoming-link.js";
import { OutgoingLink } from "./outgoing-link.js";
import { LINK } from "./protocol.js";

/** Links shards wherever they are: within this process directly, and to others by the `Channel` service. */
export class GrpcNetwork implements Network {
  /** Other processes reach this one's shards once a server has it. */
  readonly service: RpcService;
  readonly #directory: Directory;
  readonly #connections: Connections;
  readonly #local = new LocalNetwork();
  readonly #incoming = new Set<IncomingLink>();
  readonly #outgoing = new Set<OutgoingLink>();

  constructor(directory: Directory, connections: Connections) {
    this.#directory = directory;
    this.#connections = connections;
    this.service = {
      definition: { link: LINK },
      implementation: { link: (call: LinkCall) => this.#serve(call) },
      close: (): void => {
        for (const link of this.#incoming) link.break();
      },
    };
  }

  connect(shard: string, hello: Hello, peer: Peer<Ack>): Link<Delivery> {
    if (this.#directory.isLocal(shard)) return this.#local.connect(shard, hello, peer);
    const route = { shard, directory: this.#directory, connections: this.#connections };
    const link: OutgoingLink = new OutgoingLink(route, hello, peer, () => this.#outgoing.delete(link));
    this.#outgoing.add(link);
    return link;
  }

  listen(shard: string, accept: Acceptor): () => void {
    return this.#local.listen(shard, accept);
  }

  /** Ends the links with other processes. Senders here are not told, since they would only connect again. */
  close(): void {
    for (const link of this.#outgoing) link.close();
    this.service.close?.();
  }

  #serve(call: LinkCall): void {
    const link: IncomingLink = new IncomingLink(call, this.#local, this.#directory, () => this.#incoming.delete(link));
    this.#incoming.add(link);
  }
}
