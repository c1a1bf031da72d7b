import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Addresses } from "../cluster/messages.js";
import { DEFAULT_LIMITS } from "../engine/host.js";
import type { Layout } from "../engine/layout.js";
import { LocalNetwork } from "../engine/local-network.js";
import type { Network } from "../engine/network.js";
import { MillraceError } from "../model/errors.js";
import type { Topology } from "../model/topology.js";
import type { ServedJob } from "../rpc/served-job.js";
import { openLevelStore } from "../state/level/level-store.js";
import { generationOf } from "../state/restoration.js";
import type { SnapshotStore, Store } from "../state/store.js";
import { describeGraph } from "./describe-graph.js";
import { type Door, Doorbell } from "./doorbell.js";
import { folderOfShard } from "./folder-layout.js";
import type { JobServer, Serving } from "./job-server.js";
import { MANIFEST_FILE } from "./manifest.js";
import { ShardGroup } from "./shard-group.js";
import { systemClock } from "./system-clock.js";

/** The workers of a run that was killed hold their stores for a moment longer than it held the state folder. */
const LOCK_WAIT_MS = 5000;
const LOCK_RETRY_MS = 20;

export interface HostPlan {
  readonly topology: Topology;
  readonly layout: Layout;
  readonly jobId: string;
  /** The shards to host, each with the folder of its store. */
  readonly shards: ReadonlyMap<string, string>;
  readonly cacheBytes?: number;
  /** Without it, gRPC is loaded only for a backup. */
  readonly serving?: Serving;
  /** Set when another process on the same state folder answers there for backups. */
  readonly ignoresDoorbell?: boolean;
  /** Stands between the shards and the network. */
  readonly screen?: (network: Network) => Network;
  /** Called once. No shard commits until it has resolved. */
  readonly beforeFirstCommit?: () => Promise<void>;
  warn(message: string): void;
}

/** One process's part of a job: stores, their shards, and a server if one is needed. Every kind of run has one. */
export class ShardHost {
  group!: ShardGroup;
  addresses: Addresses = {};
  readonly #stores = new Map<string, SnapshotStore>();
  #doorbell: Doorbell | undefined;
  #server: JobServer | undefined;

  /** Listens before any source or sink is open, so that a port which is taken leaves old output alone. */
  static async open(plan: HostPlan): Promise<ShardHost> {
    const host = new ShardHost();
    try {
      await host.#open(plan);
      return host;
    } catch (error) {
      await host.close();
      throw error;
    }
  }

  /** Whatever is still running is abandoned, as in a crash. */
  async close(): Promise<void> {
    try {
      await Promise.all([this.#doorbell?.close(), this.group?.close()]);
    } finally {
      await Promise.all([this.#server?.close(), ...Array.from(this.#stores.values(), (store) => store.close())]);
    }
  }

  async #open(plan: HostPlan): Promise<void> {
    const { topology, layout, serving, cacheBytes = DEFAULT_LIMITS.cacheBytes } = plan;
    // LevelDB opens on other threads, while this one loads gRPC.
    const [opened, loaded] = await Promise.allSettled([this.#openStores(plan), serving && import("./job-server.js")]);
    if (opened.status === "rejected") throw opened.reason;
    if (loaded.status === "rejected") throw loaded.reason;

    const identity = { job: plan.jobId, graph: describeGraph(topology, layout) };
    if (serving) this.#server = new loaded.value!.JobServer(serving, new Set(plan.shards.keys()));
    const network = this.#server?.network ?? new LocalNetwork();
    const limits = { ...DEFAULT_LIMITS, cacheBytes };
    const shared = {
      topology,
      layout,
      identity,
      limits,
      network: plan.screen?.(network) ?? network,
      clock: systemClock,
    };
    const gated = gateOn(plan.beforeFirstCommit);
    this.group = new ShardGroup(
      Array.from(this.#stores, ([name, store]) => ({ ...shared, name, store: gated(store) })),
      plan.warn,
    );
    if (this.#server) this.addresses = await this.#server.listen(this.#servedBy(this.#server, plan));
    if (!plan.ignoresDoorbell) this.#doorbell = new Doorbell(folderOf(plan), () => this.#openDoor(plan), plan.warn);
  }

  async #openDoor(plan: HostPlan): Promise<Door> {
    this.#server ??= new (await import("./job-server.js")).JobServer({}, new Set(plan.shards.keys()));
    return this.#server.openDoor(this.#servedBy(this.#server, plan));
  }

  #servedBy({ directory }: JobServer, plan: HostPlan): ServedJob {
    const { group } = this;
    const [store] = this.#stores.values();
    return {
      topology: plan.topology,
      layout: plan.layout,
      directory,
      generation: generationOf(store!),
      localShards: {
        stores: this.#stores,
        hold: (leaseMs) => group.hold(leaseMs),
        manifestText: () => manifestTextIn(folderOf(plan)),
      },
      status: () => group.status(),
      readKeys: (shard, stage, keys) => group.readKeys(shard, stage, keys),
      listKeys: (shard, stage, after, limit) => group.listKeys(shard, stage, after, limit),
    };
  }

  async #openStores({ shards }: HostPlan): Promise<void> {
    for (const [name, folder] of shards) this.#stores.set(name, await openWhenFree(folder));
  }
}

function folderOf({ shards }: HostPlan): string {
  const [path] = shards.values();
  return folderOfShard(path!);
}

async function manifestTextIn(folder: string): Promise<string> {
  if (existsSync(join(folder, MANIFEST_FILE))) return readFile(join(folder, MANIFEST_FILE), "utf8");
  throw new MillraceError("FIX_USAGE", "the job keeps no state to back up; run it with --state DIR");
}

export async function openWhenFree(folder: string): Promise<SnapshotStore> {
  const deadline = performance.now() + LOCK_WAIT_MS;
  for (;;) {
    try {
      return await openLevelStore(folder);
    } catch (error) {
      if (!MillraceError.is(error) || error.code !== "STOP_OTHER_RUN" || performance.now() > deadline) throw error;
    }
    await sleep(LOCK_RETRY_MS);
  }
}

function gateOn(open: (() => Promise<void>) | undefined): (store: Store) => Store {
  if (!open) return (store) => store;
  let opening: Promise<void> | undefined;
  let isOpen = false;
  return (store) => ({
    get: (key) => store.get(key),
    keys: (from, to, limit) => store.keys(from, to, limit),
    close: () => store.close(),
    async commit(changes): Promise<void> {
      if (!isOpen) {
        opening ??= open();
        await opening;
        isOpen = true;
      }
      await store.commit(changes);
    },
  });
}
