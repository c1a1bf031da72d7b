import type { ShardStatus } from "../engine/shard-status.js";
import type { Order, WorkerState } from "./messages.js";
import { restTogether } from "./rest.js";
import type { Shards } from "./shards.js";
import { SupervisedWorker, type Supervision } from "./supervised-worker.js";

export interface SupervisorPlan extends Pick<Supervision, "launcher" | "hangMs" | "warn"> {
  /** For each worker, the shards that it hosts. */
  readonly workers: readonly (readonly string[])[];
  /** Ends before any worker runs, and so before any commit. */
  beforeRun(): Promise<void>;
}

/** A job's shards in worker processes, kept alive until they are stopped. No record passes through it. */
export class Supervisor implements Shards {
  readonly #plan: SupervisorPlan;
  readonly #workers: SupervisedWorker[];
  /** Rejects when the job must end. */
  readonly #failed: Promise<never>;
  readonly #stopped: Promise<unknown>;
  #running: Promise<unknown> | undefined;
  #hasBegun = false;
  #stop = (): void => {};

  constructor(plan: SupervisorPlan) {
    let fail = (_: Error): void => {};
    this.#failed = new Promise((_, reject) => {
      fail = reject;
    });
    this.#failed.catch(() => {}); // Whoever next waits for the workers hears of it.
    this.#stopped = new Promise<void>((resolve) => {
      this.#stop = resolve;
    });
    this.#plan = plan;
    const supervision = { ...plan, fail, moved: (): void => this.#tellAddresses() };
    this.#workers = plan.workers.map((shards) => new SupervisedWorker(shards, supervision));
  }

  /** Has each worker open its stores and listen. A replacement is given what `assignmentOf` says by then. */
  host(assignmentOf: (worker: number) => unknown): Promise<WorkerState[]> {
    return this.#orderAll((worker) => ({ kind: "host", assignment: assignmentOf(worker) }));
  }

  async openSources(): Promise<void> {
    await this.#orderAll(() => ({ kind: "openSources" }));
  }

  async openSinks(newJob: boolean): Promise<void> {
    // To a worker that is restarted, the output is no longer there to be replaced.
    await this.#orderAll(() => ({ kind: "openSinks", newJob: newJob && !this.#hasBegun }));
  }

  async run(): Promise<void> {
    this.#running = this.#begin();
    await this.#running;
    await Promise.race([this.#stopped, this.#failed]);
    await Promise.race([Promise.all(this.#workers.map((worker) => worker.stop())), this.#failed]);
  }

  /** Each worker's part is as old as its last heartbeat. */
  status(): ShardStatus[] {
    return this.#workers.flatMap(({ state }) => state?.shards ?? []);
  }

  async atRest(): Promise<ShardStatus[]> {
    await this.#running;
    return restTogether(async () => (await this.#orderAll(() => ({ kind: "atRest" }))).flatMap(({ shards }) => shards));
  }

  pauseSources(): void {
    for (const worker of this.#workers) void worker.order(() => ({ kind: "pauseSources" }));
  }

  stop(): void {
    this.#stop();
  }

  /** Resolves when no worker is left. */
  async close(): Promise<void> {
    await Promise.all(this.#workers.map((worker) => worker.close()));
  }

  async #begin(): Promise<void> {
    await this.#plan.beforeRun();
    this.#hasBegun = true;
    for (const worker of this.#workers) void worker.order(() => ({ kind: "run" }));
  }

  #orderAll(orderFor: (worker: number) => Order): Promise<WorkerState[]> {
    const answers = this.#workers.map((worker, index) => worker.order(() => orderFor(index)));
    return Promise.race([Promise.all(answers), this.#failed]);
  }

  #tellAddresses(): void {
    const addresses = new Map<string, string>();
    for (const [index, { address }] of this.#workers.entries()) {
      if (address !== undefined) for (const shard of this.#plan.workers[index]!) addresses.set(shard, address);
    }
    for (const worker of this.#workers) worker.tell({ kind: "directory", addresses });
  }
}
