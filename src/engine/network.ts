/**
 * The engine's whole view of the network. A link carries messages in order until it closes, which it may do at
 * any time, losing what is under way. Callbacks are never called from within a call to the network.
 */
export interface Network {
  /** Opens a link to the shard that receives a channel. If it cannot be reached, the link closes. */
  connect(shard: string, hello: Hello, peer: Peer<Ack>): Link<Delivery>;
  /** Accepts links to a shard, until the returned function is called. */
  listen(shard: string, accept: Acceptor): () => void;
}

export type Acceptor = (hello: Hello, link: Link<Ack>) => Peer<Delivery>;

export interface Link<Message> {
  send(message: Message): void;
  /** With a `refusal`, the other end is told why trying again will not help. The own `Peer` hears no more. */
  close(refusal?: string): void;
}

export interface Peer<Message> {
  receive(message: Message): void;
  closed(refusal?: string): void;
}

/** Who a shard is, as its peers check it. */
export interface Identity {
  /** Changes when the state folder is made anew. */
  readonly job: string;
  /** A digest of the stages, their settings and their placement. */
  readonly graph: string;
  /** Shards adopt a new sharding one by one, and talk again once both have. */
  readonly layoutVersion: number;
  readonly epoch: number;
}

export interface Hello extends Identity {
  readonly channel: string;
  /** The last restore that the channel has come through, if any. */
  readonly generation?: string | undefined;
  /** The sender has committed the bundles before `next`, and forgotten those before `first`. */
  readonly first: number;
  readonly next: number;
}

export interface Delivery {
  readonly sequence: number;
  readonly bundle: Uint8Array;
}

/** The answer to a `Hello`, and to each commit that took bundles. */
export interface Ack {
  /** Every bundle before this one is committed at the receiver. */
  readonly next: number;
  /** The sender may go on while less than this is sent and unacknowledged. */
  readonly creditBytes: number;
  readonly epoch: number;
}
