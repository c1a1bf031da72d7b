import { setTimeout as sleep } from "node:timers/promises";
import { DEAF_PEER } from "../engine/channel-receiver.js";
import type { Acceptor, Ack, Delivery, Hello, Link, Network, Peer } from "../engine/network.js";
import type { ShardStatus } from "../engine/shard-status.js";
import { MillraceError } from "../model/errors.js";
import { type Mark, restTogether } from "./rest.js";

// Nodes that were started by hand have no supervisor to see that their job is over, so each asks the others. A
// question is a link that carries no bundle: its `Hello` names the question, and one `Ack` is the answer.

/** Answered, with the node's commit number and epoch, once it is at rest. */
const AT_REST = "are you at rest?";
/** Answered at once. */
const OVER_FROM = "the job is over, says ";

const RETRY_MS = 100;
/** How many failed calls in a row are worth a word to the user. */
const PATIENT_CALLS = 30;
/** How long a node stays to tell a peer that it has lost touch with since both were at rest. */
const FAREWELL_MS = 5000;

export interface Member {
  readonly shard: string;
  /** As messages show it. */
  readonly shown: string;
}

export interface RollCallPlan {
  readonly network: Network;
  readonly graph: string;
  readonly self: Member;
  readonly peers: readonly Member[];
  /** Why this node cannot work with one that has another graph. */
  objectionTo(graph: string): string;
  /** Resolves when this node is at rest with its sources exhausted. */
  finished(): Promise<ShardStatus>;
  warn(message: string): void;
}

/**
 * Finds out, with a node's peers, when their job is over and none needs anything more from another. It is the
 * network of the node's shard, so that it can take its own links out of those that arrive.
 */
export class RollCall implements Network {
  readonly #plan: RollCallPlan;
  readonly #closed = new AbortController();
  readonly #links = new Set<Pick<Link<never>, "close">>();
  /** For each peer, resolves when it has said that the job is over. */
  readonly #told = new Map<string, { readonly promise: Promise<void>; readonly resolve: () => void }>();
  readonly #stopListening: () => void;
  #acceptChannel: Acceptor | undefined;
  #lastRefusal: string | undefined;

  constructor(plan: RollCallPlan) {
    this.#plan = plan;
    for (const { shard } of plan.peers) {
      let resolve = (): void => {};
      const promise = new Promise<void>((done) => {
        resolve = done;
      });
      this.#told.set(shard, { promise, resolve });
    }
    this.#stopListening = plan.network.listen(plan.self.shard, this.#accept);
  }

  connect(shard: string, hello: Hello, peer: Peer<Ack>): Link<Delivery> {
    return this.#plan.network.connect(shard, hello, peer);
  }

  listen(_shard: string, accept: Acceptor): () => void {
    this.#acceptChannel = accept;
    return () => {
      this.#acceptChannel = undefined;
    };
  }

  /** Resolves when the job is over and every peer knows. Rejects if a peer refuses this node. */
  async over(): Promise<void> {
    const { self, peers, finished } = this.#plan;
    const round = (): Promise<Mark[]> => Promise.all([finished(), ...peers.map((peer) => this.#ask(peer, AT_REST))]);
    await Promise.race([restTogether(round), ...Array.from(this.#told.values(), ({ promise }) => promise)]);
    const farewells = peers.map((peer) =>
      Promise.race([this.#ask(peer, OVER_FROM + self.shard), this.#told.get(peer.shard)!.promise]),
    );
    await Promise.race([Promise.all(farewells), this.#pause(FAREWELL_MS)]);
  }

  close(): void {
    this.#closed.abort();
    this.#stopListening();
    for (const link of this.#links) link.close();
  }

  readonly #accept: Acceptor = (hello, link) => {
    const { channel, graph } = hello;
    const reply = ({ commit, epoch }: Mark): void => link.send({ next: commit, epoch, creditBytes: 0 });
    if (graph !== this.#plan.graph) this.#refuse(link, this.#plan.objectionTo(graph));
    else if (channel === AT_REST) void this.#plan.finished().then(reply);
    else if (channel.startsWith(OVER_FROM)) {
      reply({ commit: 0, epoch: 0 });
      this.#told.get(channel.slice(OVER_FROM.length))?.resolve();
    } else if (this.#acceptChannel) return this.#acceptChannel(hello, link);
    else link.close();
    return DEAF_PEER;
  };

  /** The caller stops. This node goes on, since the caller may be a stray from another job. */
  #refuse(link: Link<Ack>, refusal: string): void {
    link.close(refusal);
    if (refusal !== this.#lastRefusal) this.#plan.warn(`${this.#plan.self.shown} refused a peer: ${refusal}`);
    this.#lastRefusal = refusal;
  }

  /** Keeps asking until there is an answer. */
  async #ask(peer: Member, question: string): Promise<Mark> {
    for (let failures = 1; ; failures++) {
      const startMs = performance.now();
      const answer = await this.#call(peer, question);
      if (answer) return { commit: answer.next, epoch: answer.epoch };
      // A link that stood for a while had reached the peer, so this is a new absence.
      if (performance.now() - startMs > PATIENT_CALLS * RETRY_MS) failures = 1;
      if (failures === PATIENT_CALLS) this.#plan.warn(`waiting for ${peer.shown}`);
      await this.#pause(RETRY_MS);
    }
  }

  #call(peer: Member, question: string): Promise<Ack | undefined> {
    const { network, graph, self } = this.#plan;
    return new Promise((resolve, reject) => {
      const hello = { channel: question, graph, job: "", layoutVersion: 0, epoch: 0, first: 0, next: 0 };
      const link = network.connect(peer.shard, hello, {
        receive: (ack) => {
          this.#links.delete(link);
          link.close();
          resolve(ack);
        },
        closed: (refusal) => {
          this.#links.delete(link);
          if (refusal === undefined) resolve(undefined);
          else reject(new MillraceError("USE_OTHER_STATE", `${peer.shown} refused ${self.shown}: ${refusal}`));
        },
      });
      this.#links.add(link);
    });
  }

  /** Never ends once the roll call is closed, which ends whatever waits for it. */
  #pause(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.#closed.signal }).catch(() => new Promise(() => {}));
  }
}
