import type { Link, Network, Peer } from "../../../src/engine/network.js";
import { PACE_CHANNEL } from "../../../src/engine/pace-link.js";
import { Life } from "../life.js";
import type { Wires } from "../network.js";

/** How often a real link looks whether its shard has moved. */
const LINK_CHECK_MS = 100;

/** Where a link goes while its shard has no owner. */
export const NOWHERE = "nowhere";

interface Route {
  readonly shard: string;
  readonly host: string;
  isAnswered: boolean;
  /** Undefined once the link has closed. */
  break: (() => void) | undefined;
}

/** One shard's run within a worker's process. It freezes and dies with that, but may also end alone. */
export class Stay extends Life {
  /** It has made a commit. */
  hasCommitted = false;
  readonly #worker: Life;
  readonly #isReplaced: () => boolean;
  /** Each channel's last link. */
  readonly #routes = new Map<string, Route>();

  constructor(worker: Life, shard: string, isReplaced: () => boolean) {
    super(worker.world, shard, worker.host);
    this.#worker = worker;
    this.#isReplaced = isReplaced;
    worker.onEnd(() => this.end("dies with its worker"));
  }

  override get isReplaced(): boolean {
    return this.#isReplaced();
  }

  override act(): boolean {
    return this.#worker.act() && this.alive;
  }

  override deliver(callback: () => void): void {
    this.#worker.deliver(() => this.alive && callback());
  }

  /** Whether each of its channels has been answered by the host that has the receiver now. */
  isConnected(hostOf: (shard: string) => string | undefined): boolean {
    for (const [channel, route] of this.#routes) {
      if (channel.startsWith(PACE_CHANNEL)) continue;
      if (!route.break || !route.isAnswered || route.host !== hostOf(route.shard)) return false;
    }
    return true;
  }

  /** As over gRPC, a link goes where the worker believes its shard to be, and breaks when that belief changes. */
  networkOver(wires: Wires, hostOf: (shard: string) => string | undefined): Network {
    const network = wires.networkOf(this, (shard) => hostOf(shard) ?? NOWHERE);
    const check = (): void => {
      for (const route of this.#routes.values())
        if ((hostOf(route.shard) ?? route.host) !== route.host) route.break?.();
      this.after(LINK_CHECK_MS, check);
    };
    check();
    return {
      listen: network.listen,
      connect: (shard, hello, peer) => {
        const route: Route = {
          shard,
          host: hostOf(shard) ?? NOWHERE,
          isAnswered: false,
          break() {
            link.close();
            peer.closed();
          },
        };
        this.#routes.set(`${hello.channel} ${shard}`, route);
        const link = noting(route, peer, (watched) => network.connect(shard, hello, watched));
        return link;
      },
    };
  }
}

/** Keeps a route up to date with what happens to its link. */
function noting<In, Out>(route: Route, peer: Peer<In>, connect: (peer: Peer<In>) => Link<Out>): Link<Out> {
  const link = connect({
    receive(message) {
      route.isAnswered = true;
      peer.receive(message);
    },
    closed(refusal) {
      route.break = undefined;
      peer.closed(refusal);
    },
  });
  return {
    send: (message) => link.send(message),
    close(refusal) {
      route.break = undefined;
      link.close(refusal);
    },
  };
}
