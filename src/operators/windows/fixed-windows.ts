import type { Combiner } from "../../model/combiner.js";
import type { MapState } from "../../model/keyed-state.js";
import { isTime, type KeyedRecord, type Timer } from "../../model/record.js";
import type { Cells, Row } from "../aggregates/columns.js";
import type { Grid } from "./grid.js";
import type { WindowComputation, WindowContext, WindowStage } from "./window-stage.js";

/** Cells by the start of their pane. */
type Panes = MapState<number, Cells>;

type PaneCombiner<In> = Combiner<In, Cells, WindowContext<In>>;

/**
 * Tumbling, sliding and calendar windows. A record updates one pane, and a window's result merges its panes.
 *
 * Every window that holds a record has a timer for when it fires and one for when it closes. Records set both, since
 * only such timers are sure to fire at the end of the input. A timer's tag is its time, so windows may share one.
 */
export class FixedWindows<In> implements WindowComputation<In> {
  readonly combiner: PaneCombiner<In>;

  constructor(
    private readonly grid: Grid,
    private readonly stage: WindowStage<In>,
  ) {
    const closesAtOnce = grid.size === grid.slide && stage.latenessMs === 0;
    this.combiner = { ...this.folding, closing: closesAtOnce ? this.closing : undefined };
  }

  /** Order matters only to a record that finds one of its windows fired, and one not yet closed. */
  readonly ordered = (_ctx: WindowContext<In>, { timestamp, due }: KeyedRecord<In>): boolean => {
    if (due <= timestamp) return false;
    const pane = this.paneAt(timestamp);
    return this.hasFired(this.grid.firstWindow(pane), due) && !this.hasClosed(this.grid.lastWindow(pane), due);
  };

  private readonly folding: PaneCombiner<In> = {
    groupOf: (timestamp) => this.paneAt(timestamp),
    fold: (cells = this.stage.columns.create(), value, timestamp) => {
      this.stage.columns.add(cells, value, timestamp);
      return cells;
    },
    absorb: (ctx, cells, pane) => {
      const held = ctx.map<number, Cells>("panes").get(pane);
      if (held === undefined) this.openPane(ctx, pane, cells, Number.NEGATIVE_INFINITY);
      else this.stage.columns.merge(held, cells);
    },
  };

  private readonly closing: PaneCombiner<In>["closing"] = {
    timerOf: (pane) => {
      const time = this.stage.firesAt(this.endOf(pane));
      return isTime(this.grid.axis.instantAt(pane)) && isTime(time) ? { tag: String(time), time } : undefined;
    },
    merge: (cells, other) => {
      this.stage.columns.merge(cells, other);
      return cells;
    },
    close: (ctx, cells, pane) => this.stage.produce(ctx, this.grid.axis.instantAt(pane), this.endOf(pane), cells, 0),
  };

  processRecord(ctx: WindowContext<In>, record: KeyedRecord<In>): void {
    const { timestamp, due } = record;
    const pane = this.paneAt(timestamp);
    if (due <= timestamp || !this.hasFired(this.grid.firstWindow(pane), due)) this.add(ctx, pane, record);
    else if (this.hasClosed(this.grid.lastWindow(pane), due)) ctx.produceTo("late", record.value);
    else this.revise(ctx, pane, record);
  }

  processTimer(ctx: WindowContext<In>, timer: Timer): void {
    const { grid, stage } = this;
    const end = timer.time - stage.lagMs;
    const last = this.lastEndedBy(end);
    for (let window = this.lastEndedBy(end - 1) + grid.slide; window <= last; window += grid.slide) {
      const cells = this.cellsOf(ctx, window);
      if (cells) stage.produce(ctx, grid.axis.instantAt(window), end, cells, 0);
    }
    this.close(ctx, end - stage.latenessMs);
  }

  view(ctx: WindowContext<In>): Row[] | undefined {
    return this.stage.view(this.openWindows(ctx));
  }

  private *openWindows(ctx: WindowContext<In>): Iterable<Row> {
    const { grid, stage } = this;
    let next = Number.NEGATIVE_INFINITY;
    for (const [pane] of ctx.map<number, Cells>("panes")) {
      for (next = Math.max(next, grid.firstWindow(pane)); next <= grid.lastWindow(pane); next += grid.slide) {
        if (this.hasClosed(next, ctx.watermark)) continue;
        yield stage.row(ctx.key, grid.axis.instantAt(next), this.endOf(next), this.cellsOf(ctx, next)!);
      }
    }
  }

  private add(ctx: WindowContext<In>, pane: number, record: KeyedRecord<In>): void {
    const held = ctx.map<number, Cells>("panes").get(pane);
    const cells = held ?? this.stage.columns.create();
    this.stage.columns.add(cells, record.value, record.timestamp);
    if (held === undefined) this.openPane(ctx, pane, cells, record.due);
  }

  /** Stores a new pane, and sets the timers after `due` for those of its windows that held nothing before. */
  private openPane(ctx: WindowContext<In>, pane: number, cells: Cells, due: number): void {
    const { grid, stage } = this;
    const panes: Panes = ctx.map("panes");
    let first = grid.firstWindow(pane);
    let last = grid.lastWindow(pane);
    stage.checkBounds(grid.axis.instantAt(first), this.endOf(last));
    if (grid.size > grid.slide) {
      const previous = panes.before(pane);
      const [next] = panes.entries({ from: pane });
      if (previous) first = Math.max(first, grid.lastWindow(previous[0]) + grid.slide);
      if (next) last = Math.min(last, grid.firstWindow(next[0]) - grid.slide);
    }
    for (let window = first; window <= last; window += grid.slide) {
      const firesAt = stage.firesAt(this.endOf(window));
      const closesAt = firesAt + stage.latenessMs;
      if (firesAt > due) ctx.setTimer(String(firesAt), firesAt);
      if (closesAt > due && closesAt > firesAt) ctx.setTimer(String(closesAt), closesAt);
    }
    panes.set(pane, cells);
  }

  /** Adds a record that has waited, and produces anew each of its windows that has fired and not closed. */
  private revise(ctx: WindowContext<In>, pane: number, record: KeyedRecord<In>): void {
    const { grid, stage } = this;
    const panes: Panes = ctx.map("panes");
    const revisions = ctx.map<number, number>("revisions");
    const first = Math.max(grid.firstWindow(pane), this.lastEndedBy(record.due - stage.closesAt(0)) + grid.slide);
    const last = Math.min(grid.lastWindow(pane), this.lastEndedBy(record.due - stage.firesAt(0)));
    for (let window = first; window <= last; window += grid.slide) {
      // A window that was empty when it fired has produced nothing to revise.
      const [held] = panes.entries({ from: window, to: window + grid.size });
      if (held) revisions.set(window, (revisions.get(window) ?? 0) + 1);
    }
    this.add(ctx, pane, record);
    for (let window = first; window <= last; window += grid.slide) {
      const cells = this.cellsOf(ctx, window)!;
      stage.produce(ctx, grid.axis.instantAt(window), this.endOf(window), cells, revisions.get(window) ?? 0);
    }
  }

  /** Closes the windows that end at `end`, and drops the panes that no later window holds. */
  private close(ctx: WindowContext<In>, end: number): void {
    const { grid, stage } = this;
    const panes: Panes = ctx.map("panes");
    const last = this.lastEndedBy(end);
    for (let window = this.lastEndedBy(end - 1) + grid.slide; window <= last; window += grid.slide) {
      const cells = stage.latenessMs > 0 ? this.cellsOf(ctx, window) : undefined;
      if (cells) {
        stage.produceFinal(ctx, grid.axis.instantAt(window), end, cells);
        ctx.map("revisions").delete(window);
      }
      // At most two panes lie between one window's start and the next's.
      panes.delete(window);
      const second = grid.pane(window + grid.slide - 1);
      if (second !== window) panes.delete(second);
    }
  }

  /** Undefined for a window that holds no record. The caller must not change the cells. */
  private cellsOf(ctx: WindowContext<In>, window: number): Cells | undefined {
    const { grid, stage } = this;
    const panes: Panes = ctx.map("panes");
    if (grid.size === grid.slide) return panes.get(window);
    let merged: Cells | undefined;
    for (const [, cells] of panes.entries({ from: window, to: window + grid.size })) {
      merged ??= stage.columns.create();
      stage.columns.merge(merged, cells);
    }
    return merged;
  }

  private paneAt(timestamp: number): number {
    return this.grid.pane(this.grid.axis.positionAt(timestamp));
  }

  private endOf(window: number): number {
    return this.grid.axis.instantAt(window + this.grid.size);
  }

  /** The latest window whose end is at or before `instant`. */
  private lastEndedBy(instant: number): number {
    return this.grid.lastWindow(this.grid.axis.positionAt(instant) - this.grid.size);
  }

  private hasFired(window: number, due: number): boolean {
    return this.stage.firesAt(this.endOf(window)) <= due;
  }

  private hasClosed(window: number, due: number): boolean {
    return this.stage.closesAt(this.endOf(window)) <= due;
  }
}
