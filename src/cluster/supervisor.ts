import type { ShardStatus } from "../engine/shard-status.js";
import { type Deferred, deferred } from "../model/deferred.js";
import type { Order, WorkerState } from "./messages.js";
import type { Placement } from "./placement.js";
import { restTogether } from "./rest.js";
import type { Shards } from "./shards.js";
import { SupervisedWorker, type Supervision } from "./supervised-worker.js";

export interface SupervisorPlan extends Pick<Supervision, "launcher" | "hangMs" | "warn" | "control" | "probe"> {
  readonly placement: Placement;
  /** Asked each time that a process is told what to host, so that a replacement is told what holds by then. */
  assignmentOf(shards: readonly string[]): unknown;
  /** Ends before any worker runs, and so before any commit. */
  beforeRun(): Promise<void>;
}

/** A job's shards in worker processes, kept alive until they are stopped. No record passes through it. */
export class Supervisor implements Shards {
  readonly #plan: SupervisorPlan;
  readonly #supervision: Supervision;
  #workers: readonly SupervisedWorker[];
  /** What every worker has been told, and one that is hired later must be. */
  readonly #standing: ((worker: SupervisedWorker) => Order)[] = [];
  /** Rejects when the job must end. */
  readonly #failed = deferred<never>();
  readonly #stopped = deferred();
  #running: Promise<unknown> | undefined;
  /** Pending while a worker that dies must stay dead. */
  #restartsAllowed: Deferred<void> | undefined;
  #hired = 0;
  #hasBegun = false;

  constructor(plan: SupervisorPlan) {
    this.#failed.promise.catch(() => {}); // Whoever next waits for the workers hears of it.
    this.#plan = plan;
    this.#supervision = {
      ...plan,
      fail: this.#failed.reject,
      moved: () => this.#tellAddresses(),
      mayRestart: async () => this.#restartsAllowed?.promise,
    };
    this.#workers = plan.placement.map((shards) => this.#newWorker(shards));
    plan.launcher.dropSpares();
  }

  get workers(): readonly SupervisedWorker[] {
    return this.#workers;
  }

  /** Resolves once the workers have been told to run. Precondition: `run` has been called. */
  get running(): Promise<unknown> {
    return this.#running!;
  }

  /** Has each worker open its stores and listen. */
  host(): Promise<WorkerState[]> {
    return this.#orderForGood(({ shards }) => ({ kind: "host", assignment: this.#plan.assignmentOf(shards) }));
  }

  async openSources(): Promise<void> {
    await this.#orderForGood(() => ({ kind: "openSources" }));
  }

  async openSinks(newJob: boolean): Promise<void> {
    // To a worker that is restarted, the output is no longer there to be replaced.
    await this.#orderForGood(() => ({ kind: "openSinks", newJob: newJob && !this.#hasBegun }));
  }

  async run(): Promise<void> {
    this.#running = this.#begin();
    await this.#running;
    await Promise.race([this.#stopped.promise, this.#failed.promise]);
    await Promise.race([Promise.all(this.#workers.map((worker) => worker.stop())), this.#failed.promise]);
  }

  /** Each worker's part is as old as its last heartbeat. */
  status(): ShardStatus[] {
    return this.#workers.flatMap(
      ({ state, shards }) => state?.shards.filter(({ name }) => shards.includes(name)) ?? [],
    );
  }

  async atRest(): Promise<ShardStatus[]> {
    await this.#running;
    return restTogether(async () => (await this.#orderAll(() => ({ kind: "atRest" }))).flatMap(({ shards }) => shards));
  }

  pauseSources(): void {
    this.#orderForGood(() => ({ kind: "pauseSources" })).catch(() => {});
  }

  /** Adds workers that have no shards yet, until there are `count`. */
  hire(count: number): void {
    while (this.#workers.length < count) {
      const worker = this.#newWorker([]);
      for (const orderFor of this.#standing) void worker.order(() => orderFor(worker));
      this.#workers = [...this.#workers, worker];
    }
  }

  /** Until `reassign`, a worker that dies stays dead. */
  suspendRestarts(): void {
    this.#restartsAllowed = deferred();
  }

  /** Resolves once each worker, or its replacement, runs the shards that are now its own. Those with none are gone. */
  async reassign(placement: Placement): Promise<void> {
    for (const [index, worker] of this.#workers.entries()) worker.shards = placement[index] ?? [];
    this.#tellAddresses();
    this.#restartsAllowed?.resolve();
    const idle = this.#workers.filter(({ shards }) => shards.length === 0);
    const busy = this.#workers.filter(({ shards }) => shards.length > 0);
    await this.#orderAll(({ shards }) => ({ kind: "reassign", assignment: this.#plan.assignmentOf(shards) }), busy);
    this.#workers = busy;
    await Promise.all(idle.map((worker) => worker.retire()));
  }

  stop(): void {
    this.#stopped.resolve();
  }

  /** Resolves when no worker is left. */
  async close(): Promise<void> {
    await Promise.all(this.#workers.map((worker) => worker.close()));
  }

  #newWorker(shards: readonly string[]): SupervisedWorker {
    return new SupervisedWorker(this.#hired++, shards, this.#supervision);
  }

  async #begin(): Promise<void> {
    await this.#plan.beforeRun();
    this.#hasBegun = true;
    this.#orderForGood(() => ({ kind: "run" })).catch(() => {});
  }

  #orderForGood(orderFor: (worker: SupervisedWorker) => Order): Promise<WorkerState[]> {
    this.#standing.push(orderFor);
    return this.#orderAll(orderFor);
  }

  #orderAll(orderFor: (worker: SupervisedWorker) => Order, workers = this.#workers): Promise<WorkerState[]> {
    const answers = workers.map((worker) => worker.order(() => orderFor(worker)));
    return Promise.race([Promise.all(answers), this.#failed.promise]);
  }

  #tellAddresses(): void {
    const addresses = new Map<string, string>();
    for (const { address, shards } of this.#workers) {
      if (address !== undefined) for (const shard of shards) addresses.set(shard, address);
    }
    for (const worker of this.#workers) worker.tell({ kind: "directory", addresses });
  }
}
