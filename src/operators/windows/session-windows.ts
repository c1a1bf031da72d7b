import type { Combiner } from "../../model/combiner.js";
import type { MapState } from "../../model/keyed-state.js";
import type { KeyedRecord, Timer } from "../../model/record.js";
import type { Cells, Row } from "../aggregates/columns.js";
import type { Timing } from "./trigger.js";
import type { SessionRule } from "./window.js";
import type { WindowComputation, WindowContext, WindowStage } from "./window-stage.js";

/** `results` is how many have been produced with these bounds. `news` is for `TriggeredSessions`. */
export type Session = [end: number, cells: Cells, results: number, news?: unknown];

/** By start. They never overlap. */
type Sessions = MapState<number, Session>;

/** Records that are less than a gap apart, and so belong to one session. */
type Burst = [first: number, last: number, cells: Cells];

/** A session's timers are tagged with its start; the one that closes it, with this as well. */
const CLOSE = " close";

/**
 * Session windows. Each record is a session one gap long, which joins those that it overlaps.
 *
 * With a longest length, where one session is cut decides where the next starts, so records come in event-time order.
 * A record that is behind moves no cut: where joining would make a session too long, it stops at the next one.
 */
export class SessionWindows<In> implements WindowComputation<In> {
  readonly ordered: WindowComputation<In>["ordered"];
  readonly combiner: Combiner<In, Burst, WindowContext<In>> | undefined;
  private readonly gapMs: number;
  private readonly maxLengthMs: number;

  constructor(
    { gapMs, maxLengthMs }: SessionRule,
    protected readonly stage: WindowStage<In>,
  ) {
    this.gapMs = gapMs;
    this.maxLengthMs = maxLengthMs;
    const isCut = Number.isFinite(maxLengthMs);
    // Otherwise a record that is on time touches only sessions that have not fired, and may come as early as it likes.
    this.ordered = isCut || ((_ctx, record) => record.due > record.timestamp + stage.lagMs);
    this.combiner = isCut || stage.trigger ? undefined : this.burstCombiner();
  }

  processRecord(ctx: WindowContext<In>, record: KeyedRecord<In>): void {
    const sessions: Sessions = ctx.map("sessions");
    const { timestamp } = record;
    // The session that the record lies in, and the first that starts less than a gap after it.
    let own = sessions.before(timestamp + this.gapMs);
    let next: typeof own;
    for (; own && own[0] > timestamp; own = sessions.before(own[0])) next = own;
    if (own && own[1][0] <= timestamp) own = undefined;

    const start = own ? own[0] : timestamp;
    const limit = start + this.maxLengthMs;
    const joined = next && next[1][0] <= limit ? next : undefined;
    const reach = joined ? joined[1][0] : Math.min(next ? next[0] : timestamp + this.gapMs, limit);
    const end = own ? Math.max(own[1][0], reach) : reach;
    if (this.stage.closesAt(end) <= record.due) {
      ctx.produceTo("late", record.value, { timestamp });
      return;
    }

    const session = own?.[1] ?? joined?.[1] ?? [end, this.stage.columns.create(), 0];
    if (own === undefined || end > session[0]) {
      if (own) this.leaveBounds(ctx, start, session);
      if (joined) {
        this.leaveBounds(ctx, joined[0], joined[1]);
        if (own) this.merge(session, joined[1]);
        this.forget(ctx, joined[0]);
      }
      session[0] = end;
      this.schedule(ctx, start, end, record.due);
    }
    this.add(ctx, start, session, record);
    if (own === undefined) sessions.set(start, session);
  }

  processTimer(ctx: WindowContext<In>, timer: Timer): void {
    const sessions: Sessions = ctx.map("sessions");
    const start = Number.parseInt(timer.tag, 10);
    const session = sessions.get(start)!;
    if (!timer.tag.endsWith(CLOSE)) this.produce(ctx, start, session, "on-time");
    if (timer.time < this.stage.closesAt(session[0])) return;
    if (this.stage.hasFinalOutput) this.stage.produceFinal(ctx, start, session[0], session[1]);
    sessions.delete(start);
  }

  view(ctx: WindowContext<In>): Row[] | undefined {
    return this.stage.view(this.openSessions(ctx));
  }

  /** Adds a record that the bounds already hold, and produces the session at once if its end has passed. */
  protected add(ctx: WindowContext<In>, start: number, session: Session, record: KeyedRecord<In>): void {
    this.stage.columns.add(session[1], record.value, record.timestamp);
    if (this.stage.firesAt(session[0]) <= record.due) this.produce(ctx, start, session, "late");
  }

  protected merge(session: Session, other: Session): void {
    this.stage.columns.merge(session[1], other[1]);
  }

  protected forget(ctx: WindowContext<In>, start: number): void {
    ctx.map("sessions").delete(start);
    ctx.clearTimer(String(start));
    if (this.stage.latenessMs > 0) ctx.clearTimer(start + CLOSE);
  }

  protected produce(ctx: WindowContext<In>, start: number, session: Session, _timing: Timing): void {
    this.stage.produce(ctx, start, session[0], session[1], session[2]++);
  }

  /** The session's bounds are about to change, so its last result, if it has one, is withdrawn. */
  protected leaveBounds(ctx: WindowContext<In>, start: number, session: Session): void {
    if (session[2] > 0) this.stage.retract(ctx, this.stage.row(ctx.key, start, session[0], session[1]));
    session[2] = 0;
  }

  private burstCombiner(): Combiner<In, Burst, WindowContext<In>> {
    const { gapMs } = this;
    const { columns } = this.stage;
    return {
      groupOf: (timestamp) => Math.floor(timestamp / gapMs),
      fold(folded, value, timestamp) {
        const burst = folded ?? [timestamp, timestamp, columns.create()];
        columns.add(burst[2], value, timestamp);
        if (timestamp < burst[0]) burst[0] = timestamp;
        if (timestamp > burst[1]) burst[1] = timestamp;
        return burst;
      },
      absorb: (ctx, burst) => this.absorb(ctx, burst),
    };
  }

  private *openSessions(ctx: WindowContext<In>): Iterable<Row> {
    for (const [start, [end, cells]] of ctx.map<number, Session>("sessions"))
      yield this.stage.row(ctx.key, start, end, cells);
  }

  /** Joins the burst to the earliest session that it overlaps, along with the others. None of them has fired. */
  private absorb(ctx: WindowContext<In>, [first, last, cells]: Burst): void {
    const sessions: Sessions = ctx.map("sessions");
    const reach = last + this.gapMs;
    const joined: Session = [reach, cells, 0];
    for (let found = sessions.before(reach); found && found[1][0] > first; found = sessions.before(found[0])) {
      const [start, session] = found;
      session[0] = Math.max(session[0], joined[0]);
      this.stage.columns.merge(session[1], joined[1]);
      if (start <= first) {
        this.schedule(ctx, start, session[0], first);
        return;
      }
      [joined[0], joined[1]] = session;
      this.forget(ctx, start);
    }
    this.schedule(ctx, first, joined[0], first);
    sessions.set(first, joined);
  }

  /** Sets those of the timers for new bounds that come after `due`. */
  private schedule(ctx: WindowContext<In>, start: number, end: number, due: number): void {
    const { stage } = this;
    const tag = String(start);
    stage.checkBounds(start, end);
    if (stage.firesAt(end) > due) ctx.setTimer(tag, stage.firesAt(end));
    if (stage.latenessMs > 0) ctx.setTimer(tag + CLOSE, stage.closesAt(end));
  }
}
