import { invariant } from "../model/errors.js";
import type { KeyedRecord, TimeDomain } from "../model/record.js";
import type { AnyComputation, ComputationStage as ComputationPlan } from "../model/topology.js";
import { copyValue } from "../state/codec/plain-data.js";
import { expire } from "../state/collections.js";
import type { KeyRow } from "../state/key-scope.js";
import type { Table } from "../state/table.js";
import { advanceOutput } from "../watermark/holds.js";
import { ENDED, mergeProgress, NOT_STARTED } from "../watermark/progress.js";
import { tableOf } from "./broadcast-input.js";
import { ClosingGroups } from "./combining/closing-groups.js";
import { ComputationStage } from "./computation-stage.js";
import { expiryTargetOf, isExpiryTag } from "./expiry.js";
import { DEAD_LETTER } from "./handler-calls.js";
import type { StageHead } from "./head.js";
import type { Host } from "./host.js";
import type { Partials } from "./partials.js";
import { encodedPartials, forEachPartial } from "./partials.js";
import { type Emit, type Stamp, timerBranch } from "./stamp.js";
import type { Turn } from "./turn.js";

/** In place of a partition, marks a waiting entry that holds partials. */
const COMBINED = "";

/** A computation whose handlers run in the turn: a record as it arrives, or as soon as the schedule releases it. */
export class LocalStage extends ComputationStage {
  readonly #computation: AnyComputation;
  readonly #closing: ClosingGroups;
  #watermarkAtCommit = NOT_STARTED;

  constructor(host: Host, plan: ComputationPlan) {
    super(host, plan, plan.computation);
    this.#computation = plan.computation;
    const { combiner, timersAtEnd } = plan.computation;
    const closing = timersAtEnd === "discard" ? undefined : combiner?.closing;
    this.#closing = new ClosingGroups(plan.name, closing, host.limits.cacheBytes / 4);
    this.holds.push(() => this.#closing.nextTime - 1);
  }

  readonly receive: Emit = (key, value, stamp) => {
    const { ordered } = this.#computation;
    const cause = this.schedule.admit(stamp, key);
    const record = this.#recordOf(key, value, cause);
    const waits = typeof ordered === "function" ? this.calls.run("ordered", key, record, cause) : ordered === true;
    if (waits && waits !== DEAD_LETTER) {
      const { due, position, branch, timestamp } = cause;
      // A record has no origin if it was under way when an upgrade made this stage ordered. It is no partial for that.
      const partition = cause.partition === COMBINED ? this.schedule.ownOrigin : cause.partition;
      this.schedule.waiting.push([due, partition, position, branch, key, timestamp, value]);
      return;
    }
    this.received++;
    if (waits !== DEAD_LETTER) this.calls.run("record", key, record, cause);
  };

  /**
   * Shards run ahead of each other by many windows. Encoded partials that are early wait as they are, as one entry,
   * which costs far less than storing a pane and a timer for each of their keys.
   */
  absorb(partials: Partials): void {
    const { due, byKey } = partials;
    const { input } = this.schedule;
    invariant(due >= input.watermark, "combined records are not behind");
    // Where no input has a watermark, all would wait to the end, and merging them now keeps the state small.
    const isEarly = due > input.watermark && this.inputs.some(({ watermark }) => Number.isFinite(watermark));
    if (isEarly && byKey instanceof Uint8Array) this.#putInLine(partials, due);
    else if (!this.#closing.add(partials)) this.#absorbNow(partials);
  }

  /** Runs the timers and waiting records that the input's watermark has released, as far as the budget goes. */
  advance(): void {
    const { schedule, ctx } = this;
    const { input } = schedule;
    ctx.now = this.budget.now;
    mergeProgress(input, this.inputs);
    schedule.arrivesInOrder = input.sole && this.singleFeeder;
    for (;;) {
      const scheduled = schedule.nextReleased();
      const closesAt = this.#closing.nextTime;
      const next = closesAt <= input.watermark && closesAt < scheduled ? closesAt : scheduled;
      if (next === ENDED) {
        ctx.watermark = input.watermark;
        break;
      }
      if (this.budget.exhausted) break;
      if (next > ctx.watermark) ctx.watermark = next;
      if (next === closesAt) this.#closeNextGroup();
      else if (schedule.timerIsNext) this.#fireNext("event");
      else this.#releaseNext();
    }
    advanceOutput(this.outputs.progress, input, this.holds);
  }

  endTurn(): void {
    this.ctx.now = this.budget.now;
    while (this.nextWallTime <= this.budget.now && !this.budget.exhausted) this.#fireNext("wall");
  }

  /** A group that the next turn is likely to close, going by how far this one got, is stored as it is. */
  override seal(turn: Turn): StageHead {
    const { watermark } = this.schedule.input;
    const step = watermark - this.#watermarkAtCommit;
    this.#watermarkAtCommit = watermark;
    this.#storeClosingGroups(step > 0 ? watermark + step : NOT_STARTED);
    return super.seal(turn);
  }

  override get nextTimer(): number {
    return Math.min(super.nextTimer, this.#closing.nextTime);
  }

  get keys(): Table<KeyRow> {
    return this.scope.keys;
  }

  view(key: string): unknown {
    const { ctx } = this;
    this.#storeClosingGroups();
    const { watermark } = ctx;
    ctx.watermark = this.schedule.floors.clockOf(key, watermark);
    this.scope.enter(key);
    try {
      return copyValue(this.#computation.view ? this.#computation.view(ctx) : ctx.state.get());
    } finally {
      ctx.watermark = watermark;
      ctx.producedLength = 0;
      this.scope.leave();
    }
  }

  #recordOf(key: string, value: unknown, { timestamp, due }: Stamp): KeyedRecord<unknown> {
    return { key, value, timestamp, due, behind: timestamp < this.schedule.floors.clockOf(key, this.ctx.watermark) };
  }

  #putInLine(partials: Partials, due: number): void {
    this.schedule.waiting.push([
      due,
      COMBINED,
      partials.group,
      "",
      "",
      partials.recordCount,
      encodedPartials(partials, this.name),
    ]);
  }

  #absorbNow(partials: Partials): void {
    const { schedule } = this;
    const { group, due } = partials;
    const position = schedule.nextPosition;
    this.received += partials.recordCount;
    forEachPartial(partials, (partial, key) => {
      this.budget.spent++;
      this.calls.run("partial", key, [partial, group], schedule.causeAt(due, due, schedule.ownOrigin, position, key));
    });
  }

  /** Gives just what absorbing the group and firing its timers would, in the same order and with the same origins. */
  #closeNextGroup(): void {
    const { schedule } = this;
    const group = this.#closing.takeNext();
    const { id, tag, time, pieces } = group;
    if (schedule.nextTimer("event") === time) {
      // Some key has a part of the group in its state.
      for (const piece of pieces) this.#absorbNow(piece);
      return;
    }
    this.#closing.forEachMerged(group, (partial, key) => {
      this.budget.spent++;
      const cause = schedule.causeAt(time, time - 1, schedule.ownOrigin, time, timerBranch("", key, tag));
      this.calls.run("closing", key, [partial, id], cause);
    });
    for (const piece of pieces) this.received += piece.recordCount;
  }

  /** Groups that close by `carryUntil` go to the head of the line, and so return at once. The rest are absorbed. */
  #storeClosingGroups(carryUntil = NOT_STARTED): void {
    while (this.#closing.nextTime !== ENDED) {
      const { time, pieces } = this.#closing.takeNext();
      for (const piece of pieces) {
        if (time <= carryUntil) this.#putInLine(piece, Math.min(piece.due, this.schedule.input.watermark - 1));
        else this.#absorbNow(piece);
      }
    }
  }

  #releaseNext(): void {
    const entry = this.schedule.waiting.pop();
    this.budget.spent++;
    if (entry[1] === COMBINED) {
      const [due, , group, , , recordCount, byKey] = entry;
      const partials = { group, due, recordCount, byKey } as Partials;
      if (!this.#closing.add(partials)) this.#absorbNow(partials);
      return;
    }
    const table = tableOf(entry);
    if (table !== undefined) {
      this.tables.get(table)!.release(entry);
      return;
    }
    const [due, partition, position, branch, key, timestamp, value] = entry;
    const cause = this.schedule.causeAt(timestamp as number, due, partition, position, branch);
    this.received++;
    this.calls.run("record", key, this.#recordOf(key, value, cause), cause);
  }

  #fireNext(domain: TimeDomain): void {
    const { schedule, scope } = this;
    this.budget.spent++;
    const timer = schedule.takeTimer(domain);
    if (timer === undefined) return;
    const { tag, time } = timer;
    if (isExpiryTag(tag)) {
      scope.enter(schedule.timerKey);
      expire(scope, expiryTargetOf(tag));
      scope.leave();
      return;
    }
    const cause = schedule.causeOf(timer);
    if (cause) this.calls.run("timer", schedule.timerKey, { tag, time, domain }, cause);
  }
}
