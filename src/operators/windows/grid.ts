import type { Axis } from "./axis.js";

/**
 * Windows of one size that start at every multiple of `slide`. All arguments and results are positions on `axis`,
 * and a window is named by its start. The starts and ends cut the axis into panes, each wholly in or out of any
 * window:
 *
 *     size 10, slide 7     [0        10)
 *                                [7        17)
 *     panes                |0 |3 |7 |10 |14 |17
 */
export class Grid {
  constructor(
    readonly axis: Axis,
    readonly size: number,
    readonly slide: number,
  ) {}

  /** The earliest window that ends after `position`. */
  firstWindow(position: number): number {
    return this.lastWindow(position - this.size) + this.slide;
  }

  /** The latest window that starts at or before `position`. */
  lastWindow(position: number): number {
    return Math.floor(position / this.slide) * this.slide;
  }

  /** The start of the pane that holds `position`. */
  pane(position: number): number {
    const start = this.lastWindow(position);
    return this.size === this.slide ? start : Math.max(start, this.lastWindow(position - this.size) + this.size);
  }

  /** The windows later than `after` that hold any of the panes, which are in ascending order. */
  *windowsHolding(panes: Iterable<readonly [number, unknown]>, after = Number.NEGATIVE_INFINITY): Iterable<number> {
    let next = after + this.slide;
    for (const [pane] of panes) {
      for (next = Math.max(next, this.firstWindow(pane)); next <= this.lastWindow(pane); next += this.slide) yield next;
    }
  }
}
