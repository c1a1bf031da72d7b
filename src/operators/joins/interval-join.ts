import { MAX_TIME, type Timer } from "../../model/record.js";
import { Join, type JoinContext, type JoinKind, type JoinRecord, keepsUnmatched, type Side } from "./join.js";
import { STEP_RECORDS } from "./step.js";
import { dropBefore, earliestIn, placeBefore, placeOf, type Timeline, timestampAt } from "./timeline.js";

/** A right record matches when `left - beforeMs <= right <= left + afterMs`. Either may be infinite. */
export interface Interval {
  readonly beforeMs: number;
  readonly afterMs: number;
}

type Held = [value: unknown, matched: boolean];

/** A record on its way through its partners. `from` is the place of the next. */
type Search = [side: Side, value: unknown, timestamp: number, from: string];

/** `freesAt` is the time of the timer that frees records. While there is a `search`, the key's records wait. */
type State = [serial: number, freesAt: number, search: Search | undefined];
const SERIAL = 0;
const FREES_AT = 1;
const SEARCH = 2;

type IntervalContext = JoinContext<State>;

interface SideRule {
  readonly name: Side;
  readonly other: Side;
  /** How much earlier, and how much later, a partner of this side's record may be. */
  readonly backMs: number;
  readonly aheadMs: number;
  readonly outer: boolean;
}

const NEVER = Number.POSITIVE_INFINITY;
/** Records that owe no result are freed together, on the next whole second. */
const TIDY_MS = 1000;

/**
 * A record is held until no on-time partner can come, and each pair is produced by whichever of the two is run second.
 * An on-time record finds the same partners whenever it is run, so it does not wait.
 */
export class IntervalJoin extends Join<State> {
  private readonly left: SideRule;
  private readonly right: SideRule;

  constructor(kind: JoinKind, { beforeMs, afterMs }: Interval, lagMs: number) {
    super(lagMs);
    const ruleOf = (name: Side, other: Side, backMs: number, aheadMs: number): SideRule => {
      return { name, other, backMs, aheadMs, outer: keepsUnmatched(kind, name) };
    };
    this.left = ruleOf("left", "right", beforeMs, afterMs);
    this.right = ruleOf("right", "left", afterMs, beforeMs);
  }

  processRecord(ctx: IntervalContext, record: JoinRecord): void {
    const { timestamp } = record;
    const { input, value } = record.value;
    const side = this.ruleOf(input);
    const arrival = this.arrivalOf(record);
    // A partner whose time had passed by the record's arrival may not have been freed yet, and must not count.
    const earliest = Math.max(timestamp, arrival) - side.backMs;
    const hasPartners = ctx.map(side.other).size > 0;
    const matched = hasPartners && this.search(ctx, [input, value, timestamp, placeBefore(earliest)], record.due);
    if (timestamp + side.aheadMs >= arrival) this.hold(ctx, side, timestamp, [value, matched]);
    else if (!matched) ctx.produceTo("late", record.value);
  }

  processTimer(ctx: IntervalContext, { tag, time }: Timer): void {
    const state = ctx.state.get()!;
    if (tag === "search") {
      const search = state[SEARCH]!;
      state[SEARCH] = undefined;
      this.search(ctx, search, time);
      return;
    }
    state[FREES_AT] = Math.min(this.free(ctx, this.left, time), this.free(ctx, this.right, time));
    if (state[FREES_AT] !== NEVER) ctx.setTimer("free", state[FREES_AT]);
    else if (this.view(ctx) === undefined) ctx.state.clear();
  }

  /** A search that may take several steps is run in its turn, so that nothing else of its key comes between them. */
  protected mustWait(ctx: IntervalContext, record: JoinRecord): boolean {
    if (record.timestamp < this.arrivalOf(record)) return true;
    const { name, other } = this.ruleOf(record.value.input);
    if (ctx.map(other).size > STEP_RECORDS) return true;
    return ctx.map(name).size > STEP_RECORDS && ctx.state.get()![SEARCH] !== undefined;
  }

  /** Produces one step's worth of a record's pairs, and says whether there were any. */
  private search(ctx: IntervalContext, [name, value, timestamp, from]: Search, due: number): boolean {
    const side = this.ruleOf(name);
    const partners: Timeline<Held> = ctx.map(side.other);
    let found = 0;
    for (const [place, partner] of partners.entries({ from, to: placeBefore(timestamp + side.aheadMs + 1) })) {
      if (found++ === STEP_RECORDS) {
        ctx.state.get()![SEARCH] = [name, value, timestamp, place];
        ctx.setTimer("search", due);
        break;
      }
      partner[1] = true;
      ctx.produce(pair(name, value, partner[0]), { timestamp: Math.max(timestamp, timestampAt(place)) });
    }
    return found > 0;
  }

  private hold(ctx: IntervalContext, side: SideRule, timestamp: number, held: Held): void {
    const state = ctx.state.get() ?? [0, NEVER, undefined];
    ctx.map<string, Held>(side.name).set(placeOf(timestamp, state[SERIAL]++), held);
    const freesAt = this.freesAt(side, timestamp);
    if (freesAt < state[FREES_AT]) {
      state[FREES_AT] = freesAt;
      ctx.setTimer("free", freesAt);
    }
    ctx.state.set(state);
  }

  /** Frees one step's worth of the records whose time has passed, and returns when to go on. */
  private free(ctx: IntervalContext, side: SideRule, time: number): number {
    if (side.aheadMs === NEVER) return NEVER;
    const records: Timeline<Held> = ctx.map(side.name);
    const oldestKept = time === MAX_TIME ? NEVER : time - this.lagMs - side.aheadMs;
    dropBefore(records, oldestKept, ([value, matched], timestamp) => {
      if (side.outer && !matched) ctx.produce(pair(side.name, value, null), { timestamp });
    });
    return this.freesAt(side, earliestIn(records));
  }

  private freesAt(side: SideRule, timestamp: number): number {
    const passed = timestamp + side.aheadMs + this.lagMs + 1;
    if (passed === NEVER) return NEVER;
    return Math.min(side.outer ? passed : Math.ceil(passed / TIDY_MS) * TIDY_MS, MAX_TIME);
  }

  private ruleOf(side: Side): SideRule {
    return side === "left" ? this.left : this.right;
  }
}

function pair(side: Side, value: unknown, partner: unknown): object {
  return side === "left" ? { left: value, right: partner } : { left: partner, right: value };
}
