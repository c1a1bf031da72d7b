import type { Lease } from "../../../src/cluster/commits/commit-log.js";
import { checksumOf, decodeEntry } from "../../../src/cluster/commits/entry.js";
import { shardsOf } from "../../../src/engine/layout.js";
import { nodeOfShard } from "../../../src/engine/sharding.js";
import type { Topology } from "../../../src/model/topology.js";
import type { JobDefinition } from "../../../src/runtime/cluster/definition.js";
import { describeJob } from "../../../src/runtime/folder/manifest.js";
import { HEAD_KEY } from "../../../src/state/row-keys.js";
import type { Store } from "../../../src/state/store.js";
import { Disk, sameBytes } from "../disk.js";
import type { Scenario } from "../scenario.js";
import { Surroundings } from "../surroundings.js";
import type { World } from "../world.js";
import { Host } from "./host.js";
import { rowsOf } from "./host-disk.js";
import { MemoryDatabase } from "./memory-database.js";
import type { SitePlan } from "./site-plan.js";
import { NOWHERE, type Stay } from "./stay.js";

/** A cluster's hosts and database. What the monitor takes for a shard's disk is that shard's log in the database. */
export class Site extends Surroundings {
  readonly world: World;
  readonly scenario: Scenario;
  readonly plan: SitePlan;
  readonly database: MemoryDatabase<JobDefinition>;
  readonly databaseClock = { offsetMs: 0 };
  readonly hosts: Host[] = [];
  /** Of a request, and again of its reply. */
  mishapChance: number;
  /** Until then no shard says that it is at rest, so the workers stay. */
  mayEnd: boolean;
  /** Whether a worker that has ended is started again. */
  restartsWorkers = true;
  /** Called when a worker has been told that the job is over. */
  onOutcome = (): void => {};
  onRequest = (_host: string, _method: string): void => {};
  /** By shard, the last run of it that began as its owner's. */
  readonly #stays = new Map<string, Stay>();

  constructor(world: World, scenario: Scenario, plan: SitePlan, topology: Topology, checksInvariants: boolean) {
    super(world, scenario, topology, checksInvariants);
    this.world = world;
    this.scenario = scenario;
    this.plan = plan;
    this.mishapChance = plan.mishapChance;
    this.mayEnd = plan.drill === undefined;
    this.monitor.allowsStaleOwners = true;
    this.wires.refuses = (host) => host === NOWHERE || this.running.some(({ name }) => name === host);
    const manifest = describeJob("simulated", this.topology, shardsOf(this.firstLayout), this.firstLayout);
    const shards = manifest.shards.map((name) => {
      this.addShard(name, new Disk());
      return { id: name, name, node: nodeOfShard(manifest.sharding, name)!.name, pinnedTo: undefined };
    });
    const job = { id: manifest.jobId, name: manifest.pipeline, code: "code", definition: { manifest }, shards };
    this.database = new MemoryDatabase(job, () => world.time + this.databaseClock.offsetMs);
    this.database.job.hasStandbys = plan.hasStandbys;
    this.database.onAppend = (lease, entry) => this.#onAppend(lease, entry);
    for (let count = 0; count < plan.hosts; count++) this.addHost();
  }

  get running(): Host[] {
    return this.hosts.filter(({ worker }) => worker);
  }

  get leader(): Host | undefined {
    return this.running.find(({ worker }) => worker!.id === this.database.job.leader);
  }

  /** Every shard runs where the database says, has committed there, and is heard by all that it sends to. */
  get isFlowing(): boolean {
    const hostOf = (shard: string): string | undefined => this.#stays.get(shard)?.host;
    const stays = [...this.disks.keys()].map((shard) => this.#stays.get(shard));
    const isRunning = (stay: Stay | undefined): boolean => !!stay?.alive && !stay.isReplaced && stay.hasCommitted;
    return stays.every(isRunning) && stays.every((stay) => stay!.isConnected(hostOf));
  }

  /** It flows, the load is even, nothing is on the move, and each shard has the standby that it should. */
  get isSettled(): boolean {
    const { shards, workers } = this.database;
    const ids = this.running.map(({ worker }) => worker!.id);
    const loads = ids.map((id) => [...shards.values()].filter(({ owner }) => owner === id).length);
    if (Math.max(...loads) - Math.min(...loads) > 1) return false;
    if (this.running.some(({ worker }) => worker!.isLeaving || !this.database.isLive(worker!.id))) return false;
    for (const { id, owner, wanted, standby = "" } of shards.values()) {
      if (owner !== wanted) return false;
      if (!this.plan.hasStandbys || ids.length === 1) continue;
      if (!ids.includes(standby) || !workers.get(standby)?.heartbeat.copies.get(id)?.isWarm) return false;
    }
    return [...workers.keys()].every((id) => ids.includes(id) || !this.database.isLive(id)) && this.isFlowing;
  }

  hostOf(shard: string): Host | undefined {
    return this.running.find(({ name }) => name === this.#stays.get(shard)?.host);
  }

  addHost(): void {
    const host = new Host(this, `host-${this.hosts.length}`);
    this.hosts.push(host);
    this.world.after(this.world.random.delay(20), () => host.start());
  }

  /** Its worker is started again, before the old one's lease has run out or after. */
  onHostDown(host: Host): void {
    const { world, plan } = this;
    const downMs = world.random.fraction() * world.random.pick([50, plan.leaseMs, 3 * plan.leaseMs]);
    if (this.restartsWorkers) world.after(downMs, () => this.restartsWorkers && host.start());
  }

  /** An owner must start from exactly what the log holds, however its copy came about. */
  onStart(stay: Stay, store: Store): void {
    this.world.trace?.(stay.shard, `STARTS on ${stay.host}`);
    if (stay.isReplaced) return;
    this.#stays.set(stay.shard, stay);
    const { synced } = this.disks.get(stay.shard)!;
    const isWhole = rowsOf(synced).every(({ key, value }) => sameBytes(store.get(key), value));
    if (isWhole && !!store.get(HEAD_KEY) === !!synced.get(HEAD_KEY)) return;
    this.monitor.broken(7, stay.shard, `started on ${stay.host} from a copy that is not what its log holds`);
  }

  #onAppend({ shard }: Lease, entry: Uint8Array): void {
    const previous = this.database.logs.get(shard)!.at(-2);
    const changes = decodeEntry(entry, previous ? checksumOf(previous) : 0);
    if (!changes) {
      this.monitor.broken(2, shard, "its log has an entry that does not follow the one before");
      return;
    }
    const disk = this.disks.get(shard)!;
    disk.write(changes);
    disk.sync();
    const stay = this.#stays.get(shard);
    if (stay) stay.hasCommitted = true;
  }
}
