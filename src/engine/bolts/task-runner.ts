import type { Bolt, BoltPlan, Tuple } from "../../model/bolt.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import { handlerError, isPromise, isUsersError, show } from "../handler-error.js";
import type { Host } from "../host.js";
import type { Collector } from "./collector.js";
import { HeldTuple, UNANCHORED } from "./held-tuple.js";
import { type TaskSurroundings, taskHandle } from "./task-handle.js";

/** One task of a bolt: runs its tuples in the order of their arrival, as many at a time as `concurrency` allows. */
export class TaskRunner {
  waitingCount = 0;
  readonly #host: Host;
  readonly #plan: BoltPlan;
  readonly #where: string;
  readonly #collector: Collector;
  readonly #signal: AbortSignal;
  readonly #bolt: Bolt<Tuple<unknown>>;
  /** Those whose promises are pending, the oldest first. */
  readonly #running = new Set<HeldTuple>();
  #first: HeldTuple | undefined;
  #last: HeldTuple | undefined;
  /** Stands for the tick that is due or running. A tick takes a place as a tuple does, ahead of those that wait. */
  #tick: HeldTuple | undefined;

  constructor(host: Host, name: string, plan: BoltPlan, index: number, around: TaskSurroundings) {
    this.#host = host;
    this.#plan = plan;
    this.#where = `task ${index} of bolt ${JSON.stringify(name)}`;
    this.#collector = around.collector;
    this.#signal = around.signal;
    try {
      this.#bolt = checkedBolt(plan.start(taskHandle(index, around)), plan);
    } catch (error) {
      throw this.#stopped("could not start", error);
    }
  }

  get isIdle(): boolean {
    return this.#running.size === 0 && !this.#first && !this.#tick;
  }

  /** When the oldest promise is given up. */
  get deadline(): number {
    for (const { since } of this.#running) return since + this.#plan.timeoutMs;
    return Number.POSITIVE_INFINITY;
  }

  get runningCount(): number {
    return this.#running.size;
  }

  take(tuple: HeldTuple): void {
    tuple.since = this.#host.budget.now;
    if (!this.#first && !this.#tick && this.#running.size < this.#plan.concurrency) {
      this.#execute(tuple);
      return;
    }
    if (this.#first) this.#last!.next = tuple;
    else this.#first = tuple;
    this.#last = tuple;
    this.waitingCount++;
  }

  askForTick(): void {
    if (this.#bolt.tick) this.#tick ??= new HeldTuple(undefined, "", 0, UNANCHORED);
  }

  /** Gives up the promises that are overdue, and begins what there is room for. */
  proceed(now: number): void {
    const { timeoutMs, concurrency } = this.#plan;
    while (this.#running.size > 0 && this.deadline <= now) {
      const [tuple] = this.#running;
      this.#running.delete(tuple!);
      if (tuple === this.#tick) this.#tick = undefined;
      else this.#collector.fail(tuple!, `execute took longer than ${timeoutMs} ms`, "expired");
    }
    while (this.#running.size < concurrency && !this.#collector.isFull) {
      const tuple = this.#tick && !this.#running.has(this.#tick) ? this.#tick : this.#takeWaiting();
      if (!tuple) return;
      // Its tree has timed out by now, and to run it as well as its replay would only lengthen the queue.
      const isStale = tuple.claim !== undefined && now - tuple.since >= timeoutMs;
      tuple.since = now;
      if (isStale) this.#collector.fail(tuple, `it waited longer than ${timeoutMs} ms`, "expired");
      else this.#execute(tuple);
    }
  }

  #takeWaiting(): HeldTuple | undefined {
    const tuple = this.#first;
    if (!tuple) return undefined;
    this.#first = tuple.next;
    tuple.next = undefined;
    this.waitingCount--;
    return tuple;
  }

  #execute(tuple: HeldTuple): void {
    let result: unknown;
    try {
      result = tuple === this.#tick ? this.#bolt.tick!() : this.#bolt.execute(tuple);
    } catch (error) {
      this.#threw(tuple, error);
      return;
    }
    if (isPromise(result)) this.#await(tuple, result);
    else this.#returned(tuple);
  }

  #await(tuple: HeldTuple, result: PromiseLike<unknown>): void {
    this.#running.add(tuple);
    Promise.resolve(result).then(
      () => this.#afterPromise(tuple, false, undefined),
      (error: unknown) => this.#afterPromise(tuple, true, error),
    );
  }

  #afterPromise(tuple: HeldTuple, wasRejected: boolean, error: unknown): void {
    if (this.#signal.aborted || !this.#running.delete(tuple)) return;
    try {
      if (wasRejected) this.#threw(tuple, error);
      else this.#returned(tuple);
      if (this.#first || this.#tick) this.proceed(this.#host.clock.now());
      this.#host.wake();
    } catch (fatal) {
      this.#host.fail(fatal);
    }
  }

  #returned(tuple: HeldTuple): void {
    if (tuple === this.#tick) this.#tick = undefined;
    else if (!this.#plan.acksItself) this.#collector.ack(tuple);
  }

  /** Throws when no tuple can take the blame. */
  #threw(tuple: HeldTuple, error: unknown): void {
    if (tuple === this.#tick) throw this.#stopped("failed in tick", error);
    if (tuple.status === "acked" || !isUsersError(error)) {
      throw handlerError(this.#where, "", `tuple ${show(tuple.value)}, which it had acknowledged`, error);
    }
    this.#collector.fail(tuple, error, "failed");
  }

  #stopped(what: string, cause: unknown): unknown {
    if (!isUsersError(cause)) return cause;
    return new MillraceError("FIX_HANDLER", `${this.#where} ${what}: ${messageOf(cause)}`, { cause });
  }
}

function checkedBolt(bolt: Bolt<Tuple<unknown>>, { tickMs }: BoltPlan): Bolt<Tuple<unknown>> {
  if (isPromise(bolt)) {
    bolt.then(undefined, () => {});
    throw new TypeError("its function returned a promise; keep what is to be awaited, and await it in execute");
  }
  if (typeof bolt?.execute !== "function") throw new TypeError("its function must return { execute(tuple) { … } }");
  if (Number.isFinite(tickMs) && !bolt.tick) throw new TypeError("it has the option tick, but no tick function");
  return bolt;
}
