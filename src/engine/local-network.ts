import type { Acceptor, Ack, Delivery, Hello, Link, Network, Peer } from "./network.js";

/** One direction of a link. Calls for one direction must run in the order that they were made. */
export type Carrier = (arrive: () => void) => void;

/** One end of a link within the process. */
class End<In, Out> implements Link<Out> {
  other!: End<Out, In>;
  /** Undefined once this end is closed. */
  peer: Peer<In> | undefined;
  readonly #carry: Carrier;

  constructor(carry: Carrier) {
    this.#carry = carry;
  }

  send(message: Out): void {
    this.#carry(() => this.other.peer?.receive(message));
  }

  close(refusal?: string): void {
    this.peer = undefined;
    this.#carry(() => {
      const { peer } = this.other;
      this.other.peer = undefined;
      peer?.closed(refusal);
    });
  }
}

/** Links between the shards of one process. The channels run the same protocol over it as over a socket. */
export class LocalNetwork implements Network {
  readonly #acceptors = new Map<string, Acceptor>();
  /** Links to shards that do not listen yet. They wait, since nothing here can be down for long. */
  readonly #early = new Map<string, (() => void)[]>();
  readonly #carry: Carrier;

  constructor(carry: Carrier = queueMicrotask) {
    this.#carry = carry;
  }

  connect(shard: string, hello: Hello, peer: Peer<Ack>): Link<Delivery> {
    const sender = new End<Ack, Delivery>(this.#carry);
    const receiver = new End<Delivery, Ack>(this.#carry);
    sender.other = receiver;
    receiver.other = sender;
    sender.peer = peer;
    const arrive = (): void => {
      const accept = this.#acceptors.get(shard);
      if (!accept) this.#early.set(shard, [...(this.#early.get(shard) ?? []), arrive]);
      else if (sender.peer) receiver.peer = accept(hello, receiver);
    };
    this.#carry(arrive);
    return sender;
  }

  listen(shard: string, accept: Acceptor): () => void {
    this.#acceptors.set(shard, accept);
    for (const arrive of this.#early.get(shard) ?? []) this.#carry(arrive);
    this.#early.delete(shard);
    return () => this.#acceptors.delete(shard);
  }
}
