import type { Closing, Combiner } from "../../model/combiner.js";
import { isTime, type KeyedRecord, type Timer } from "../../model/record.js";
import type { Cells, Row } from "../aggregates/columns.js";
import type { Grid } from "./grid.js";
import { Panes } from "./panes.js";
import type { WindowComputation, WindowContext, WindowStage } from "./window-stage.js";

/**
 * Tumbling, sliding and calendar windows. A record updates one pane, and a window's result merges its panes.
 *
 * Every window that holds a record has a timer for when it fires and one for when it closes. Records set both, since
 * only such timers are sure to fire at the end of the input. A timer's tag is its time, so windows may share one.
 */
export class FixedWindows<In> implements WindowComputation<In> {
  readonly combiner: Combiner<In, Cells, WindowContext<In>> | undefined;
  protected readonly panes: Panes;

  constructor(
    readonly grid: Grid,
    protected readonly stage: WindowStage<In>,
  ) {
    this.panes = new Panes("panes", grid, stage.columns);
    // Combined records may be held until the watermark comes, which would be too late for an early result.
    this.combiner = stage.trigger ? undefined : this.paneCombiner();
  }

  /** Order matters only to a record that finds one of its windows fired, and one not yet closed. */
  readonly ordered = (_ctx: WindowContext<In>, { timestamp, due }: KeyedRecord<In>): boolean => {
    if (due <= timestamp) return false;
    const pane = this.paneAt(timestamp);
    return this.hasFired(this.grid.firstWindow(pane), due) && !this.hasClosed(this.grid.lastWindow(pane), due);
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
      this.fire(ctx, window, end);
    }
    this.close(ctx, end - stage.latenessMs);
  }

  view(ctx: WindowContext<In>): Row[] | undefined {
    return this.stage.view(this.openWindows(ctx));
  }

  /** The watermark has reached the window's end. */
  protected fire(ctx: WindowContext<In>, window: number, end: number): void {
    const cells = this.panes.cellsOf(ctx, window);
    if (cells) this.stage.produce(ctx, this.grid.axis.instantAt(window), end, cells, 0);
  }

  /** The record has been added to a window that had fired. */
  protected fireAgain(ctx: WindowContext<In>, window: number, _record: KeyedRecord<In>): void {
    const cells = this.panes.cellsOf(ctx, window)!;
    this.stage.produce(ctx, this.grid.axis.instantAt(window), this.endOf(window), cells, this.revision(ctx, window));
  }

  /** Counts one more result of the window, and returns how many it had. */
  protected revision(ctx: WindowContext<In>, window: number): number {
    const results = ctx.map<number, number>("results");
    const earlier = results.get(window) ?? 0;
    results.set(window, earlier + 1);
    return earlier;
  }

  protected add(ctx: WindowContext<In>, pane: number, record: KeyedRecord<In>): void {
    const held = this.panes.of(ctx).get(pane);
    const cells = held ?? this.stage.columns.create();
    this.stage.columns.add(cells, record.value, record.timestamp);
    if (held === undefined) this.openPane(ctx, pane, cells, record.due);
    this.panes.changed(ctx, pane, held === undefined);
  }

  protected endOf(window: number): number {
    return this.grid.axis.instantAt(window + this.grid.size);
  }

  /** The latest window that has fired by `due`. */
  protected lastFiredBy(due: number): number {
    return this.lastEndedBy(due - this.stage.lagMs);
  }

  private paneCombiner(): Combiner<In, Cells, WindowContext<In>> {
    const { grid, stage, panes } = this;
    const { columns } = stage;
    return {
      groupOf: (timestamp) => this.paneAt(timestamp),
      fold(cells = columns.create(), value, timestamp) {
        columns.add(cells, value, timestamp);
        return cells;
      },
      flat: columns.flat(),
      absorb: (ctx, cells, pane) => {
        const held = panes.of(ctx).get(pane);
        if (held === undefined) this.openPane(ctx, pane, cells, Number.NEGATIVE_INFINITY);
        else columns.merge(held, cells);
        panes.changed(ctx, pane, held === undefined);
      },
      closing: grid.size === grid.slide && stage.latenessMs === 0 ? this.closing() : undefined,
    };
  }

  /** Precondition: a pane is a whole window, which closes as it fires. */
  private closing(): Closing<Cells, WindowContext<In>> {
    const { grid, stage } = this;
    return {
      timerOf: (pane) => {
        const time = stage.firesAt(this.endOf(pane));
        return isTime(grid.axis.instantAt(pane)) && isTime(time) ? { tag: String(time), time } : undefined;
      },
      merge(cells, other) {
        stage.columns.merge(cells, other);
        return cells;
      },
      close: (ctx, cells, pane) => stage.produce(ctx, grid.axis.instantAt(pane), this.endOf(pane), cells, 0),
    };
  }

  private *openWindows(ctx: WindowContext<In>): Iterable<Row> {
    const { grid, stage, panes } = this;
    for (const window of grid.windowsHolding(panes.of(ctx))) {
      if (this.hasClosed(window, ctx.watermark)) continue;
      yield stage.row(ctx.key, grid.axis.instantAt(window), this.endOf(window), panes.cellsOf(ctx, window, "read")!);
    }
  }

  /** Stores a new pane, and sets the timers after `due` for those of its windows that held nothing before. */
  private openPane(ctx: WindowContext<In>, pane: number, cells: Cells, due: number): void {
    const { grid, stage } = this;
    const panes = this.panes.of(ctx);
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
    const results = ctx.map<number, number>("results");
    const first = Math.max(grid.firstWindow(pane), this.lastFiredBy(record.due - stage.latenessMs) + grid.slide);
    const last = Math.min(grid.lastWindow(pane), this.lastFiredBy(record.due));
    for (let window = first; window <= last; window += grid.slide) {
      // The result on time is counted only now, and a window that was empty then has had none.
      const [held] = this.panes.of(ctx).entries({ from: window, to: window + grid.size });
      if (held && !results.has(window)) results.set(window, 1);
    }
    this.add(ctx, pane, record);
    for (let window = first; window <= last; window += grid.slide) this.fireAgain(ctx, window, record);
  }

  /** Closes the windows that end at `end`. */
  private close(ctx: WindowContext<In>, end: number): void {
    const { grid, stage, panes } = this;
    const last = this.lastEndedBy(end);
    for (let window = this.lastEndedBy(end - 1) + grid.slide; window <= last; window += grid.slide) {
      const cells = stage.hasFinalOutput ? panes.cellsOf(ctx, window) : undefined;
      if (cells) {
        stage.produceFinal(ctx, grid.axis.instantAt(window), end, cells);
        ctx.map("results").delete(window);
      }
      panes.drop(ctx, window);
    }
  }

  private paneAt(timestamp: number): number {
    return this.grid.pane(this.grid.axis.positionAt(timestamp));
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
