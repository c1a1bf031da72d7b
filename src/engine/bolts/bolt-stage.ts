import type { BoltPlan } from "../../model/bolt.js";
import { invariant } from "../../model/errors.js";
import type { ComputationStage as ComputationPlan } from "../../model/topology.js";
import type { KeyRow } from "../../state/key-scope.js";
import type { Table } from "../../state/table.js";
import type { CallsReading } from "../../vitals/shard-vitals.js";
import { ENDED, mergeProgress } from "../../watermark/progress.js";
import { CallingStage } from "../calling-stage.js";
import type { Host } from "../host.js";
import type { Layout } from "../layout.js";
import type { Emit } from "../stamp.js";
import { Collector } from "./collector.js";
import { HeldTuple, UNANCHORED } from "./held-tuple.js";
import { addressOf, slotOfTask } from "./task-keys.js";
import { TaskRunner } from "./task-runner.js";

/** With this many tuples waiting for their tasks, the stages upstream wait. */
const MAX_WAITING = 16_384;

interface Route {
  readonly runner: TaskRunner;
  readonly input: string;
}

/**
 * One shard's tasks of a bolt. Unlike the other calling stages it stores no tuple: what a crash takes is replayed by
 * its spout, or under at-most-once is lost.
 */
export class BoltStage extends CallingStage {
  readonly #host: Host;
  readonly #bolt: BoltPlan;
  readonly #ownTasks: readonly number[];
  readonly #collector: Collector;
  readonly #stopper = new AbortController();
  readonly #runners = new Map<number, TaskRunner>();
  readonly #routes = new Map<string, Route>();
  /** `"ending"` is from the last tick on. */
  #phase: "new" | "running" | "ending" | "ended";
  #nextTickAt = ENDED;
  #lingersUntil = 0;

  constructor(host: Host, plan: ComputationPlan, bolt: BoltPlan, layout: Layout) {
    super(host, plan);
    this.#host = host;
    this.#bolt = bolt;
    this.#ownTasks = Array.from({ length: bolt.tasks }, (_, task) => task).filter(
      (task) => layout.shardAt(plan.name, slotOfTask(task, bolt.tasks)).name === host.name,
    );
    this.#collector = new Collector(host, plan.name, this.outputs);
    this.#phase = this.outputs.progress.watermark === ENDED ? "ended" : "new";
  }

  readonly receive: Emit = (key, value, { timestamp }) => {
    const { runner, input } = this.#routes.get(key) ?? this.#addRoute(key);
    const { tracker } = this.#host;
    const collector = this.#collector;
    const tuple = new HeldTuple(value, input, timestamp, tracker ? tracker.anchors : UNANCHORED);
    this.received++;
    collector.openCount++;
    collector.isAttended = true;
    runner.take(tuple);
    if (tuple.status !== "acked") {
      this.#lingersUntil = this.budget.now + this.#bolt.timeoutMs;
      tuple.claim = tracker?.claim();
      tuple.anchors = tuple.claim ? [tuple.claim] : UNANCHORED;
    }
    if (!collector.isEmpty) collector.deliver();
    collector.isAttended = false;
  };

  advance(): void {
    const { input } = this.schedule;
    const { now } = this.budget;
    mergeProgress(input, this.inputs);
    this.ctx.watermark = input.watermark;
    if (this.#phase === "new") this.#start();
    // The second test is for a clock that has been set back.
    if (now >= this.#nextTickAt || (this.#nextTickAt !== ENDED && this.#nextTickAt - now > this.#bolt.tickMs)) {
      this.#tick(now + this.#bolt.tickMs);
    }
    this.#proceed();
    if (input.watermark === ENDED) this.#approachEnd();
    this.advanceOutput();
  }

  endTurn(): void {}

  get drained(): boolean {
    for (const runner of this.#runners.values()) if (!runner.isIdle) return false;
    return this.#collector.isEmpty;
  }

  /** With no tracker, no spout waits for the tuples that a bolt keeps. So the bolt does, as long as a spout would. */
  override get lingers(): boolean {
    return !this.#host.tracker && this.#collector.openCount > 0 && this.budget.now < this.#lingersUntil;
  }

  override get full(): boolean {
    let waiting = 0;
    for (const { waitingCount } of this.#runners.values()) waiting += waitingCount;
    return waiting >= MAX_WAITING;
  }

  override get nextWallTime(): number {
    let time = this.lingers ? Math.min(this.#lingersUntil, this.#nextTickAt) : this.#nextTickAt;
    for (const { deadline } of this.#runners.values()) time = Math.min(time, deadline);
    return time;
  }

  /** Tuples keep no order in time, so a bolt holds nothing back but the end. */
  protected get earliestCallDue(): number {
    const holdsEnd = this.schedule.input.watermark === ENDED && this.#phase !== "ended";
    return holdsEnd ? this.outputs.progress.watermark : ENDED;
  }

  get keys(): Table<KeyRow> {
    return this.scope.keys;
  }

  view(): undefined {
    return undefined;
  }

  readCalls(): CallsReading {
    let [outstanding, waiting] = [0, 0];
    let oldest: CallsReading["oldest"];
    for (const [task, { runningCount, waitingCount, deadline }] of this.#runners) {
      outstanding += runningCount;
      waiting += waitingCount;
      const sinceMs = deadline - this.#bolt.timeoutMs;
      if (runningCount > 0 && sinceMs < (oldest?.sinceMs ?? ENDED))
        oldest = { key: `task ${task}`, sinceMs, attempts: 1 };
    }
    return { outstanding, waiting, oldest };
  }

  close(): void {
    this.#stopper.abort();
  }

  /** Not in the constructor, so that user code runs only once the shard does. */
  #start(): void {
    const { tasks: count, tickMs } = this.#bolt;
    const { outputs, scope } = this;
    const map = this.ctx.map<string | number, unknown>("state");
    const around = { count, collector: this.#collector, outputs, scope, map, signal: this.#stopper.signal };
    for (const task of this.#ownTasks) {
      this.#runners.set(task, new TaskRunner(this.#host, this.name, this.#bolt, task, around));
    }
    this.#phase = "running";
    if (this.#runners.size > 0) this.#nextTickAt = this.budget.now + tickMs;
  }

  #addRoute(key: string): Route {
    if (this.#phase === "new") this.#start();
    const { task, input } = addressOf(key);
    const runner = this.#runners.get(task);
    invariant(runner !== undefined, `shard ${this.#host.name} runs task ${task} of ${this.name}`);
    const route = { runner, input: this.#bolt.inputs[input]! };
    this.#routes.set(key, route);
    return route;
  }

  #tick(nextAt: number): void {
    this.#nextTickAt = nextAt;
    for (const runner of this.#runners.values()) runner.askForTick();
  }

  #proceed(): void {
    const collector = this.#collector;
    if (!collector.isEmpty) collector.deliver();
    for (const runner of this.#runners.values()) if (!runner.isIdle) runner.proceed(this.budget.now);
    // Its tasks have stopped for want of room, and nothing else need come to start them again.
    if (collector.isFull) this.#host.wake();
    if (!collector.isEmpty) collector.deliver();
  }

  #approachEnd(): void {
    if (this.#phase === "running" && this.drained) {
      this.#phase = "ending";
      this.#tick(ENDED);
      this.#proceed();
    }
    if (this.#phase === "ending" && this.drained && !this.lingers) this.#phase = "ended";
  }
}
