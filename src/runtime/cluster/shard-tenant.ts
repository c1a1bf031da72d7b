import type { JobEntry, ShardEntry } from "../../cluster/members/registry.js";
import type { Tenancy, Tenant } from "../../cluster/members/tenant.js";
import { readHead } from "../../engine/head.js";
import type { ShardPlan } from "../../engine/shard.js";
import type { ShardStatus } from "../../engine/shard-status.js";
import type { SnapshotStore } from "../../state/store.js";
import { describeGraph } from "../describe-graph.js";
import { ShardGroup } from "../shard-group.js";
import { layoutUnder } from "../undertaking.js";
import type { JobDefinition } from "./definition.js";

export interface TenantPlan extends Pick<ShardPlan, "topology" | "limits" | "network" | "clock"> {
  readonly isolate: boolean;
  /** Called when a shard's sources are open, and may refuse them. */
  checkSources?(): void;
  warn(message: string): void;
}

export interface RunningShard {
  /** Of this shard alone, since in a cluster each comes and goes by itself. */
  readonly group: ShardGroup;
  readonly store: SnapshotStore;
}

/** Runs a pipeline's shards for a cluster's worker. */
export class ShardTenant implements Tenant<JobDefinition> {
  /** By name. */
  readonly running = new Map<string, RunningShard>();
  readonly #plan: TenantPlan;

  constructor(plan: TenantPlan) {
    this.#plan = plan;
  }

  status(): ShardStatus[] {
    return [...this.running.values()].flatMap(({ group }) => group.status());
  }

  async start({ name }: ShardEntry, store: SnapshotStore, job: JobEntry<JobDefinition>): Promise<Tenancy> {
    const { topology, limits, network, clock, checkSources, warn } = this.#plan;
    const { jobId, sharding, begun } = job.definition.manifest;
    const layout = layoutUnder(this.#plan, sharding);
    const identity = { job: jobId, graph: describeGraph(topology, layout) };
    const group = new ShardGroup([{ name, topology, layout, identity, limits, store, network, clock }], warn);
    const close = async (): Promise<void> => {
      this.running.delete(name);
      await group.close();
    };
    this.running.set(name, { group, store });
    try {
      await group.openSources();
      checkSources?.();
      await group.openSinks(!begun && readHead(store).epoch === 0);
    } catch (error) {
      await close();
      throw error;
    }
    return {
      failure: group.run(),
      resting: () => group.status().find(({ settled, sourcesExhausted }) => settled && sourcesExhausted),
      stop: () => group.halt(name),
      close,
    };
  }
}
