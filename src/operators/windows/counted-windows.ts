import { type KeyedRecord, MAX_TIME } from "../../model/record.js";
import type { Cells, Row } from "../aggregates/columns.js";
import type { CountRule } from "./window.js";
import type { WindowComputation, WindowContext, WindowStage } from "./window-stage.js";

type OpenWindow = [start: number, end: number, records: number, cells: Cells];

/**
 * Windows of a number of records, taken in event-time order. A key has one open window, and one timer that cuts it
 * short. A full window leaves the timer for the next to move, since a cleared one stays queued until its time.
 *
 * Precondition: the records that are on time are due in the order of their timestamps.
 */
export class CountedWindows<In> implements WindowComputation<In, OpenWindow> {
  readonly ordered = true;

  constructor(
    private readonly rule: CountRule,
    private readonly stage: WindowStage<In>,
  ) {}

  processRecord(ctx: WindowContext<In, OpenWindow>, { value, timestamp, due }: KeyedRecord<In>): void {
    const { rule, stage } = this;
    if (due > timestamp + stage.lagMs) {
      ctx.produceTo("late", value, { timestamp });
      return;
    }
    stage.checkBounds(timestamp, timestamp + 1);
    const held = ctx.state.get();
    const window = held ?? [timestamp, timestamp, 0, stage.columns.create()];
    window[1] = timestamp + 1;
    stage.columns.add(window[3], value, timestamp);
    if (++window[2] === rule.records) this.close(ctx, window);
    else if (held === undefined) {
      ctx.state.set(window);
      ctx.setTimer("cut", Math.min(MAX_TIME, stage.firesAt(timestamp + rule.maxLengthMs)));
    }
  }

  processTimer(ctx: WindowContext<In, OpenWindow>): void {
    const window = ctx.state.get();
    if (window) this.close(ctx, window);
  }

  view(ctx: WindowContext<In, OpenWindow>): Row[] | undefined {
    const window = ctx.state.get();
    return window && [this.stage.row(ctx.key, window[0], window[1], window[3])];
  }

  private close(ctx: WindowContext<In, OpenWindow>, [start, end, , cells]: OpenWindow): void {
    this.stage.produce(ctx, start, end, cells, 0);
    ctx.state.clear();
  }
}
