import { join } from "node:path";
import { CommitLoop } from "../../src/engine/commit-loop.js";
import { DEFAULT_LIMITS } from "../../src/engine/host.js";
import { planLayout, shardsOf } from "../../src/engine/layout.js";
import { LocalNetwork } from "../../src/engine/local-network.js";
import { adopt } from "../../src/reshard/adopt.js";
import { LocalParent } from "../../src/reshard/local-parent.js";
import { rolesIn } from "../../src/reshard/move.js";
import { runMove } from "../../src/reshard/run-move.js";
import { systemClock } from "../../src/runtime/system-clock.js";
import { createLevelStore, openLevelStore } from "../../src/state/level/level-store.js";

/** A job's real shards over LevelDB in one process, which can be started, halted and moved one by one. */
export class Rig {
  stores = new Map();
  running = new Map();
  network = new LocalNetwork();
  failure = undefined;

  static async open(folder, app, { shards = 1, isolate = false, limits = {} } = {}) {
    const rig = Object.assign(new Rig(), { folder, isolate, limits, topology: app.topology() });
    rig.layout = planLayout(rig.topology, { shards, isolate });
    for (const name of shardsOf(rig.layout)) await rig.create(name);
    return rig;
  }

  get sharding() {
    return this.layout.sharding;
  }

  async create(name) {
    await createLevelStore(join(this.folder, name));
    this.stores.set(name, await openLevelStore(join(this.folder, name)));
    return this.stores.get(name);
  }

  async start(names = shardsOf(this.layout)) {
    for (const name of names) {
      const { topology, layout, network } = this;
      const own = { name, store: this.stores.get(name), limits: { ...DEFAULT_LIMITS, ...this.limits } };
      const plan = { ...own, topology, layout, network, clock: systemClock, identity: { job: "rig", graph: "" } };
      const loop = new CommitLoop(plan, { warn() {}, onSettled() {} });
      await loop.shard.openSources();
      await loop.shard.openSinks(loop.shard.committed.commit === 0);
      const ended = loop.run().catch((error) => {
        this.failure ??= error;
      });
      this.running.set(name, { loop, ended });
    }
  }

  async halt(names = [...this.running.keys()]) {
    for (const name of names.filter((name) => this.running.has(name))) {
      const { loop, ended } = this.running.get(name);
      this.running.delete(name);
      loop.halt();
      await ended;
      await loop.shard.close();
    }
  }

  async until(holds) {
    while (!holds() && !this.failure) await new Promise((resolve) => setTimeout(resolve, 2));
    if (this.failure) throw this.failure;
  }

  /** Waits until every shard has done all that it can. */
  async settle() {
    for (const { loop } of this.running.values()) loop.wake();
    await this.until(() => [...this.running.values()].every(({ loop }) => loop.settled));
  }

  /** `steps` take the place of the site's own. */
  move(move, steps = {}) {
    const isLive = this.running.size > 0;
    const site = {
      create: (child) => this.create(child),
      follow: async (parent) => {
        const loop = this.running.get(parent)?.loop;
        return new LocalParent(this.stores.get(parent), loop && { loop, halt: () => this.halt([parent]) });
      },
      undo: async () => {},
      decide: async ({ after }) => {
        this.layout = planLayout(this.topology, { shards: 1, isolate: this.isolate, sharding: after });
      },
      start: (child) => this.start(isLive ? [child] : []),
      adopt: async (bystander, handover) => {
        await this.halt([bystander]);
        await adopt(this.stores.get(bystander), bystander, handover);
        await this.start(isLive ? [bystander] : []);
      },
      finish: async () => {
        for (const parent of rolesIn(move).parents) {
          await this.stores.get(parent).close();
          this.stores.delete(parent);
        }
      },
    };
    return runMove(move, this.topology.stages, { ...site, ...steps });
  }

  async close() {
    await this.halt();
    for (const store of this.stores.values()) await store.close();
  }
}
