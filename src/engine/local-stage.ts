import { invariant } from "../model/errors.js";
import type { KeyedRecord, TimeDomain } from "../model/record.js";
import type { AnyComputation, ComputationStage as ComputationPlan } from "../model/topology.js";
import { Decoder } from "../state/codec/decoder.js";
import { copyValue } from "../state/codec/plain-data.js";
import { expire } from "../state/collections.js";
import type { KeyRow } from "../state/key-scope.js";
import type { Table } from "../state/table.js";
import { advanceOutput } from "../watermark/holds.js";
import { ENDED, mergeProgress, NOT_STARTED } from "../watermark/progress.js";
import type { Partials } from "./bundle.js";
import { ComputationStage } from "./computation-stage.js";
import { expiryTargetOf, isExpiryTag } from "./expiry.js";
import { DEAD_LETTER } from "./handler-calls.js";
import type { Host } from "./host.js";
import type { Emit, Stamp } from "./stamp.js";

/** In place of a partition, marks a waiting entry that holds partials. */
const COMBINED = "";

/** A computation whose handlers run in the turn: a record as it arrives, or as soon as the schedule releases it. */
export class LocalStage extends ComputationStage {
  readonly #computation: AnyComputation;

  constructor(host: Host, plan: ComputationPlan) {
    super(host, plan, plan.computation);
    this.#computation = plan.computation;
  }

  readonly receive: Emit = (key, value, stamp) => {
    const { ordered } = this.#computation;
    const cause = this.schedule.admit(stamp);
    const record = this.#recordOf(key, value, cause);
    const waits = typeof ordered === "function" ? this.calls.run("ordered", key, record, cause) : ordered === true;
    if (waits && waits !== DEAD_LETTER) {
      const { due, partition, position, branch, timestamp } = cause;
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
    const { group, due, recordCount, byKey } = partials;
    const { input, waiting } = this.schedule;
    invariant(due >= input.watermark, "combined records are not behind");
    const isEarly = due > input.watermark && input.watermark !== NOT_STARTED;
    if (isEarly && byKey instanceof Uint8Array) waiting.push([due, COMBINED, group, "", "", recordCount, byKey]);
    else this.#absorbNow(partials);
  }

  /** Runs the timers and waiting records that the input's watermark has released, as far as the budget goes. */
  advance(): void {
    const { schedule, ctx } = this;
    const { input } = schedule;
    ctx.now = this.budget.now;
    mergeProgress(input, this.inputs);
    schedule.arrivesInOrder = input.sole && this.singleFeeder;
    for (;;) {
      const next = schedule.nextReleased();
      if (next === ENDED) {
        ctx.watermark = input.watermark;
        break;
      }
      if (this.budget.exhausted) break;
      if (next > ctx.watermark) ctx.watermark = next;
      if (schedule.timerIsNext) this.#fireNext("event");
      else this.#releaseNext();
    }
    advanceOutput(this.outputs.progress, input, this.holds);
  }

  endTurn(): void {
    this.ctx.now = this.budget.now;
    while (this.nextWallTime <= this.budget.now && !this.budget.exhausted) this.#fireNext("wall");
  }

  get keys(): Table<KeyRow> {
    return this.scope.keys;
  }

  view(key: string): unknown {
    const { ctx } = this;
    this.scope.enter(key);
    try {
      return copyValue(this.#computation.view ? this.#computation.view(ctx) : ctx.state.get());
    } finally {
      ctx.producedLength = 0;
      this.scope.leave();
    }
  }

  #recordOf(key: string, value: unknown, { timestamp, due }: Stamp): KeyedRecord<unknown> {
    return { key, value, timestamp, due, behind: timestamp < this.ctx.watermark };
  }

  #absorbNow({ group, due, recordCount, byKey }: Partials): void {
    const { schedule } = this;
    const absorbOne = (partial: unknown, key: string): void => {
      this.budget.spent++;
      this.calls.run("partial", key, [partial, group], schedule.causeAt(due, due, schedule.ownOrigin, due, key));
    };
    this.received += recordCount;
    if (!(byKey instanceof Uint8Array)) byKey.forEach(absorbOne);
    else {
      for (const decoder = new Decoder(byKey); !decoder.done; ) {
        const key = decoder.read() as string;
        absorbOne(decoder.read(), key);
      }
    }
  }

  #releaseNext(): void {
    const entry = this.schedule.waiting.pop();
    if (entry[1] === COMBINED) {
      const [due, , group, , , recordCount, byKey] = entry;
      this.#absorbNow({ group, due, recordCount: recordCount as number, byKey: byKey as Uint8Array });
      return;
    }
    const [due, partition, position, branch, key, timestamp, value] = entry;
    const cause = this.schedule.causeAt(timestamp as number, due, partition, position, branch);
    this.budget.spent++;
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
