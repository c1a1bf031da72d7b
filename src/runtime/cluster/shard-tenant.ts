import type { LoadMeter } from "../../cluster/autoscale/load-meter.js";
import type { JobEntry, ShardEntry } from "../../cluster/members/registry.js";
import type { Tenancy, Tenant } from "../../cluster/members/tenant.js";
import { readHead } from "../../engine/head.js";
import type { ShardPlan } from "../../engine/shard.js";
import type { ShardStatus } from "../../engine/shard-status.js";
import type { SnapshotStore, Store } from "../../state/store.js";
import { ENDED } from "../../watermark/progress.js";
import { describeGraph } from "../describe-graph.js";
import { ShardGroup } from "../host/shard-group.js";
import { layoutUnder } from "../undertaking.js";
import type { JobDefinition } from "./definition.js";
import { WorkerLinks } from "./worker-links.js";

export interface TenantPlan extends Pick<ShardPlan, "topology" | "limits" | "network" | "clock" | "Tracker"> {
  readonly isolate: boolean;
  /** Takes a shard's store through the last move. */
  adopt(shard: ShardEntry, store: Store): Promise<void>;
  /** Only in a job that autoscales. */
  readonly meter?: LoadMeter | undefined;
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
  readonly #links: WorkerLinks;

  constructor(plan: TenantPlan) {
    this.#plan = plan;
    this.#links = new WorkerLinks(plan.network);
  }

  status(): ShardStatus[] {
    return [...this.running.values()].flatMap(({ group }) => group.status());
  }

  awaitsCalls(shard: string, stage: string): boolean {
    return !!this.running.get(shard)?.group.awaitsCalls(shard, stage);
  }

  async start(shard: ShardEntry, store: SnapshotStore, job: JobEntry<JobDefinition>): Promise<Tenancy> {
    const { topology, limits, clock, Tracker, meter, checkSources, warn } = this.#plan;
    const { name } = shard;
    if (shard.hasHandover) await this.#plan.adopt(shard, store);
    const { jobId, sharding, begun } = job.definition.manifest;
    const layout = layoutUnder(this.#plan, sharding);
    const identity = { job: jobId, graph: describeGraph(topology, layout) };
    const plan = { name, topology, layout, identity, limits, store, network: this.#links, clock, Tracker };
    const group = new ShardGroup([{ ...plan, sampler: meter?.samplerFor(name) }], warn);
    const close = async (): Promise<void> => {
      this.running.delete(name);
      this.#links.breakTo(name);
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
      watchForEnd: (onRest) => group.watch(() => this.#hasEnded(group.status()[0]!) && onRest()),
      load: () => meter?.loads(this).find((load) => load.shard === name),
      stop: () => group.halt(name),
      close,
    };
  }

  /** A sink keeps no watermark. */
  #hasEnded({ stages }: ShardStatus): boolean {
    const sinks = this.#plan.topology.stages.filter(({ kind }) => kind === "sink");
    const timed = stages.filter((stage) => !sinks.some(({ name }) => name === stage.name));
    return timed.length > 0 && timed.every(({ output }) => output.watermark === ENDED);
  }
}
