import type { Combiner } from "../model/combiner.js";
import type { Computation, Context } from "../model/computation.js";
import { type KeyedRecord, MAX_TIME, type Timer } from "../model/record.js";
import type { Cells, Columns, Row } from "./aggregates/columns.js";

/** `latest` is the highest timestamp added. `changed` is true while a live total waits to be produced. */
type Total = [cells: Cells, latest: number, changed: boolean];

type Outputs = { readonly final: Row };
type TotalContext = Context<Row, Total, Outputs>;

const WALL = { domain: "wall" } as const;

/**
 * One total per key over all time. When `live`, a total is produced as it changes, at most once a turn; otherwise
 * once, at the end. The state is the same either way, so a finite run can finish what a live one began.
 */
export class RunningTotals<In> implements Computation<In, Row, Total, Outputs> {
  constructor(
    private readonly columns: Columns<In>,
    private readonly keyed: boolean,
    private readonly live: boolean,
  ) {}

  readonly combiner: Combiner<In, Total, TotalContext> = {
    groupOf: () => 0,
    fold: (folded, value, timestamp) => {
      const total = folded ?? [this.columns.create(), timestamp, false];
      this.columns.add(total[0], value, timestamp);
      if (timestamp > total[1]) total[1] = timestamp;
      return total;
    },
    absorb: (ctx, [cells, latest]) => this.columns.merge(this.touch(ctx, latest), cells),
  };

  processRecord(ctx: TotalContext, record: KeyedRecord<In>): void {
    this.columns.add(this.touch(ctx, record.timestamp), record.value, record.timestamp);
  }

  processTimer(ctx: TotalContext, timer: Timer): void {
    const total = ctx.state.get()!;
    const row = this.view(ctx)!;
    const options = { timestamp: total[1] };
    const isEnd = timer.tag === "end";
    if (this.live ? total[2] : isEnd) ctx.produce(row, options);
    if (isEnd) ctx.produceTo("final", row, options);
    total[2] = false;
  }

  view(ctx: TotalContext): Row | undefined {
    const total = ctx.state.get();
    return total && this.columns.fill(this.keyed ? { key: ctx.key } : {}, total[0]);
  }

  /** The key's cells, about to take in values up to `timestamp`. */
  private touch(ctx: TotalContext, timestamp: number): Cells {
    let total = ctx.state.get();
    if (total === undefined) {
      total = [this.columns.create(), timestamp, false];
      ctx.state.set(total);
      ctx.setTimer("end", MAX_TIME);
    }
    if (timestamp > total[1]) total[1] = timestamp;
    if (this.live && !total[2]) {
      total[2] = true;
      // A wall timer in the past fires when the turn ends.
      ctx.setTimer("changed", 0, WALL);
    }
    return total[0];
  }
}
