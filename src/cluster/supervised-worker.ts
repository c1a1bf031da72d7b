import { MillraceError } from "../model/errors.js";
import type { Trouble } from "../model/trouble.js";
import type { ShardControl } from "../rpc/shards/control.js";
import type { JobProbe } from "../vitals/vitals.js";
import { type Post, WITNESS_METHODS, type Witness } from "../vitals/witness.js";
import { CallLine, standIn } from "./call-line.js";
import { HEARTBEAT_MS } from "./limits.js";
import { type FromWorker, type Order, type ToWorker, unpackError, type WorkerState } from "./messages.js";
import { MOVE_HOST_METHODS, type MoveHost } from "./move-host.js";
import { MOST_DEATHS, RestartPolicy } from "./restart-policy.js";
import type { Launcher, WorkerProcess } from "./worker-process.js";

/** Loading code and checking a store hold the event loop up for long, so a worker that is starting gets more time. */
const STARTING_PATIENCE = 6;
/** How long a worker whose job has failed gets to finish the line that it is writing. */
const QUIT_MS = 2000;

export interface Supervision {
  readonly launcher: Launcher;
  /** A worker that is silent for this long is taken to hang. */
  readonly hangMs: number;
  /** Takes the requests that clients make of a worker. */
  readonly control: ShardControl;
  readonly probe: JobProbe;
  /** Resolves when a dead worker may be replaced. */
  mayRestart(): Promise<void>;
  warn(message: string, worker?: string): void;
  /** The job must end. */
  fail(error: Error): void;
  /** The worker has begun or ceased to listen. */
  moved(): void;
}

interface StandingOrder {
  /** Made afresh for each process that it is given to. */
  readonly order: () => Order;
  readonly answered: (state: WorkerState) => void;
}

/** One process in the place of a worker. */
interface Life {
  readonly process: WorkerProcess;
  readonly line: CallLine;
  /** Counted in our own ticks, of which there are none while we are paused ourselves. */
  silentMs: number;
  /** Undefined until its shards run. */
  runningMs?: number;
  /** Why we killed it. */
  verdict?: { readonly words: string; readonly cause?: Error };
}

/** A worker that outlives its processes: each replacement is given the orders so far, and so comes to the same point. */
export class SupervisedWorker {
  /** The latest that any of its processes has told. */
  state: WorkerState | undefined;
  /** Where its peers reach it. Undefined while it is down. */
  address: string | undefined;
  /** Reaches whichever process it has at the time of each call. */
  readonly moves = standIn<MoveHost>(MOVE_HOST_METHODS, (method, args) =>
    this.#life ? this.#life.line.call(method, args) : Promise.reject(new Error(`${this.#name} is down`)),
  );
  readonly #label: string;
  #shards: readonly string[];
  readonly #supervision: Supervision;
  readonly #orders = new Map<number, StandingOrder>();
  #policy = new RestartPolicy();
  #nextId = 0;
  #life: Life | undefined;
  #lastDeath: Trouble | undefined;
  #restarts = 0;
  #restart: NodeJS.Timeout | undefined;
  /** Set once it is to stop, after which it is not restarted. */
  #onStopped: (() => void) | undefined;
  #hasStopped = false;
  #closing = false;

  constructor(number: number, shards: readonly string[], supervision: Supervision) {
    this.#label = `worker ${number}`;
    this.#shards = shards;
    this.#supervision = supervision;
    this.#start();
  }

  get shards(): readonly string[] {
    return this.#shards;
  }

  /** Its new shards have other counts, by which progress cannot be compared with the old. */
  set shards(shards: readonly string[]) {
    if (shards.join() !== this.#shards.join()) this.#policy = new RestartPolicy();
    this.#shards = shards;
  }

  get pid(): number | undefined {
    return this.#life?.process.pid;
  }

  get post(): Post {
    const line = this.#life?.line;
    const witness = line
      ? standIn<Witness>(WITNESS_METHODS, (method, args) => line.call(method, args))
      : `its worker ${this.#lastDeath?.message ?? "has stopped"}`;
    return {
      name: this.#label,
      witness,
      shards: this.#shards,
      address: this.address,
      restarts: this.#restarts,
      lastDeath: this.#lastDeath,
    };
  }

  /** Resolves when one of its processes has carried the order out. */
  order(order: () => Order): Promise<WorkerState> {
    return new Promise((answered) => {
      const id = this.#nextId++;
      this.#orders.set(id, { order, answered });
      this.tell({ kind: "order", id, order: order() });
    });
  }

  tell(message: ToWorker): void {
    this.#life?.process.send(message);
  }

  /** Also resolves if it is down or dies: what it has committed and not written is left to the next run. */
  stop(): Promise<void> {
    clearTimeout(this.#restart);
    return new Promise((resolve) => {
      this.#onStopped = resolve;
      if (!this.#life) resolve();
      void this.order(() => ({ kind: "stop" })).then(() => {
        this.#hasStopped = true;
        resolve();
      });
    });
  }

  /** Resolves when its process is gone, and its stores are free. */
  async close(): Promise<void> {
    this.#closing = true;
    clearTimeout(this.#restart);
    if (!this.#life) return;
    const { process, runningMs } = this.#life;
    process.send({ kind: "quit" });
    const timeout = this.#hasStopped
      ? undefined
      : setTimeout(() => process.kill(), runningMs === undefined ? 0 : QUIT_MS);
    await process.ended;
    clearTimeout(timeout);
  }

  /** Closes it while the job goes on. Whoever waits for it is told that it has no shards. */
  async retire(): Promise<void> {
    await this.close();
    for (const { answered } of this.#orders.values())
      answered({ shards: [], addresses: {}, pipe: undefined, loads: [] });
  }

  get #name(): string {
    return this.#shards.length > 0 ? `the worker for ${this.#shards.join(", ")}` : "a new worker";
  }

  #start(): void {
    if (this.#closing || this.#onStopped) return;
    const { launcher, control, probe } = this.#supervision;
    if (this.#lastDeath) this.#restarts++;
    const process = launcher.launch();
    const line = new CallLine(
      (message) => process.send(message),
      async (method) => (method in probe ? probe : control),
    );
    const life: Life = { process, line, silentMs: 0 };
    this.#life = life;
    const ticker = setInterval(() => this.#tick(life), HEARTBEAT_MS);
    void life.process.ended.then((words) => {
      clearInterval(ticker);
      line.cut(new Error(`${this.#name} ${life.verdict?.words ?? words}`));
      this.#bury(life.verdict ?? { words });
    });
    life.process.listen((message) => life === this.#life && this.#hear(life, message));
    for (const [id, { order }] of this.#orders) this.tell({ kind: "order", id, order: order() });
  }

  #tick(life: Life): void {
    life.silentMs += HEARTBEAT_MS;
    const limitMs = this.#supervision.hangMs * (life.runningMs === undefined ? STARTING_PATIENCE : 1);
    if (life.runningMs !== undefined) life.runningMs += HEARTBEAT_MS;
    if (life.silentMs > limitMs) this.#kill(life, { words: `hung for ${limitMs / 1000}s (--hang-timeout)` });
  }

  #kill(life: Life, verdict: Life["verdict"]): void {
    life.verdict ??= verdict;
    life.process.kill();
  }

  #hear(life: Life, message: FromWorker): void {
    life.silentMs = 0;
    if (message.kind === "warning") this.#supervision.warn(message.message, this.#label);
    else if (message.kind === "call" || message.kind === "return") life.line.hear(message);
    else if (message.kind === "failure") {
      if (this.#closing) return;
      const cause = unpackError(message.error);
      // One that was hired for a move, and cannot load the pipeline say, ends only that move.
      if (this.#shards.length === 0) this.#kill(life, { words: `failed: ${cause.message}`, cause });
      // Ours say what the user must do, and would only come again. Any other is a crash.
      else if (message.error.ours) this.#supervision.fail(cause);
      else this.#kill(life, { words: `crashed on an uncaught error: ${cause.message}`, cause });
    } else if (message.state) {
      this.#learn(life, message.state);
      if (message.kind === "answer") this.#noteAnswer(life, message.id, message.state);
    }
  }

  #learn(life: Life, state: WorkerState): void {
    this.state = state;
    const done = state.shards.flatMap(({ stages }) => stages).reduce((sum, { received }) => sum + received, 0);
    const isOfItsShards = state.shards.every(({ name }) => this.#shards.includes(name));
    if (isOfItsShards) this.#policy.noteProgress(done, life.runningMs ?? 0);
    if (this.#lastDeath !== undefined) this.#refuseLostInput();
    this.#moveTo(state.addresses.peers);
  }

  #noteAnswer(life: Life, id: number, state: WorkerState): void {
    const { order, answered } = this.#orders.get(id)!;
    const { kind } = order();
    if (kind === "run") life.runningMs = 0;
    if (kind === "atRest" || kind === "reassign") this.#orders.delete(id);
    answered(state);
  }

  #moveTo(address: string | undefined): void {
    if (address === this.address) return;
    this.address = address;
    this.#supervision.moved();
  }

  #bury({ words, cause }: NonNullable<Life["verdict"]>): void {
    this.#life = undefined;
    this.#moveTo(undefined);
    if (this.#closing || this.#onStopped) this.#onStopped?.();
    else this.#replace(words, cause);
  }

  #replace(death: string, cause: Error | undefined): void {
    this.#lastDeath = { sinceMs: Date.now(), message: death };
    if (this.#refuseLostInput()) return;
    const delayMs = this.#policy.noteDeath();
    if (delayMs === undefined) {
      const loop = `${this.#name} died ${MOST_DEATHS} times without getting any further; the last time it ${death}`;
      const wayOut = "Nothing committed is lost: mend the cause, and run the job again";
      this.#supervision.fail(new MillraceError("FIX_HANDLER", `${loop}. ${wayOut}`, { cause }));
    } else {
      this.#supervision.warn(
        `${this.#name} ${death}; restarting it${delayMs > 0 ? ` in ${delayMs}ms` : ""}`,
        this.#label,
      );
      this.#restart = setTimeout(() => this.#supervision.mayRestart().then(() => this.#start()), delayMs);
    }
  }

  /** What a dead process had read from a pipe and not committed is gone, so going on would give wrong results. */
  #refuseLostInput(): boolean {
    const pipe = this.state?.pipe;
    if (pipe === undefined) return false;
    const problem = `${this.#name} ${this.#lastDeath!.message} while it read ${pipe}, which cannot be read again`;
    this.#supervision.fail(new MillraceError("FIX_INPUT", `${problem}. To survive that, read from a file`));
    return true;
  }
}
