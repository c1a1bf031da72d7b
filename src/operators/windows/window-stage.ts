import type { Computation, Context } from "../../model/computation.js";
import { MillraceError } from "../../model/errors.js";
import { isTime } from "../../model/record.js";
import type { Cells, Columns, Row } from "../aggregates/columns.js";
import type { Timing, Trigger } from "./trigger.js";

export interface WindowOutputs<In> {
  readonly late: In;
  /** Written only with allowed lateness or a trigger. Otherwise the main output is final already. */
  readonly final: Row;
}

export type WindowComputation<In, State = unknown> = Computation<In, Row, State, WindowOutputs<In>>;
export type WindowContext<In, State = unknown> = Context<Row, State, WindowOutputs<In>>;

const MOST_WINDOWS_SHOWN = 1000;

/**
 * What all kinds of window share: when a window fires and closes, and what its result looks like.
 *
 * `lagMs` is how long after its timestamp an on-time record of the input may be due. It is zero but for the final
 * results of a window that allowed lateness, which would all be late if this stage did not wait as long.
 */
export class WindowStage<In> {
  readonly hasFinalOutput: boolean;
  private readonly keyedRow: ReturnType<Columns<In>["rowMaker"]>;

  constructor(
    readonly columns: Columns<In>,
    private readonly keyed: boolean,
    readonly latenessMs: number,
    readonly lagMs: number,
    readonly trigger: Trigger | undefined,
  ) {
    this.hasFinalOutput = latenessMs > 0 || trigger !== undefined;
    this.keyedRow = keyed ? columns.rowMaker(["key", "start", "end"]) : undefined;
  }

  /** When the window's result on time is produced. */
  firesAt(end: number): number {
    return end + this.lagMs;
  }

  /** A record counts in the window only if it is due before this. */
  closesAt(end: number): number {
    return end + this.lagMs + this.latenessMs;
  }

  checkBounds(start: number, end: number): void {
    if (isTime(start) && isTime(this.closesAt(end))) return;
    const advice = "check the unit of its time: timestamps are milliseconds";
    throw new MillraceError("FIX_INPUT", `the record's window is outside the range of dates; ${advice}`);
  }

  row(key: string, start: number, end: number, cells: Cells): Row {
    if (this.keyedRow) return this.keyedRow(cells, key, new Date(start), new Date(end));
    const row = this.keyed
      ? { key, start: new Date(start), end: new Date(end) }
      : { start: new Date(start), end: new Date(end) };
    return this.columns.fill(row, cells);
  }

  /** What a key shows to a query: the values so far of its earliest open windows. */
  view(rows: Iterable<Row>): Row[] | undefined {
    const shown: Row[] = [];
    for (const row of rows) if (shown.push(row) === MOST_WINDOWS_SHOWN) break;
    return shown.length > 0 ? shown : undefined;
  }

  /** Revision 0 is a window's first result. */
  produce(ctx: WindowContext<In>, start: number, end: number, cells: Cells, revision: number, timing?: Timing): void {
    const row = this.row(ctx.key, start, end, cells);
    if (timing !== undefined) row.timing = timing;
    if (revision > 0) row.revision = revision;
    ctx.produce(row, { timestamp: end - 1, isFresh: true });
  }

  /** Withdraws a result that has been produced. */
  retract(ctx: WindowContext<In>, row: Row): void {
    ctx.produce({ ...row, retract: true }, { timestamp: (row.end as Date).getTime() - 1 });
  }

  produceFinal(ctx: WindowContext<In>, start: number, end: number, cells: Cells): void {
    ctx.produceTo("final", this.row(ctx.key, start, end, cells), { timestamp: end - 1, isFresh: true });
  }
}
