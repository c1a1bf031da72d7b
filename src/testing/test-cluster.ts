import type { Limits } from "../engine/host.js";
import { type Layout, shardsOf } from "../engine/layout.js";
import { LocalNetwork } from "../engine/local-network.js";
import type { ShardStatus } from "../engine/shard-status.js";
import { XorTracker } from "../engine/tracked/xor-tracker.js";
import type { Topology } from "../model/topology.js";
import { describeGraph } from "../runtime/describe-graph.js";
import { describeJob } from "../runtime/folder/manifest.js";
import { ShardGroup } from "../runtime/host/shard-group.js";
import { accountOf } from "../runtime/upgrade/account.js";
import { applyUpgrade } from "../runtime/upgrade/apply.js";
import { planUpgrade } from "../runtime/upgrade/plan.js";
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
  #plan: TestClusterPlan;
  #stores: Map<string, MemoryStore>;
  #group: ShardGroup | undefined;
  #running: Promise<unknown> | undefined;
  #settling: Promise<ShardStatus[]> | undefined;
  #hasNews = false;
  #isNew = true;
  #onCrash: () => void = () => {};

  constructor(plan: TestClusterPlan) {
    this.#plan = plan;
    this.#stores = new Map(shardsOf(plan.layout).map((name) => [name, new MemoryStore()]));
  }

  /** Runs until nothing is left to do. After a failure, the next call starts again from the last commit. */
  settle(): Promise<ShardStatus[]> {
    this.#hasNews = true;
    this.#group?.wake();
    this.#settling ??= this.#settle();
    return this.#settling;
  }

  /** Loses everything that is not committed. */
  async crash(): Promise<void> {
    this.#running?.catch(() => {});
    await this.#group?.close();
    this.#group = this.#running = undefined;
  }

  /** Gives the state to a changed pipeline, as after `kill -9`, and returns the account of it. If it throws, nothing has changed. */
  async upgrade(topology: Topology, layout: Layout): Promise<string[]> {
    await this.crash();
    const [stored, wanted] = [this.#plan, { topology, layout }].map((job) =>
      describeJob("test", job.topology, shardsOf(job.layout), job.layout),
    );
    const plan = planUpgrade("the test's state", stored!, wanted!, topology);
    const names = new Set([...stored!.shards, ...wanted!.shards]);
    const clones = new Map(Array.from(names, (name) => [name, this.#stores.get(name)?.clone() ?? new MemoryStore()]));
    const { clock, limits } = this.#plan;
    const findings = await applyUpgrade(plan, clones, { now: clock.now(), cacheBytes: limits.cacheBytes });
    this.#plan = { ...this.#plan, topology, layout };
    this.#stores = new Map(wanted!.shards.map((name) => [name, clones.get(name)!]));
    return accountOf(plan, findings);
  }

  /** Every caller of `settle` waits for this one loop, which goes round again for one that came as it ended. */
  async #settle(): Promise<ShardStatus[]> {
    try {
      for (;;) {
        const status = await this.#runUntilSettled();
        if (!this.#hasNews) return status;
      }
    } finally {
      this.#settling = undefined;
    }
  }

  async #runUntilSettled(): Promise<ShardStatus[]> {
    for (;;) {
      const group = this.#group ?? (await this.#start());
      this.#hasNews = false;
      const settled = new Promise<boolean>((resolve) => {
        this.#onCrash = (): void => resolve(false);
        const isIdle = (): boolean => group.status().every(({ name }) => group.loopOf(name).idle);
        group.watch(() => {
          if (group.status().every((shard) => shard.settled)) resolve(true);
          // Verdicts travel in microtasks, so trees that are still pending after those wait for the clock.
          else if (isIdle()) setImmediate(() => isIdle() && resolve(true));
        });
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

  async #start(): Promise<ShardGroup> {
    const { topology, layout, limits, clock } = this.#plan;
    const identity = { job: "test", graph: describeGraph(topology, layout) };
    const shared = { topology, layout, limits, clock, identity, network: new LocalNetwork(), Tracker: XorTracker };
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
