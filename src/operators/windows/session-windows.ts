import type { Combiner } from "../../model/combiner.js";
import type { MapState } from "../../model/keyed-state.js";
import type { KeyedRecord, Timer } from "../../model/record.js";
import type { Cells, Row } from "../aggregates/columns.js";
import type { WindowComputation, WindowContext, WindowStage } from "./window-stage.js";

/** `results` is how many have been produced with these bounds. */
type Session = [end: number, cells: Cells, results: number];

/** By start. They never overlap, and each is at least a gap long, so a record touches at most two. */
type Sessions = MapState<number, Session>;

/** Records that are less than a gap apart, and so belong to one session. */
type Burst = [first: number, last: number, cells: Cells];

/** A session's timers are tagged with its start; the one that closes it, with this as well. */
const CLOSE = " close";

/** Session windows. Each record is a session one gap long, which joins those that it overlaps. */
export class SessionWindows<In> implements WindowComputation<In> {
  constructor(
    private readonly gapMs: number,
    private readonly stage: WindowStage<In>,
  ) {}

  /** A record that is on time can only touch sessions that have not fired, so it may come as early as it likes. */
  readonly ordered = (_ctx: WindowContext<In>, record: KeyedRecord<In>): boolean =>
    record.due > record.timestamp + this.stage.lagMs;

  readonly combiner: Combiner<In, Burst, WindowContext<In>> = {
    groupOf: (timestamp) => Math.floor(timestamp / this.gapMs),
    fold: (folded, value, timestamp) => {
      const burst = folded ?? [timestamp, timestamp, this.stage.columns.create()];
      this.stage.columns.add(burst[2], value, timestamp);
      if (timestamp < burst[0]) burst[0] = timestamp;
      if (timestamp > burst[1]) burst[1] = timestamp;
      return burst;
    },
    absorb: (ctx, burst) => this.absorb(ctx, burst),
  };

  processRecord(ctx: WindowContext<In>, record: KeyedRecord<In>): void {
    const sessions: Sessions = ctx.map("sessions");
    const { timestamp } = record;
    const end = timestamp + this.gapMs;
    const found = sessions.before(end);
    if (found && found[1][0] > timestamp) {
      if (found[0] <= timestamp) this.extend(ctx, found[0], found[1], record);
      else this.extendBackwards(ctx, found[0], found[1], record);
    } else if (this.stage.closesAt(end) <= record.due) {
      ctx.produceTo("late", record.value);
    } else {
      const session: Session = [end, this.stage.columns.create(), 0];
      this.stage.columns.add(session[1], record.value, record.timestamp);
      this.schedule(ctx, timestamp, session, record.due);
      sessions.set(timestamp, session);
    }
  }

  processTimer(ctx: WindowContext<In>, timer: Timer): void {
    const sessions: Sessions = ctx.map("sessions");
    const start = Number.parseInt(timer.tag, 10);
    const session = sessions.get(start)!;
    if (timer.tag.endsWith(CLOSE)) this.stage.produceFinal(ctx, start, session[0], session[1]);
    else this.produce(ctx, start, session);
    if (timer.time === this.stage.closesAt(session[0])) sessions.delete(start);
  }

  view(ctx: WindowContext<In>): Row[] | undefined {
    return this.stage.view(this.openSessions(ctx));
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
        this.schedule(ctx, start, session, first);
        return;
      }
      [joined[0], joined[1]] = session;
      this.forget(ctx, start);
    }
    this.schedule(ctx, first, joined, first);
    sessions.set(first, joined);
  }

  private forget(ctx: WindowContext<In>, start: number): void {
    ctx.map("sessions").delete(start);
    ctx.clearTimer(String(start));
    if (this.stage.latenessMs > 0) ctx.clearTimer(start + CLOSE);
  }

  /** Adds a record that lies within the session. */
  private extend(ctx: WindowContext<In>, start: number, session: Session, record: KeyedRecord<In>): void {
    const end = record.timestamp + this.gapMs;
    const grows = end > session[0];
    if (grows) this.retract(ctx, start, session);
    this.stage.columns.add(session[1], record.value, record.timestamp);
    if (grows) {
      session[0] = end;
      this.schedule(ctx, start, session, record.due);
    } else if (session[2] > 0) {
      this.produce(ctx, start, session);
    }
  }

  /** Adds a record that comes less than a gap before the session, and so may bridge it to the one before. */
  private extendBackwards(ctx: WindowContext<In>, oldStart: number, session: Session, record: KeyedRecord<In>): void {
    const sessions: Sessions = ctx.map("sessions");
    const found = sessions.before(oldStart);
    let start = record.timestamp;
    if (found && found[1][0] > start) start = found[0];
    const bridged = sessions.get(start);
    if (bridged) this.retract(ctx, start, bridged);
    this.retract(ctx, oldStart, session);

    const joined: Session = [session[0], session[1], 0];
    if (bridged) this.stage.columns.merge(joined[1], bridged[1]);
    this.stage.columns.add(joined[1], record.value, record.timestamp);
    this.forget(ctx, oldStart);
    this.schedule(ctx, start, joined, record.due);
    sessions.set(start, joined);
  }

  /** Sets the timers for new bounds, or produces the session at once if its end has passed. */
  private schedule(ctx: WindowContext<In>, start: number, session: Session, due: number): void {
    const { stage } = this;
    const end = session[0];
    const tag = String(start);
    stage.checkBounds(start, end);
    if (stage.firesAt(end) > due) ctx.setTimer(tag, stage.firesAt(end));
    else this.produce(ctx, start, session);
    if (stage.latenessMs > 0) ctx.setTimer(tag + CLOSE, stage.closesAt(end));
  }

  private produce(ctx: WindowContext<In>, start: number, session: Session): void {
    this.stage.produce(ctx, start, session[0], session[1], session[2]++);
  }

  /** Withdraws the session's last result, if it has one, before its bounds change. */
  private retract(ctx: WindowContext<In>, start: number, session: Session): void {
    if (session[2] === 0) return;
    const row = this.stage.row(ctx.key, start, session[0], session[1]);
    row.retract = true;
    ctx.produce(row, { timestamp: session[0] - 1 });
    session[2] = 0;
  }
}
