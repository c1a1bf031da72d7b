import { Member } from "../../../src/cluster/members/member.js";
import { liveWorker, type ShardEntry, type View } from "../../../src/cluster/members/registry.js";
import type { Tenancy, Tenant } from "../../../src/cluster/members/tenant.js";
import type { JobDefinition } from "../../../src/runtime/cluster/definition.js";
import { patientNetwork } from "../../../src/runtime/cluster/patient-network.js";
import { ShardTenant } from "../../../src/runtime/cluster/shard-tenant.js";
import { simulatedClock, type WallClock } from "../clock.js";
import type { Disk } from "../disk.js";
import { Life } from "../life.js";
import { Connection } from "./connection.js";
import { diskOf } from "./host-disk.js";
import type { Site } from "./site.js";
import { Stay } from "./stay.js";

/** A process, with the real `Member` in it. */
interface Worker {
  readonly id: string;
  readonly life: Life;
  readonly member: Member<JobDefinition>;
  /** The last that it has seen, even if it has been cut off since. */
  view: View | undefined;
  isLeaving: boolean;
}

/** A machine with a disk, a wall clock and at most one worker. */
export class Host {
  readonly name: string;
  readonly wall: WallClock = { offsetMs: 0 };
  worker: Worker | undefined;
  readonly #site: Site;
  #disk: { readonly id: string; readonly copies: Map<string, Disk> } | undefined;

  constructor(site: Site, name: string) {
    this.name = name;
    this.#site = site;
  }

  start(): void {
    const { world, plan, scenario, database } = this.#site;
    const life = new Life(world, this.name);
    // As with a UUID, the order of ids has nothing to do with age.
    const id = `${world.random.between(1e5, 1e6 - 1)}@${this.name}`;
    this.#disk ??= { id, copies: new Map() };
    const member: Member<JobDefinition> = new Member({
      ...new Connection(this.#site, life).stores,
      identity: { id, name: id, host: this.name, address: this.name, disk: this.#disk.id, code: database.job.code },
      leaseMs: plan.leaseMs,
      snapshotEveryBytes: plan.snapshotEveryBytes,
      copies: [...this.#disk.copies.keys()],
      disk: diskOf(life, this.#disk.copies, scenario.syncMs),
      clock: simulatedClock(life, this.wall),
      tenant: { start: (...tenure) => this.#startShard(worker, ...tenure) },
      warn: this.#warn,
      onView(view) {
        worker.view = view ?? worker.view;
      },
    });
    const worker: Worker = { id, life, member, view: undefined, isLeaving: false };
    this.worker = worker;
    world.trace?.(this.name, `STARTS as ${id}`);
    life.onEnd(() => {
      this.worker = undefined;
      this.#site.onHostDown(this);
    });
    member.run().then(
      (outcome) => {
        if (outcome && life.alive) this.#site.onOutcome();
        else if (life.alive && !worker.isLeaving) world.fail(this.name, "left unasked");
        life.end("exits");
      },
      (error) => life.alive && world.fail(this.name, `failed unasked: ${error.stack}`),
    );
  }

  /** As SIGKILL. */
  kill(): void {
    this.worker?.life.end("is killed");
  }

  /** The machine is replaced by another of the same name. */
  destroy(): void {
    this.kill();
    this.#disk = undefined;
  }

  /** As SIGTERM. */
  drain(): void {
    const { worker } = this;
    if (!worker) return;
    worker.isLeaving = true;
    worker.life.deliver(() => worker.member.leave());
  }

  async #startShard(
    worker: Worker,
    ...[shard, store, job]: Parameters<Tenant<JobDefinition>["start"]>
  ): Promise<Tenancy> {
    const site = this.#site;
    const stay = new Stay(worker.life, shard.name, () => site.database.shards.get(shard.id)!.epoch > shard.epoch + 1);
    site.onStart(stay, store);
    const tenancy = await this.#tenantFor(worker, stay)
      .start(shard, store, job)
      .catch((error) => {
        stay.end("fails to open");
        throw error;
      });
    return {
      ...tenancy,
      resting: () => (site.mayEnd ? tenancy.resting() : undefined),
      close: () => tenancy.close().finally(() => stay.end("is closed")),
    };
  }

  #tenantFor(worker: Worker, stay: Stay): ShardTenant {
    const { plan, scenario, wires } = this.#site;
    const [clock, warn] = [simulatedClock(stay, this.wall), this.#warn];
    const hostOf = (shard: string): string | undefined => {
      const isIt = ({ name }: ShardEntry): boolean => name === shard;
      return liveWorker(worker.view!, worker.view!.shards.find(isIt)!.owner)?.address;
    };
    return new ShardTenant({
      ...{ clock, warn, limits: scenario.limits, isolate: scenario.placement === "isolated" },
      topology: this.#site.topologyFor(stay),
      network: patientNetwork(stay.networkOver(wires, hostOf), { clock, warn, patienceMs: 2 * plan.leaseMs }),
      adopt: () => Promise.reject(new Error("moves are not simulated here")),
    });
  }

  readonly #warn = (message: string): void => {
    const { world } = this.#site;
    world.trace?.(this.name, `warns: ${message}`);
    if (message.includes("snapshot")) world.fail(this.name, message);
  };
}
