import type { KeyedRecord, Timer } from "../../model/record.js";
import type { Cells, Columns } from "../aggregates/columns.js";
import { FixedWindows } from "./fixed-windows.js";
import type { Grid } from "./grid.js";
import { Panes } from "./panes.js";
import { type Timing, type Trigger, WALL } from "./trigger.js";
import type { WindowContext, WindowStage } from "./window-stage.js";

type Folding<In> = Pick<Columns<In>, "create" | "add" | "merge">;

/** Accumulating results need to know only which panes have changed. */
const NO_COLUMNS: Folding<unknown> = { create: () => [], add() {}, merge() {} };

/** In the map of pending records, the latest window that has fired. The fresh panes are for the ones after it. */
const FIRED = "fired";

/**
 * Fixed windows whose results may come early, and are marked with their timing. Beside its panes, a key has *fresh*
 * ones, with the records that some open window has yet to produce.
 *
 * Records are counted, and the wall clock is watched, by *round*. Each tumbling window is a round of its own. A key's
 * sliding windows are all one round, so that a record costs the same however many of them it is in.
 */
export class TriggeredWindows<In> extends FixedWindows<In> {
  private readonly freshColumns: Folding<In>;
  private readonly fresh: Panes;
  private readonly slides: boolean;

  constructor(
    grid: Grid,
    stage: WindowStage<In>,
    private readonly trigger: Trigger,
  ) {
    super(grid, stage);
    this.freshColumns = trigger.discards ? stage.columns : NO_COLUMNS;
    this.fresh = new Panes("fresh", grid, this.freshColumns);
    this.slides = grid.size > grid.slide;
  }

  override processTimer(ctx: WindowContext<In>, timer: Timer): void {
    if (timer.domain === "wall") this.fireEarly(ctx, Number.parseInt(timer.tag, 10));
    else super.processTimer(ctx, timer);
  }

  protected override add(ctx: WindowContext<In>, pane: number, record: KeyedRecord<In>): void {
    const { grid, trigger } = this;
    super.add(ctx, pane, record);
    const pending = ctx.map<number | string, number>("pending");
    const fired = this.lastFiredBy(record.due);
    if (grid.lastWindow(pane) <= fired) return;
    // Such a record has waited its turn, so the timers of those windows have run.
    if (grid.firstWindow(pane) <= fired) pending.set(FIRED, fired);
    this.addFresh(ctx, pane, record);

    const round = this.roundOf(pane);
    const count = (pending.get(round) ?? 0) + 1;
    pending.set(round, count);
    if (count >= trigger.count) this.fireEarly(ctx, round);
    else if (count === 1 && trigger.early === "by time") ctx.setTimer(tagOf(round), ctx.now + trigger.everyMs, WALL);
  }

  protected override fire(ctx: WindowContext<In>, window: number): void {
    const { fresh, trigger } = this;
    const news = fresh.cellsOf(ctx, window);
    if (news || (!trigger.skipsUnchanged && this.holdsRecords(ctx, window))) this.produce(ctx, window, "on-time", news);
    fresh.drop(ctx, window);
    if (this.slides && fresh.of(ctx).size > 0) ctx.map("pending").set(FIRED, window);
    else this.endRound(ctx, this.roundOf(window));
  }

  protected override fireAgain(ctx: WindowContext<In>, window: number, record: KeyedRecord<In>): void {
    const news = this.freshColumns.create();
    this.freshColumns.add(news, record.value, record.timestamp);
    this.produce(ctx, window, "late", news);
  }

  private addFresh(ctx: WindowContext<In>, pane: number, record: KeyedRecord<In>): void {
    const held = this.fresh.of(ctx).get(pane);
    const cells = held ?? this.freshColumns.create();
    this.freshColumns.add(cells, record.value, record.timestamp);
    if (held === undefined) this.fresh.of(ctx).set(pane, cells);
    this.fresh.changed(ctx, pane, held === undefined);
  }

  private fireEarly(ctx: WindowContext<In>, round: number): void {
    const { grid, fresh } = this;
    if (this.slides) {
      const fired = ctx.map<string, number>("pending").get(FIRED);
      for (const window of grid.windowsHolding(fresh.of(ctx), fired)) {
        this.produce(ctx, window, "early", fresh.cellsOf(ctx, window));
      }
      fresh.clear(ctx);
    } else {
      this.produce(ctx, round, "early", fresh.cellsOf(ctx, round));
      fresh.drop(ctx, round);
    }
    this.endRound(ctx, round);
  }

  private endRound(ctx: WindowContext<In>, round: number): void {
    const pending = ctx.map("pending");
    if (pending.delete(round) && this.trigger.early === "by time") ctx.clearTimer(tagOf(round));
    if (this.slides) pending.delete(FIRED);
  }

  /** `news` is what the window has taken in since its last result. */
  private produce(ctx: WindowContext<In>, window: number, timing: Timing, news: Cells | undefined): void {
    const { stage } = this;
    const start = this.grid.axis.instantAt(window);
    const end = this.endOf(window);
    if (this.trigger.discards) stage.produce(ctx, start, end, news ?? stage.columns.create(), 0, timing);
    else stage.produce(ctx, start, end, this.panes.cellsOf(ctx, window)!, this.revision(ctx, window), timing);
  }

  private holdsRecords(ctx: WindowContext<In>, window: number): boolean {
    const last = this.panes.of(ctx).before(window + this.grid.size);
    return last !== undefined && last[0] >= window;
  }

  private roundOf(pane: number): number {
    return this.slides ? 0 : pane;
  }
}

function tagOf(round: number): string {
  return `${round} early`;
}
