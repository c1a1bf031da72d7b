import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Addresses } from "../../cluster/messages.js";
import type { MoveHost } from "../../cluster/move-host.js";
import { DEFAULT_LIMITS, type Sampler } from "../../engine/host.js";
import type { Layout } from "../../engine/layout.js";
import { LocalNetwork } from "../../engine/local-network.js";
import type { Network } from "../../engine/network.js";
import type { ShardPlan } from "../../engine/shard.js";
import { MillraceError } from "../../model/errors.js";
import type { Topology } from "../../model/topology.js";
import type { Security } from "../../rpc/security.js";
import type { ServedJob } from "../../rpc/served-job.js";
import type { ShardControl } from "../../rpc/shards/control.js";
import { generationOf } from "../../state/restoration.js";
import type { Store } from "../../state/store.js";
import type { JobProbe } from "../../vitals/vitals.js";
import type { Witness } from "../../vitals/witness.js";
import { describeGraph } from "../describe-graph.js";
import { type Door, Doorbell } from "../folder/doorbell.js";
import { MANIFEST_FILE } from "../folder/folder-layout.js";
import type { Share } from "../moves/crew.js";
import { systemClock } from "../system-clock.js";
import { layoutUnder } from "../undertaking.js";
import { ownWitness } from "../vitals/own-witness.js";
import { HostedStores } from "./hosted-stores.js";
import type { JobServer, Serving } from "./job-server.js";
import { PipeWatch } from "./pipe-watch.js";
import { secured } from "./secured.js";
import { ShardGroup } from "./shard-group.js";
import { trackerFor } from "./tracker-for.js";

export interface HostPlan {
  readonly topology: Topology;
  readonly isolate: boolean;
  readonly jobId: string;
  /** The state folder. */
  readonly folder: string;
  /** The shards to host, until a move gives it others. */
  readonly share: Share;
  readonly control: ShardControl;
  /** Makes the way to look at the whole job, which must not be used before the host is open. */
  probeFor(host: ShardHost): JobProbe;
  readonly cacheBytes?: number;
  /** What the job's clients must show. */
  readonly security: Security;
  /** Without it, gRPC is loaded only when a command rings at the state folder. */
  readonly serving?: Serving;
  /** Set when another process on the same state folder answers there. */
  readonly ignoresDoorbell?: boolean;
  /** Stands between the shards and the network. */
  readonly screen?: (network: Network) => Network;
  readonly samplerFor?: (shard: string) => Sampler;
  /** Called once. No shard commits until it has resolved. */
  readonly beforeFirstCommit?: () => Promise<void>;
  warn(message: string): void;
}

/** One process's part of a job: stores, their shards, and a server if one is needed. Every kind of run has one. */
export class ShardHost {
  group!: ShardGroup;
  addresses: Addresses = {};
  readonly witness = ownWitness(() => [this.group]);
  readonly probe: JobProbe;
  readonly #plan: HostPlan;
  readonly #stores: HostedStores;
  readonly #watch: PipeWatch;
  #layout: Layout;
  #network!: Network;
  #Tracker: ShardPlan["Tracker"];
  #moves: Promise<MoveHost> | undefined;
  #doorbell: Doorbell | undefined;
  #server: JobServer | undefined;

  private constructor(plan: HostPlan) {
    this.#plan = plan;
    this.#watch = new PipeWatch(secured(plan.topology, plan.security));
    this.#stores = new HostedStores(plan.folder);
    this.#layout = layoutUnder(plan, plan.share.sharding);
    this.probe = plan.probeFor(this);
  }

  /** Listens before any source or sink is open, so that a port which is taken leaves old output alone. */
  static async open(plan: HostPlan): Promise<ShardHost> {
    const host = new ShardHost(plan);
    try {
      await host.#open();
      return host;
    } catch (error) {
      await host.close();
      throw error;
    }
  }

  /** Once its sources are open, an input of theirs that cannot be read twice. */
  get pipe(): string | undefined {
    return this.#watch.pipe;
  }

  /** A move replaces it. */
  get layout(): Layout {
    return this.#layout;
  }

  /** Precondition: it serves its peers. */
  witnessAt(address: string): Witness {
    return this.#server!.witnessAt(address);
  }

  moves(): Promise<MoveHost> {
    this.#moves ??= import("../moves/local-moves.js").then(({ LocalMoves }) => new LocalMoves(this.#stores, this));
    return this.#moves;
  }

  /** Ends a move, made or undone: runs these shards, and closes any other. Precondition: those others are not running. */
  async reassign({ sharding, shards, handovers }: Share): Promise<void> {
    const { group } = this;
    const isNews = sharding.version !== this.#layout.sharding.version;
    if (isNews) this.#layout = layoutUnder(this.#plan, sharding);
    group.keepOnly(shards);
    const run = async (name: string): Promise<void> => {
      if (isNews && handovers.has(name)) {
        await group.halt(name);
        await this.#stores.adopt(name, handovers.get(name)!);
      }
      if (!group.isRunning(name)) await group.start(this.#planOf(name, this.#stores.get(name)));
    };
    await Promise.all(shards.map(run));
    await this.#stores.closeAllBut(shards);
    this.#stores.isMoving = false;
  }

  /** Whatever is still running is abandoned, as in a crash. */
  async close(): Promise<void> {
    try {
      await Promise.all([this.#doorbell?.close(), this.group?.close()]);
    } finally {
      await Promise.all([this.#server?.close(), this.#stores.closeAllBut([])]);
    }
  }

  async #open(): Promise<void> {
    const plan = this.#plan;
    // LevelDB opens on other threads, while this one loads gRPC.
    const [opened, loaded] = await Promise.allSettled([this.#openStores(), plan.serving && import("./job-server.js")]);
    if (opened.status === "rejected") throw opened.reason;
    if (loaded.status === "rejected") throw loaded.reason;
    this.#Tracker = await trackerFor(plan.topology);

    if (plan.serving) this.#server = new loaded.value!.JobServer(plan.serving, this.#isLocal);
    const network = this.#server?.network ?? new LocalNetwork();
    this.#network = plan.screen?.(network) ?? network;
    const gated = gateOn(plan.beforeFirstCommit);
    const plans = plan.share.shards.map((name) => this.#planOf(name, gated(this.#stores.get(name))));
    this.group = new ShardGroup(plans, plan.warn);
    if (this.#server) this.addresses = await this.#server.listen(this.#servedBy(this.#server));
    if (!plan.ignoresDoorbell) this.#doorbell = new Doorbell(plan.folder, () => this.#openDoor(), plan.warn);
  }

  /** A child counts from when its store is made, so a link that comes before it runs is kept waiting. */
  readonly #isLocal = (shard: string): boolean => this.#stores.has(shard);

  #planOf(name: string, store: Store): ShardPlan {
    const { topology } = this.#watch;
    const { jobId, samplerFor, cacheBytes = DEFAULT_LIMITS.cacheBytes } = this.#plan;
    return {
      ...{ name, topology, store },
      layout: this.#layout,
      identity: { job: jobId, graph: describeGraph(topology, this.#layout) },
      limits: { ...DEFAULT_LIMITS, cacheBytes },
      network: this.#network,
      clock: systemClock,
      sampler: samplerFor?.(name),
      Tracker: this.#Tracker,
    };
  }

  async #openDoor(): Promise<Door> {
    this.#server ??= new (await import("./job-server.js")).JobServer({}, this.#isLocal);
    return this.#server.openDoor(this.#servedBy(this.#server));
  }

  #servedBy({ directory }: JobServer): ServedJob {
    const { topology, control, folder } = this.#plan;
    const [group, stores, layout] = [this.group, this.#stores, (): Layout => this.#layout];
    return {
      ...{ topology, control, directory, probe: this.probe, witness: this.witness },
      get layout() {
        return layout();
      },
      // A worker that starts with no shard never takes records from clients.
      generation: stores.any && generationOf(stores.any),
      localShards: {
        get stores() {
          return stores.forBackups;
        },
        isMoving: () => stores.isMoving,
        hold: (leaseMs) => group.hold(leaseMs),
        manifestText: () => manifestTextIn(folder),
      },
      status: () => group.status(),
      readKeys: (shard, stage, keys) => group.readKeys(shard, stage, keys),
      listKeys: (shard, stage, after, limit) => group.listKeys(shard, stage, after, limit),
    };
  }

  async #openStores(): Promise<void> {
    const { shards, handovers } = this.#plan.share;
    for (const name of shards) await this.#stores.open(name);
    for (const [name, handover] of handovers) await this.#stores.adopt(name, handover);
  }
}

async function manifestTextIn(folder: string): Promise<string> {
  if (existsSync(join(folder, MANIFEST_FILE))) return readFile(join(folder, MANIFEST_FILE), "utf8");
  throw new MillraceError("FIX_USAGE", "the job keeps no state to back up; run it with --state DIR");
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
