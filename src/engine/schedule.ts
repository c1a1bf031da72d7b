import type { TimeDomain } from "../model/record.js";
import type { ComputationStage as ComputationPlan } from "../model/topology.js";
import type { KeyScope } from "../state/key-scope.js";
import { compareText, DurableQueue, type QueueOrder } from "../timers/durable-queue.js";
import { type DueTimer, Timers } from "../timers/timers.js";
import { ENDED, type Progress, progressFrom } from "../watermark/progress.js";
import { isExpiryTag } from "./expiry.js";
import { Floors } from "./floors.js";
import type { StageHead } from "./head.js";
import type { Host } from "./host.js";
import { KeyCensus } from "./monitor/key-census.js";
import type { StageOutputs } from "./stage-outputs.js";
import { Stamp, timerBranch } from "./stamp.js";

/** A record in line. It is released by its first four elements. */
export type Waiting = readonly [
  due: number,
  partition: string,
  position: number,
  branch: string,
  key: string,
  ...rest: unknown[],
];

const DUE_THEN_ORIGIN: QueueOrder<Waiting> = {
  compare: (a, b) => a[0] - b[0] || compareText(a[1], b[1]) || a[2] - b[2] || compareText(a[3], b[3]),
  width: 4,
};

/** A stage's timers and waiting records, and the rules of time that say which of them is next, and when. */
export class Schedule {
  /** The merged progress of the stage's inputs. */
  readonly input: Progress;
  readonly floors: Floors;
  readonly timers: Timers;
  readonly census = new KeyCensus();
  readonly waiting: DurableQueue<Waiting>;
  /** Sorts after every source's partitions, since a timer at T follows the records of T - 1. */
  readonly ownOrigin: string;
  /** True when no record that is still to come can belong before one that waits at the watermark. */
  arrivesInOrder = false;
  /** Which kind `nextReleased` found. */
  timerIsNext = false;
  /** The key of the timer that was last taken. */
  timerKey = "";
  droppedTimers: number;
  tableChanges: number;
  readonly serialBase: number;
  readonly #scope: KeyScope;
  readonly #outputs: StageOutputs;
  readonly #discardsAtEnd: boolean;
  readonly #drainsAtEnd: boolean;
  readonly #cause = new Stamp();

  constructor({ cache }: Host, plan: ComputationPlan, head: StageHead, scope: KeyScope, outputs: StageOutputs) {
    const watermark = Math.max(head.input, head.clock, head.output.watermark);
    this.input = { ...progressFrom(), watermark, highest: head.output.highest };
    this.floors = new Floors(head.floors);
    this.tableChanges = head.tableChanges;
    this.serialBase = head.serialBase;
    this.timers = new Timers(cache, plan.name, scope);
    this.waiting = new DurableQueue(cache, `${plan.name}/waiting`, DUE_THEN_ORIGIN);
    this.ownOrigin = `\uffff${plan.name}`;
    this.droppedTimers = head.droppedTimers;
    this.#scope = scope;
    this.#outputs = outputs;
    this.#discardsAtEnd = plan.computation.timersAtEnd === "discard";
    this.#drainsAtEnd = plan.computation.timersAtEnd === "drain";
  }

  /** The stamp that an arriving record is run with. A change to a table has no `key` of this stage's. */
  admit(stamp: Stamp, key?: string): Stamp {
    if (key !== undefined) this.census.note(key);
    const earliest = key === undefined ? this.input.watermark : this.floors.inputOf(key, this.input.watermark);
    if (stamp.due >= earliest) return stamp;
    // Its sender was idle, and cannot reopen what has closed since.
    return Object.assign(this.#cause, stamp, { due: earliest });
  }

  /** A position for an origin of the stage's own. It grows with whatever the stage produces. */
  get nextPosition(): number {
    return this.serialBase + this.#outputs.total;
  }

  /** The time of the next event-time timer or waiting record, or infinity unless the watermark has released it. */
  nextReleased(): number {
    const { watermark } = this.input;
    const timerTime = this.nextTimer("event");
    const recordDue = this.waiting.nextTime;
    this.timerIsNext = timerTime <= recordDue;
    if (this.timerIsNext) return timerTime <= watermark ? timerTime : ENDED;
    return recordDue <= (this.arrivesInOrder ? watermark : watermark - 1) ? recordDue : ENDED;
  }

  nextTimer(domain: TimeDomain): number {
    const discards = this.#discardsAtEnd && this.input.watermark === ENDED && this.waiting.nextTime === ENDED;
    return discards ? ENDED : this.timers.nextTime(domain);
  }

  /** Removes the next timer. Undefined if that had been cleared or moved. Precondition: `nextTimer` is finite. */
  takeTimer(domain: TimeDomain): DueTimer | undefined {
    const wake = this.timers.popWake(domain);
    this.timerKey = wake[2];
    this.#scope.enter(this.timerKey);
    const timer = this.timers.take(domain, wake);
    this.#scope.leave();
    return timer;
  }

  /** Undoes `takeTimer`. */
  putBack(timer: DueTimer): void {
    const origin = timer.origin ?? [this.ownOrigin, timer.time, ""];
    this.#scope.enter(this.timerKey);
    this.timers.set(timer.tag, timer.time, timer.domain, {
      due: timer.due,
      isTimer: timer.setByTimer,
      origin: () => origin,
    });
    this.#scope.leave();
  }

  /** The stamp that the timer just taken is run with. Undefined when it is dropped, and counted, instead. */
  causeOf(timer: DueTimer): Stamp | undefined {
    if (this.#isPastEnd(timer)) {
      this.droppedTimers++;
      return undefined;
    }
    const isWall = timer.domain === "wall";
    const due = isWall ? Math.max(timer.due, this.#outputs.progress.watermark) : timer.due;
    // A wall timer may be set for one time again and again, and what it produces must still have origins of its own.
    const [partition, position, parent] = timer.origin ?? [this.ownOrigin, isWall ? this.nextPosition : timer.time, ""];
    const branch = timerBranch(parent, this.timerKey, timer.tag);
    return this.causeAt(isWall ? due : timer.time, due, partition, position, branch);
  }

  causeAt(timestamp: number, due: number, partition: string, position: number, branch: string): Stamp {
    const cause = this.#cause;
    cause.timestamp = timestamp;
    cause.due = due;
    cause.partition = partition;
    cause.position = position;
    cause.branch = branch;
    return cause;
  }

  flush(): void {
    this.timers.flush();
    this.waiting.flush();
  }

  /** Timers set by timers stop with the input, or one that renews itself would never let the job end. */
  #isPastEnd(timer: DueTimer): boolean {
    if (!timer.setByTimer || this.input.watermark !== ENDED || isExpiryTag(timer.tag)) return false;
    return timer.domain === "wall" || (timer.time > this.input.highest && !this.#drainsAtEnd);
  }
}
