import type { Head } from "../../src/engine/head.js";
import { DEFAULT_LIMITS, type Limits } from "../../src/engine/host.js";
import { planLayout } from "../../src/engine/layout.js";
import type { Acceptor, Ack, Delivery, Hello, Peer } from "../../src/engine/network.js";
import { Shard } from "../../src/engine/shard.js";
import type { Turn } from "../../src/engine/turn.js";
import type { Pipeline } from "../../src/runtime/app.js";
import { ManualClock } from "../../src/testing/manual-clock.js";
import { MemoryStore } from "../../src/testing/memory-store.js";

/** A link, of which the shard has one end and the test has the other. */
export interface HeldLink<FromShard, ToShard> {
  readonly hello: Hello;
  readonly sent: FromShard[];
  shardEnd: Peer<ToShard>;
  closed: boolean;
  refusal?: string;
}

export interface HandOptions {
  readonly shards?: number;
  readonly limits?: Partial<Limits>;
  readonly store?: MemoryStore;
}

export const IDENTITY = { job: "job", graph: "graph", layoutVersion: 0 };

/** A real shard with no commit loop and no peers: the test takes each step, and plays the other end of each link. */
export class HandDrivenShard {
  readonly store: MemoryStore;
  readonly clock = new ManualClock(1_000_000);
  /** The links that the shard has opened, oldest first. */
  readonly links: HeldLink<Delivery, Ack>[] = [];
  readonly failures: unknown[] = [];
  readonly warnings: string[] = [];
  readonly #shard: Shard;
  #accept: Acceptor | undefined;

  private constructor(app: Pipeline, name: string, { shards = 1, limits, store = new MemoryStore() }: HandOptions) {
    const topology = app.topology();
    this.store = store;
    this.#shard = new Shard(
      {
        name,
        topology,
        layout: planLayout(topology, { shards, isolate: false }),
        identity: IDENTITY,
        limits: { ...DEFAULT_LIMITS, ...limits },
        store,
        clock: this.clock,
        network: {
          connect: (_shard, hello, shardEnd) => {
            const { held, link } = holdLink<Delivery, Ack>(hello);
            this.links.push(Object.assign(held, { shardEnd }));
            return link;
          },
          listen: (_shard, accept) => {
            this.#accept = accept;
            return () => {};
          },
        },
      },
      { wake() {}, fail: (error) => this.failures.push(error), warn: (message) => this.warnings.push(message) },
    );
  }

  /** To restart a shard as after a crash, open another on its `store`. */
  static async open(app: Pipeline, name: string, options: HandOptions = {}): Promise<HandDrivenShard> {
    const driven = new HandDrivenShard(app, name, options);
    await driven.#shard.openSources();
    await driven.#shard.openSinks(driven.head.commit === 0);
    return driven;
  }

  get head(): Head {
    return this.#shard.committed;
  }

  get listening(): boolean {
    return this.#accept !== undefined;
  }

  /** Opens a link to the shard. */
  greet(hello: Hello): HeldLink<Ack, Delivery> {
    const { held, link } = holdLink<Ack, Delivery>(hello);
    held.shardEnd = this.#accept!(hello, link);
    return held;
  }

  /** Runs a turn, and stops short of its commit. */
  compute(): Turn | undefined {
    this.#shard.work();
    return this.#shard.endTurn(true);
  }

  async commit(turn: Turn | undefined = this.compute()): Promise<void> {
    await this.store.commit(turn?.changes ?? []);
    for (const sendOrAcknowledge of turn?.afterCommit ?? []) sendOrAcknowledge();
    await this.#shard.flushSinks();
  }
}

function holdLink<FromShard, ToShard>(hello: Hello) {
  const held: HeldLink<FromShard, ToShard> = {
    hello,
    sent: [],
    closed: false,
    shardEnd: { receive() {}, closed() {} },
  };
  const link = {
    send: (message: FromShard) => void held.sent.push(message),
    close: (refusal?: string) => void Object.assign(held, { closed: true, refusal }),
  };
  return { held, link };
}
