import type { MapState } from "../../model/keyed-state.js";
import { MAX_TIME, type Timer } from "../../model/record.js";
import { Join, type JoinContext, type JoinRecord } from "./join.js";
import { STEP_RECORDS } from "./step.js";
import { dropBefore, earliestIn, placeOf, type Timeline } from "./timeline.js";

/** A row, or none for a deletion. */
type Version = [] | [row: unknown];
/** By the timestamps from which they hold. */
type Versions = MapState<number, Version>;

/** It exists while left records are held. `answersAt` is the time of the timer for the earliest. */
type State = [serial: number, answersAt: number];
const SERIAL = 0;
const ANSWERS_AT = 1;

type AsOfContext = JoinContext<State>;

/** A deletion is remembered this long, so that an older row which is behind cannot bring its key back. */
const DELETION_MEMORY_MS = 86_400_000;
const NEVER = Number.POSITIVE_INFINITY;

/**
 * A left record is held until the table's on-time changes up to its timestamp are in. A version is freed once the next
 * has taken over for every on-time record, and a record that is too far behind to tell without it is late.
 */
export class AsOfJoin extends Join<State> {
  constructor(
    private readonly outer: boolean,
    private readonly deleted: (row: NonNullable<unknown>) => boolean,
    lagMs: number,
  ) {
    super(lagMs);
  }

  processRecord(ctx: AsOfContext, record: JoinRecord): void {
    const { timestamp } = record;
    const { input, value } = record.value;
    const arrival = this.arrivalOf(record);
    if (timestamp < arrival && isOutdated(ctx.map("right"), timestamp, arrival)) ctx.produceTo("late", record.value);
    else if (input === "right") {
      const deletes = value === null || value === undefined || this.deleted(value);
      ctx.map<number, Version>("right").set(timestamp, deletes ? [] : [value]);
      this.scheduleFree(ctx);
    } else if (timestamp < arrival) this.answer(ctx, value, timestamp);
    else this.hold(ctx, value, timestamp);
  }

  processTimer(ctx: AsOfContext, { tag, time }: Timer): void {
    if (tag === "free") {
      const versions: Versions = ctx.map("right");
      for (let freed = 0; freed < STEP_RECORDS && this.oldestFreesAt(versions) <= time; freed++) {
        versions.delete(versions.first()![0]);
      }
      this.scheduleFree(ctx);
      return;
    }
    const held: Timeline<unknown> = ctx.map("left");
    dropBefore(held, time === MAX_TIME ? NEVER : time - this.lagMs, (value, timestamp) =>
      this.answer(ctx, value, timestamp),
    );
    if (held.size === 0) ctx.state.clear();
    else this.scheduleAnswer(ctx, ctx.state.get()!, earliestIn(held));
  }

  /** Of the table's changes with one timestamp, the last counts, so their order matters. */
  protected mustWait(_ctx: AsOfContext, record: JoinRecord): boolean {
    return record.value.input === "right" || record.timestamp < this.arrivalOf(record);
  }

  private hold(ctx: AsOfContext, value: unknown, timestamp: number): void {
    const state = ctx.state.get() ?? [0, NEVER];
    ctx.map("left").set(placeOf(timestamp, state[SERIAL]++), value);
    if (this.passed(timestamp) < state[ANSWERS_AT]) this.scheduleAnswer(ctx, state, timestamp);
    ctx.state.set(state);
  }

  private answer(ctx: AsOfContext, left: unknown, timestamp: number): void {
    const version = ctx.map<number, Version>("right").before(timestamp + 1)?.[1];
    if (version?.length === 1) ctx.produce({ left, right: version[0] }, { timestamp });
    else if (this.outer) ctx.produce({ left, right: null }, { timestamp });
  }

  private scheduleAnswer(ctx: AsOfContext, state: State, timestamp: number): void {
    state[ANSWERS_AT] = this.passed(timestamp);
    ctx.setTimer("answer", state[ANSWERS_AT]);
  }

  private scheduleFree(ctx: AsOfContext): void {
    const freesAt = this.oldestFreesAt(ctx.map("right"));
    if (freesAt !== NEVER) ctx.setTimer("free", freesAt);
  }

  private oldestFreesAt(versions: Versions): number {
    const [oldest, next] = versions;
    if (next) return this.passed(next[0]);
    return oldest?.[1].length === 0 ? this.passed(oldest[0] + DELETION_MEMORY_MS) : NEVER;
  }

  /** When every on-time record up to `timestamp` has been run. */
  private passed(timestamp: number): number {
    return Math.min(timestamp + this.lagMs + 1, MAX_TIME);
  }
}

/** Whether the key changed, or may have, after `timestamp` and before `arrival`. */
function isOutdated(versions: Versions, timestamp: number, arrival: number): boolean {
  const current = versions.before(arrival);
  const isForgotten = current === undefined || (current[1].length === 0 && arrival - current[0] > DELETION_MEMORY_MS);
  return isForgotten ? arrival - timestamp > DELETION_MEMORY_MS : current[0] > timestamp;
}
