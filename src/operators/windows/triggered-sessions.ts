import type { KeyedRecord, Timer } from "../../model/record.js";
import { copyValue } from "../../state/codec/plain-data.js";
import type { Cells, Row } from "../aggregates/columns.js";
import { type Session, SessionWindows } from "./session-windows.js";
import { type Timing, type Trigger, WALL } from "./trigger.js";
import type { SessionRule } from "./window.js";
import type { WindowContext, WindowStage } from "./window-stage.js";

/** What has happened to a session since its last result, or since those of the sessions that it was made from. */
interface News {
  records: number;
  /** When, by the wall clock, the next early result is due. Infinite if none is. */
  earlyAt: number;
  /** Those records, for discarding results. */
  cells: Cells | undefined;
  /** For accumulating results, the rows that the next one replaces. */
  shown: Row[];
}

const EARLY = " early";

/**
 * Sessions whose results may come early, and are marked with their timing. An open session's bounds change with
 * nearly every record, so its old result is withdrawn only together with the one that replaces it.
 */
export class TriggeredSessions<In> extends SessionWindows<In> {
  constructor(
    rule: SessionRule,
    stage: WindowStage<In>,
    private readonly trigger: Trigger,
  ) {
    super(rule, stage);
  }

  override processTimer(ctx: WindowContext<In>, timer: Timer): void {
    if (timer.domain === "event") {
      super.processTimer(ctx, timer);
      return;
    }
    const start = Number.parseInt(timer.tag, 10);
    this.produce(ctx, start, ctx.map<number, Session>("sessions").get(start)!, "early");
  }

  protected override add(ctx: WindowContext<In>, start: number, session: Session, record: KeyedRecord<In>): void {
    const { stage, trigger } = this;
    session[3] ??= this.noNews([]);
    const news = newsOf(session);
    news.records++;
    if (news.cells) stage.columns.add(news.cells, record.value, record.timestamp);
    super.add(ctx, start, session, record);
    if (stage.firesAt(session[0]) <= record.due) return;

    if (news.records >= trigger.count) this.produce(ctx, start, session, "early");
    else if (trigger.early === "by time") {
      news.earlyAt = Math.min(news.earlyAt, ctx.now + trigger.everyMs);
      ctx.setTimer(start + EARLY, news.earlyAt, WALL);
    }
  }

  protected override merge(session: Session, other: Session): void {
    super.merge(session, other);
    const ours = newsOf(session);
    const theirs = newsOf(other);
    ours.records += theirs.records;
    ours.earlyAt = Math.min(ours.earlyAt, theirs.earlyAt);
    if (ours.cells) this.stage.columns.merge(ours.cells, theirs.cells!);
    for (const row of theirs.shown) ours.shown.push(row);
  }

  protected override forget(ctx: WindowContext<In>, start: number): void {
    super.forget(ctx, start);
    ctx.clearTimer(start + EARLY);
  }

  protected override produce(ctx: WindowContext<In>, start: number, session: Session, timing: Timing): void {
    const { stage } = this;
    const { records, cells, shown } = newsOf(session);
    const end = session[0];
    if (records === 0 && this.trigger.skipsUnchanged) return;
    ctx.clearTimer(start + EARLY);
    if (cells) {
      stage.produce(ctx, start, end, cells, 0, timing);
      session[3] = this.noNews([]);
      return;
    }
    if (session[2] === 0) for (const row of shown) stage.retract(ctx, row);
    stage.produce(ctx, start, end, session[1], session[2]++, timing);
    // A result may be an aggregate's very state, which is going to change.
    session[3] = this.noNews([copyValue({ ...stage.row(ctx.key, start, end, session[1]), timing })]);
  }

  protected override leaveBounds(_ctx: WindowContext<In>, _start: number, session: Session): void {
    session[2] = 0;
  }

  private noNews(shown: Row[]): News {
    const cells = this.trigger.discards ? this.stage.columns.create() : undefined;
    return { records: 0, earlyAt: Number.POSITIVE_INFINITY, cells, shown };
  }
}

function newsOf(session: Session): News {
  return session[3] as News;
}
