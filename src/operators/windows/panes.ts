import type { Context } from "../../model/computation.js";
import type { MapState } from "../../model/keyed-state.js";
import type { Cells, Columns } from "../aggregates/columns.js";
import type { Grid } from "./grid.js";

type Maps = Pick<Context<never, never>, "map">;

/** A run is this many of the next shorter kind. */
const FAN_OUT = 4;
/** With up to this many panes to a window, or to a key, it is cheaper to merge them all than to keep runs. */
const FEW_PANES = 16;

/** The runs of one length, each of which starts at a multiple of it. */
interface Level {
  readonly name: string;
  readonly length: number;
}

/**
 * A key's cells, by the start of their pane. Where windows overlap a lot, the merged cells of runs of 4, 16, 64...
 * slides are kept from when a result first needs them, so a result costs O(log overlap) merges, amortised:
 *
 *     panes     | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | | |
 *     window              [ |·|·|   4   |   4   |              16               |   4   |·)
 *
 * Invariant: a run is kept only while it is up to date, and so are all the runs within it that hold a record.
 */
export class Panes {
  /** From the shortest to the longest. */
  private readonly levels: Level[] = [];

  constructor(
    private readonly name: string,
    private readonly grid: Grid,
    private readonly columns: Pick<Columns<never>, "create" | "merge">,
  ) {
    if (grid.size <= FEW_PANES * grid.slide) return;
    for (let length = FAN_OUT * grid.slide; length <= grid.size; length *= FAN_OUT) {
      this.levels.push({ name: `${name}/${this.levels.length}`, length });
    }
  }

  /** Whoever adds or changes a pane through this must call `changed`. */
  of(ctx: Maps): MapState<number, Cells> {
    return ctx.map(this.name);
  }

  changed(ctx: Maps, pane: number, isNew: boolean): void {
    for (let i = 0; i < this.levels.length; i++) {
      const { name, length } = this.levels[i]!;
      const runs = ctx.map<number, Cells>(name);
      const wasKept = runs.delete(Math.floor(pane / length) * length);
      if (!wasKept && !isNew) return;
    }
  }

  /** Undefined for a window that holds no record. The caller must not change the cells. */
  cellsOf(ctx: Maps, window: number, access: "write" | "read" = "write"): Cells | undefined {
    const panes = this.of(ctx);
    if (this.grid.size === this.grid.slide) return panes.get(window);
    const depth = panes.size > FEW_PANES ? this.levels.length : 0;
    return this.mergeRange(ctx, undefined, depth, window, window + this.grid.size, access);
  }

  /** Drops what no later window holds. Precondition: that has been done for the earlier windows. */
  drop(ctx: Maps, window: number): void {
    const { grid, levels } = this;
    const panes = this.of(ctx);
    panes.delete(window);
    // At most two panes lie between one window's start and the next's.
    const second = grid.pane(window + grid.slide - 1);
    if (second !== window) panes.delete(second);
    for (let i = 0; i < levels.length && window % levels[i]!.length === 0; i++) ctx.map(levels[i]!.name).delete(window);
  }

  clear(ctx: Maps): void {
    this.of(ctx).clear();
    for (const { name } of this.levels) ctx.map(name).clear();
  }

  /** Merges the panes of `[from, to)` into `held`, using the runs of the first `depth` levels. */
  private mergeRange(
    ctx: Maps,
    held: Cells | undefined,
    depth: number,
    from: number,
    to: number,
    access: "write" | "read",
  ): Cells | undefined {
    if (from === to) return held;
    let merged = held;
    if (depth === 0) {
      for (const [, cells] of this.of(ctx).entries({ from, to })) merged = this.merge(merged, cells);
      return merged;
    }
    const { length } = this.levels[depth - 1]!;
    const first = Math.min(to, Math.ceil(from / length) * length);
    merged = this.mergeRange(ctx, merged, depth - 1, from, first, access);
    let start = first;
    for (; start + length <= to; start += length) merged = this.merge(merged, this.run(ctx, depth, start, access));
    return this.mergeRange(ctx, merged, depth - 1, start, to, access);
  }

  private run(ctx: Maps, depth: number, start: number, access: "write" | "read"): Cells | undefined {
    const { name, length } = this.levels[depth - 1]!;
    const kept = ctx.map<number, Cells>(name).get(start);
    if (kept) return kept;
    const last = this.of(ctx).before(start + length);
    if (last === undefined || last[0] < start) return undefined;
    const cells = this.mergeRange(ctx, undefined, depth - 1, start, start + length, access)!;
    if (access === "write") ctx.map<number, Cells>(name).set(start, cells);
    return cells;
  }

  private merge(held: Cells | undefined, cells: Cells | undefined): Cells | undefined {
    if (cells === undefined) return held;
    const merged = held ?? this.columns.create();
    this.columns.merge(merged, cells);
    return merged;
  }
}
