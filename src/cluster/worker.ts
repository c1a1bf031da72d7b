import type { ShardControl } from "../rpc/shards/control.js";
import type { JobProbe } from "../vitals/vitals.js";
import { WITNESS_METHODS, type Witness } from "../vitals/witness.js";
import type { ShardLoad } from "./autoscale/load.js";
import { CallLine, standIn } from "./call-line.js";
import { HEARTBEAT_MS } from "./limits.js";
import { type Addresses, type FromWorker, type Order, packError, type ToWorker, type WorkerState } from "./messages.js";
import type { MoveHost } from "./move-host.js";
import { dieWithSupervisor } from "./orphan-watchdog.js";
import type { Shards } from "./shards.js";
import { forgetYoungHeapFlag } from "./young-heap.js";

/** What a worker's shards may ask of the supervisor. */
export interface Surroundings {
  readonly control: ShardControl;
  readonly probe: JobProbe;
  addressOf(shard: string): string | undefined;
  warn(message: string): void;
}

export interface HostedShards {
  readonly shards: Shards;
  readonly witness: Witness;
  readonly addresses: Addresses;
  /** Once its sources are open, an input of theirs that cannot be read twice. */
  pipe(): string | undefined;
  loads(): readonly ShardLoad[];
  moves(): Promise<MoveHost>;
  reassign(assignment: unknown): Promise<void>;
  close(): Promise<void>;
}

export type OpenShards = (assignment: unknown, surroundings: Surroundings) => Promise<HostedShards>;

/**
 * The life of a worker process: builds the job with `load`, then does as it is ordered. Resolves when it is told
 * to quit. Must be called before the process first waits, or it misses messages.
 */
export function workForSupervisor(load: (job: unknown) => Promise<OpenShards>): Promise<void> {
  // Ctrl-C and service managers signal the whole group. The supervisor hears it too, and stops all in good order.
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {});
  forgetYoungHeapFlag();
  dieWithSupervisor(Number(process.argv[2]));
  return new Promise((quit) => {
    const worker = new Worker(load, quit);
    process.on("message", (message: ToWorker) => worker.hear(message));
    process.on("uncaughtException", reportFailure);
    setInterval(() => send({ kind: "heartbeat", state: worker.state() }), HEARTBEAT_MS);
  });
}

function send(message: FromWorker): void {
  process.send?.(message, undefined, undefined, () => {});
}

function reportFailure(error: unknown): void {
  send({ kind: "failure", error: packError(error) });
}

class Worker {
  readonly #load: (job: unknown) => Promise<OpenShards>;
  readonly #quit: () => void;
  #open: OpenShards | undefined;
  #hosted: HostedShards | undefined;
  #directory: ReadonlyMap<string, string> = new Map();
  #running: Promise<unknown> | undefined;
  /** Ends with the last order so far. After a failure it stays rejected, so no further order is carried out. */
  #queue: Promise<void> = Promise.resolve();
  /** A move's call waits for the orders before it, and holds up none after it. A look waits for none. */
  readonly #line = new CallLine(send, async (method) => {
    if (!WITNESS_METHODS.some((name) => name === method)) return this.#queue.then(() => this.#hosted!.moves());
    if (!this.#hosted) throw new Error("its worker is starting");
    return this.#hosted.witness;
  });

  constructor(load: (job: unknown) => Promise<OpenShards>, quit: () => void) {
    this.#load = load;
    this.#quit = quit;
  }

  state(): WorkerState | undefined {
    const hosted = this.#hosted;
    if (!hosted) return undefined;
    return { shards: hosted.shards.status(), addresses: hosted.addresses, pipe: hosted.pipe(), loads: hosted.loads() };
  }

  hear(message: ToWorker): void {
    if (message.kind === "job") this.#enqueue(() => this.#build(message.job));
    else if (message.kind === "order") this.#enqueue(() => this.#obey(message.id, message.order));
    else if (message.kind === "directory") this.#directory = message.addresses;
    else if (message.kind === "quit") void Promise.allSettled([this.#hosted?.close()]).then(this.#quit);
    else this.#line.hear(message);
  }

  async #build(job: unknown): Promise<void> {
    this.#open = await this.#load(job);
  }

  #enqueue(step: () => Promise<void>): void {
    this.#queue = this.#queue.then(step);
    this.#queue.catch(reportFailure);
  }

  async #obey(id: number, order: Order): Promise<void> {
    const answer = (): void => send({ kind: "answer", id, state: this.state()! });
    if (order.kind === "host") {
      this.#hosted = await this.#open!(order.assignment, {
        control: standIn(["list", "move"], (method, args) => this.#line.call(method, args)),
        probe: standIn(["vitals", "ownVitals", "key"], (method, args) => this.#line.call(method, args)),
        addressOf: (shard) => this.#directory.get(shard),
        warn: (message) => send({ kind: "warning", message }),
      });
      this.#setTitle();
      return answer();
    }
    const { shards } = this.#hosted!;
    switch (order.kind) {
      case "openSources":
        await shards.openSources();
        break;
      case "openSinks":
        await shards.openSinks(order.newJob);
        break;
      case "run":
        // Answered first, since the first turn may be the one that hangs.
        answer();
        this.#running = shards.run();
        this.#running.catch(reportFailure);
        return;
      case "reassign":
        await this.#hosted!.reassign(order.assignment);
        this.#setTitle();
        break;
      case "atRest":
        void shards.atRest().then(answer);
        return;
      case "pauseSources":
        shards.pauseSources();
        break;
      case "stop":
        shards.stop();
        await this.#running;
    }
    answer();
  }

  #setTitle(): void {
    process.title = ["millrace worker", ...this.#hosted!.shards.status().map(({ name }) => name)].join(" ");
  }
}
