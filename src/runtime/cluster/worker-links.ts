import type { Acceptor, Ack, Delivery, Hello, Link, Network, Peer } from "../../engine/network.js";

interface OpenLink {
  readonly shard: string;
  break(): void;
}

/**
 * The links that one worker's shards have opened. Within a process, a link to a shard that is not listening waits for
 * it. But a cluster's shard may listen next on another host, so those links must be broken when it leaves.
 */
export class WorkerLinks implements Network {
  readonly #network: Network;
  readonly #open = new Set<OpenLink>();

  constructor(network: Network) {
    this.#network = network;
  }

  listen(shard: string, accept: Acceptor): () => void {
    return this.#network.listen(shard, accept);
  }

  connect(shard: string, hello: Hello, peer: Peer<Ack>): Link<Delivery> {
    const closed = (refusal?: string): void => {
      if (this.#open.delete(entry)) peer.closed(refusal);
    };
    const entry: OpenLink = {
      shard,
      break(): void {
        link.close();
        closed();
      },
    };
    this.#open.add(entry);
    const link = this.#network.connect(shard, hello, { receive: (ack) => peer.receive(ack), closed });
    return {
      send: (delivery) => link.send(delivery),
      close: (): void => {
        this.#open.delete(entry);
        link.close();
      },
    };
  }

  /** Their senders connect again, to wherever the shard then is. */
  breakTo(shard: string): void {
    for (const link of [...this.#open]) if (link.shard === shard) link.break();
  }
}
