import { MillraceError } from "../model/errors.js";

/** What the builder knows about a stream's records. */
export interface Traits {
  /** When false, every record has the key `""`. */
  readonly keyed: boolean;
  /** Every source upstream ends. */
  readonly finite: boolean;
  /** How long after its timestamp an on-time record may be due. Infinite for running totals, say. */
  readonly lagMs: number;
  /** A stage upstream whose results may replace its earlier ones. */
  readonly revisedBy: string | undefined;
  /** The joins upstream. The order of their results depends on timing, unless `requireOrder` is called. */
  readonly unordered: readonly { inOrder: boolean }[];
}

/** What is wrong with a stream whose `lagMs` is infinite. */
export const ENDLESS_LAG =
  "running totals, and counted windows with no maxLength, may come any time after their timestamps";

export function unionOf(all: readonly Traits[]): Traits {
  return {
    keyed: all.every((traits) => traits.keyed),
    finite: all.every((traits) => traits.finite),
    lagMs: Math.max(...all.map((traits) => traits.lagMs)),
    revisedBy: all.find((traits) => traits.revisedBy !== undefined)?.revisedBy,
    unordered: [...new Set(all.flatMap((traits) => traits.unordered))],
  };
}

/** For a stage whose answer depends on the order of records that are due at one time. */
export function requireOrder({ unordered }: Traits): void {
  for (const join of unordered) join.inOrder = true;
}

export function checkCanAggregate(stage: string, { revisedBy }: Traits): void {
  if (revisedBy === undefined) return;
  const problem = `"${revisedBy}" may revise its results, and each revision would be counted again`;
  throw new MillraceError("FIX_USAGE", `stage "${stage}": ${problem}; aggregate its .final stream instead`);
}

export function checkCanWindow(stage: string, traits: Traits): void {
  if (traits.lagMs === Number.POSITIVE_INFINITY) {
    const advice = "window the records that they are made from, or give counted() a maxLength";
    throw new MillraceError("FIX_USAGE", `stage "${stage}": ${ENDLESS_LAG}, so they belong to no window; ${advice}`);
  }
  checkCanAggregate(stage, traits);
}
