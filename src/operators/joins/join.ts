import type { Computation, Context } from "../../model/computation.js";
import type { KeyedRecord, Timer } from "../../model/record.js";

export type Side = "left" | "right";

/** Which sides' records come out even without a partner. */
export type JoinKind = "inner" | "left" | "full";

export interface JoinInput {
  readonly input: Side;
  readonly value: unknown;
}

export type JoinRecord = KeyedRecord<JoinInput>;

interface JoinOutputs {
  readonly late: JoinInput;
}

export type JoinContext<State> = Context<object, State, JoinOutputs>;

export function keepsUnmatched(kind: JoinKind, side: Side): boolean {
  return kind === "full" || kind === side;
}

/**
 * What all joins share. Each side's records are in a map named for it. A key has one timer, for the next thing that
 * its records need, which sets the one after; so those go on firing at the end of the input, until they run out.
 */
export abstract class Join<State> implements Computation<JoinInput, object, State, JoinOutputs> {
  readonly timersAtEnd = "drain";
  /** Makes every record wait its turn. That never changes the set of results, but fixes their order. */
  inOrder = false;

  /** `lagMs` is how long after its timestamp an on-time record of either side may be due. */
  constructor(protected readonly lagMs: number) {}

  readonly ordered = (ctx: JoinContext<State>, record: JoinRecord): boolean =>
    this.inOrder || this.mustWait(ctx, record);

  abstract processRecord(ctx: JoinContext<State>, record: JoinRecord): void;

  abstract processTimer(ctx: JoinContext<State>, timer: Timer): void;

  /** How many records each side holds. */
  view(ctx: JoinContext<State>): Record<Side, number> | undefined {
    const held = { left: ctx.map("left").size, right: ctx.map("right").size };
    return held.left + held.right > 0 ? held : undefined;
  }

  protected abstract mustWait(ctx: JoinContext<State>, record: JoinRecord): boolean;

  /** When the record counts as having arrived, on the scale of timestamps. It is behind if its own is earlier. */
  protected arrivalOf(record: JoinRecord): number {
    return record.due - this.lagMs;
  }
}
