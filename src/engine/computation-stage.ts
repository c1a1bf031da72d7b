import { invariant } from "../model/errors.js";
import type { KeyedRecord, TimeDomain } from "../model/record.js";
import type { AnyComputation, ComputationStage as ComputationPlan } from "../model/topology.js";
import { copyValue } from "../state/codec/plain-data.js";
import { expire } from "../state/collections.js";
import { type KeyRow, KeyScope } from "../state/key-scope.js";
import type { Table } from "../state/table.js";
import { compareText, DurableQueue, type QueueOrder } from "../timers/durable-queue.js";
import { type DueTimer, Timers } from "../timers/timers.js";
import { advanceOutput, type Hold } from "../watermark/holds.js";
import { ENDED, mergeProgress, type Progress, progressFrom } from "../watermark/progress.js";
import type { Budget } from "./budget.js";
import type { BundleTarget } from "./bundle.js";
import { HandlerContext } from "./context.js";
import { expiryTargetOf, isExpiryTag } from "./expiry.js";
import { HandlerCalls } from "./handler-calls.js";
import { type StageHead, stageHead } from "./head.js";
import type { Host } from "./host.js";
import { StageOutputs } from "./stage-outputs.js";
import { type Emit, Stamp, timerBranch } from "./stamp.js";

type Waiting = readonly [
  due: number,
  partition: string,
  position: number,
  branch: string,
  key: string,
  timestamp: number,
  value: unknown,
];

const DUE_THEN_ORIGIN: QueueOrder<Waiting> = {
  compare: (a, b) => a[0] - b[0] || compareText(a[1], b[1]) || a[2] - b[2] || compareText(a[3], b[3]),
  width: 4,
};

/** One shard's part of a computation: decides when each record and timer is run. */
export class ComputationStage implements BundleTarget {
  readonly name: string;
  readonly outputs: StageOutputs;
  /** The progress of each stream that feeds this stage, on each shard. */
  readonly inputs: Progress[] = [];
  /** True when one stage feeds this one, so that its `sole` speaks for all the input. */
  singleFeeder = false;
  readonly #computation: AnyComputation;
  readonly #budget: Budget;
  readonly #scope: KeyScope;
  readonly #timers: Timers;
  readonly #waiting: DurableQueue<Waiting>;
  readonly #ctx: HandlerContext;
  readonly #calls: HandlerCalls;
  readonly #input: Progress;
  readonly #cause = new Stamp();
  /** Sorts after every source's partitions, since a timer at T follows the records of T - 1. */
  readonly #ownOrigin: string;
  readonly #holds: readonly Hold[] = [
    () => this.#waiting.nextTime,
    () => (this.#discardsTimers ? ENDED : this.#timers.nextTime("event") - 1),
    // Wall timers hold nothing while the input runs, but the end must wait for them.
    () => (this.#ending && this.#timers.nextTime("wall") !== ENDED ? this.outputs.progress.watermark : ENDED),
  ];
  #received: number;
  #droppedTimers: number;

  constructor(host: Host, plan: ComputationPlan) {
    const { cache } = host;
    const head = stageHead(host.head, plan.name);
    this.name = plan.name;
    this.outputs = new StageOutputs(head);
    this.#computation = plan.computation;
    this.#budget = host.budget;
    this.#received = head.received;
    this.#droppedTimers = head.droppedTimers;
    this.#ownOrigin = `\uffff${plan.name}`;
    this.#input = { ...progressFrom(), watermark: Math.max(head.clock, head.output.watermark) };
    this.#scope = new KeyScope(cache, plan.name);
    this.#timers = new Timers(cache, plan.name, this.#scope);
    this.#waiting = new DurableQueue(cache, `${plan.name}/waiting`, DUE_THEN_ORIGIN);
    this.#ctx = new HandlerContext(this.#scope, this.#timers, this.outputs, plan.computation);
    this.#ctx.watermark = head.clock;
    const parts = { cache, scope: this.#scope, ctx: this.#ctx, outputs: this.outputs };
    this.#calls = new HandlerCalls(plan.name, plan.computation, parts);
  }

  readonly receive: Emit = (key, value, stamp) => {
    const { ordered } = this.#computation;
    const { timestamp } = stamp;
    let cause = stamp;
    if (stamp.due < this.#input.watermark) {
      // Its sender was idle, and cannot reopen what has closed since.
      cause = Object.assign(this.#cause, stamp, { due: this.#input.watermark });
    }
    this.#received++;
    const record = this.#recordOf(key, value, cause);
    const waits = typeof ordered === "function" ? this.#calls.run("ordered", key, record, cause) : ordered === true;
    if (waits) this.#waiting.push([cause.due, cause.partition, cause.position, cause.branch, key, timestamp, value]);
    else if (waits !== undefined) this.#calls.run("record", key, record, cause);
  };

  absorb(key: string, partial: unknown, due: number): void {
    invariant(due >= this.#input.watermark, "combined records are not behind");
    this.#calls.run("partial", key, partial, this.#causeAt(due, due, this.#ownOrigin, due, key));
  }

  countCombined(records: number): void {
    this.#received += records;
  }

  /** Runs the timers and waiting records that the input's watermark has released, as far as the budget goes. */
  advance(): void {
    const input = this.#input;
    const ctx = this.#ctx;
    ctx.now = this.#budget.now;
    mergeProgress(input, this.inputs);
    // More records may come that are due at the watermark, unless they are known to come in order.
    const lastReleased = input.sole && this.singleFeeder ? input.watermark : input.watermark - 1;
    for (;;) {
      const timerTime = this.#discardsTimers ? ENDED : this.#timers.nextTime("event");
      const recordDue = this.#waiting.nextTime;
      const next = Math.min(timerTime, recordDue);
      if (next === ENDED || next > (timerTime === next ? input.watermark : lastReleased)) {
        ctx.watermark = input.watermark;
        break;
      }
      if (this.#budget.exhausted) break;
      if (next > ctx.watermark) ctx.watermark = next;
      if (timerTime === next) this.#fireNext("event");
      else this.#releaseNext();
    }
    advanceOutput(this.outputs.progress, input, this.#holds);
  }

  /** When `fireWallTimers` next has something to do. At the end of the input, wall timers do not wait. */
  get nextWallTime(): number {
    const next = this.#discardsTimers ? ENDED : this.#timers.nextTime("wall");
    return this.#ending && next !== ENDED ? this.#budget.now : next;
  }

  fireWallTimers(hasUnits: () => boolean): void {
    this.#ctx.now = this.#budget.now;
    while (this.nextWallTime <= this.#budget.now && hasUnits()) this.#fireNext("wall");
  }

  get keys(): Table<KeyRow> {
    return this.#scope.keys;
  }

  /** A copy of what the computation shows of a key's state. */
  view(key: string): unknown {
    const ctx = this.#ctx;
    this.#scope.enter(key);
    try {
      return copyValue(this.#computation.view ? this.#computation.view(ctx) : ctx.state.get());
    } finally {
      ctx.producedLength = 0;
      this.#scope.leave();
    }
  }

  seal(): StageHead {
    this.#timers.flush();
    this.#waiting.flush();
    const counts = { received: this.#received, droppedTimers: this.#droppedTimers };
    return { name: this.name, clock: this.#ctx.watermark, ...counts, ...this.outputs.snapshot() };
  }

  /** The input has ended, and every record has been run. */
  get #ending(): boolean {
    return this.#ctx.watermark === ENDED && !this.#discardsTimers;
  }

  get #discardsTimers(): boolean {
    if (this.#input.watermark !== ENDED) return false;
    return this.#computation.timersAtEnd === "discard" && this.#waiting.nextTime === ENDED;
  }

  #recordOf(key: string, value: unknown, { timestamp, due }: Stamp): KeyedRecord<unknown> {
    return { key, value, timestamp, due, behind: timestamp < this.#ctx.watermark };
  }

  #releaseNext(): void {
    const [due, partition, position, branch, key, timestamp, value] = this.#waiting.pop();
    const cause = this.#causeAt(timestamp, due, partition, position, branch);
    this.#budget.spent++;
    this.#calls.run("record", key, this.#recordOf(key, value, cause), cause);
  }

  #fireNext(domain: TimeDomain): void {
    const wake = this.#timers.popWake(domain);
    const key = wake[2];
    this.#budget.spent++;
    this.#scope.enter(key);
    const timer = this.#timers.take(domain, wake);
    const isExpiry = timer !== undefined && isExpiryTag(timer.tag);
    if (isExpiry) expire(this.#scope, expiryTargetOf(timer.tag));
    this.#scope.leave();
    if (timer === undefined || isExpiry) return;
    if (this.#isPastEnd(timer)) {
      this.#droppedTimers++;
      return;
    }
    const { tag, time } = timer;
    const due = domain === "wall" ? Math.max(timer.due, this.outputs.progress.watermark) : timer.due;
    const [partition, position, branch] = timer.origin ?? [this.#ownOrigin, time, ""];
    const cause = this.#causeAt(
      domain === "wall" ? due : time,
      due,
      partition,
      position,
      timerBranch(branch, key, tag),
    );
    this.#calls.run("timer", key, { tag, time, domain }, cause);
  }

  /** Timers set by timers stop with the input, or one that renews itself would never let the job end. */
  #isPastEnd(timer: DueTimer): boolean {
    if (!timer.setByTimer || this.#input.watermark !== ENDED) return false;
    return timer.domain === "wall" || timer.time > this.#input.highest;
  }

  #causeAt(timestamp: number, due: number, partition: string, position: number, branch: string): Stamp {
    const cause = this.#cause;
    cause.timestamp = timestamp;
    cause.due = due;
    cause.partition = partition;
    cause.position = position;
    cause.branch = branch;
    return cause;
  }
}
