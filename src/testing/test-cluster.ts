import type { Limits } from "../engine/host.js";
import { type Layout, shardsOf } from "../engine/layout.js";
import { LocalNetwork } from "../engine/local-network.js";
import type { ShardStatus } from "../engine/shard-status.js";
import type { Topology } from "../model/topology.js";
import { describeGraph } from "../runtime/describe-graph.js";
import { ShardGroup } from "../runtime/shard-group.js";
import type { Store } from "../state/store.js";
import type { ManualClock } from "./manual-clock.js";
import { MemoryStore } from "./memory-store.js";

export interface TestClusterPlan {
  readonly topology: Topology;
  readonly layout: Layout;
  readonly limits: Limits;
  readonly clock: ManualClock;
  readonly restartAfterEveryCommit: boolean;
}

/** The real shards of a job over stores in memory, which can be crashed and started again. */
export class TestCluster {
  readonly #plan: TestClusterPlan;
  readonly #stores: Map<string, MemoryStore>;
  #group: ShardGroup | undefined;
  #running: Promise<unknown> | undefined;
  #isNew = true;
  #onCrash: () => void = () => {};

  constructor(plan: TestClusterPlan) {
    this.#plan = plan;
    this.#stores = new Map(shardsOf(plan.layout).map((name) => [name, new MemoryStore()]));
  }

  /** Runs until nothing is left to do. After a failure, the next call starts again from the last commit. */
  async settle(): Promise<ShardStatus[]> {
    for (;;) {
      const group = this.#group ?? (await this.#start());
      const settled = new Promise<boolean>((resolve) => {
        this.#onCrash = (): void => resolve(false);
        group.watch(() => group.status().every((shard) => shard.settled) && resolve(true));
      });
      this.#running ??= group.run();
      group.wake();
      try {
        if (await Promise.race([settled, this.#running])) return group.status();
      } catch (error) {
        await this.crash();
        throw error;
      }
      await this.crash();
    }
  }

  /** Loses everything that is not committed. */
  async crash(): Promise<void> {
    this.#running?.catch(() => {});
    await this.#group?.close();
    this.#group = this.#running = undefined;
  }

  async #start(): Promise<ShardGroup> {
    const { topology, layout, limits, clock } = this.#plan;
    const identity = { job: "test", graph: describeGraph(topology, layout) };
    const shared = { topology, layout, limits, clock, identity, network: new LocalNetwork() };
    const plans = Array.from(this.#stores, ([name, store]) => ({ ...shared, name, store: this.#watched(store) }));
    const group = new ShardGroup(plans, () => {});
    await group.openSources();
    await group.openSinks(this.#isNew);
    this.#isNew = false;
    this.#group = group;
    return group;
  }

  /** Each start makes a commit of its own, for the new epoch, so it is the ones after that which count. */
  #watched(store: MemoryStore): Store {
    if (!this.#plan.restartAfterEveryCommit) return store;
    let commits = 0;
    return {
      get: (key) => store.get(key),
      keys: (from, to, limit) => store.keys(from, to, limit),
      close: () => store.close(),
      commit: async (changes): Promise<void> => {
        await store.commit(changes);
        if (++commits > 1) this.#onCrash();
      },
    };
  }
}
