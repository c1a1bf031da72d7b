import { MillraceError } from "../../model/errors.js";
import { isTime } from "../../model/record.js";
import type { Grid } from "../windows/grid.js";
import { Join, type JoinContext, type JoinKind, type JoinRecord, keepsUnmatched } from "./join.js";
import { STEP_RECORDS } from "./step.js";
import { dropBefore, earliestIn, placeBefore, placeOf, type Timeline } from "./timeline.js";

/** The places of the next pair to produce. */
type Cursor = [left: string, right: string];

/** `window` is the earliest that holds a record and has not closed, and has a `cursor` once it is closing. */
type State = [serial: number, window: number, cursor: Cursor | undefined];
const SERIAL = 0;
const WINDOW = 1;
const CURSOR = 2;

type WindowContext = JoinContext<State>;

/** Stands in for the side that a window lacks. */
const MISSING: readonly [string, null][] = [["", null]];

/** A record is stored once, however many windows it is in. A window's pairs are produced when it closes. */
export class WindowJoin extends Join<State> {
  constructor(
    private readonly kind: JoinKind,
    private readonly grid: Grid,
    lagMs: number,
  ) {
    super(lagMs);
  }

  processRecord(ctx: WindowContext, record: JoinRecord): void {
    const { grid } = this;
    const { timestamp } = record;
    const last = grid.lastWindow(grid.axis.positionAt(timestamp));
    const first = firstWindowAt(grid, Math.max(timestamp, this.arrivalOf(record)));
    if (!isTime(grid.axis.instantAt(first)) || !isTime(this.closesAt(last))) {
      const advice = "check the unit of its time: timestamps are milliseconds";
      throw new MillraceError("FIX_INPUT", `the record's window is outside the range of dates; ${advice}`);
    }
    if (first > last) {
      ctx.produceTo("late", record.value);
      return;
    }
    const state = ctx.state.get() ?? [0, Number.POSITIVE_INFINITY, undefined];
    ctx.map(record.value.input).set(placeOf(timestamp, state[SERIAL]++), record.value.value);
    if (first < state[WINDOW]) this.scheduleClose(ctx, state, first);
    ctx.state.set(state);
  }

  processTimer(ctx: WindowContext): void {
    const { grid } = this;
    const state = ctx.state.get()!;
    const window = state[WINDOW];
    const [start, end] = [grid.axis.instantAt(window), grid.axis.instantAt(window + grid.size)];
    const unfinished = this.producePairs(ctx, start, end, state[CURSOR]);
    const nextStart = grid.axis.instantAt(window + grid.slide);
    const earliest = unfinished ? start : Math.min(free(ctx.map("left"), nextStart), free(ctx.map("right"), nextStart));
    if (unfinished || earliest < nextStart) {
      state[CURSOR] = unfinished ?? [placeBefore(end), placeBefore(end)];
      this.scheduleClose(ctx, state, window);
    } else if (earliest === Number.POSITIVE_INFINITY) ctx.state.clear();
    else {
      state[CURSOR] = undefined;
      this.scheduleClose(ctx, state, Math.max(window + grid.slide, firstWindowAt(grid, earliest)));
    }
  }

  /** A record that has missed only some of its windows must stay out of those, so it waits until they have closed. */
  protected mustWait(_ctx: WindowContext, record: JoinRecord): boolean {
    const arrival = this.arrivalOf(record);
    if (record.timestamp >= arrival) return false;
    const { grid } = this;
    return firstWindowAt(grid, record.timestamp) < firstWindowAt(grid, arrival);
  }

  /** Produces one step's worth of a window's pairs. Returns where to go on, if there are more. */
  private producePairs(ctx: WindowContext, start: number, end: number, cursor: Cursor | undefined): Cursor | undefined {
    const [from, to] = [placeBefore(start), placeBefore(end)];
    if (cursor?.[0] === to) return undefined;
    const lefts: Timeline<unknown> = ctx.map("left");
    const rights: Timeline<unknown> = ctx.map("right");
    // What came before the window has been freed, so its own records are the earliest.
    const [hasLeft, hasRight] = [earliestIn(lefts) < end, earliestIn(rights) < end];
    const onlySide = hasLeft ? "left" : "right";
    if (!(hasLeft && hasRight) && !((hasLeft || hasRight) && keepsUnmatched(this.kind, onlySide))) return undefined;

    const bounds = { start: new Date(start), end: new Date(end) };
    const stamp = { timestamp: end - 1 };
    let [fromLeft, fromRight] = cursor ?? [from, from];
    let produced = 0;
    for (const [leftPlace, left] of hasLeft ? lefts.entries({ from: fromLeft, to }) : MISSING) {
      for (const [rightPlace, right] of hasRight ? rights.entries({ from: fromRight, to }) : MISSING) {
        if (produced++ === STEP_RECORDS) return [leftPlace, rightPlace];
        ctx.produce({ left, right, start: bounds.start, end: bounds.end }, stamp);
      }
      fromRight = from;
    }
    return undefined;
  }

  private scheduleClose(ctx: WindowContext, state: State, window: number): void {
    state[WINDOW] = window;
    ctx.setTimer("close", this.closesAt(window));
  }

  private closesAt(window: number): number {
    return this.grid.axis.instantAt(window + this.grid.size) + this.lagMs;
  }
}

/** The earliest window that ends after `instant`. */
function firstWindowAt(grid: Grid, instant: number): number {
  return grid.firstWindow(grid.axis.positionAt(instant));
}

/** Returns the earliest timestamp that is left. */
function free(records: Timeline<unknown>, before: number): number {
  dropBefore(records, before);
  return earliestIn(records);
}
