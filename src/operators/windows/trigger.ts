import { type Duration, durationMs } from "../../model/duration.js";
import { MillraceError } from "../../model/errors.js";

/** Whether a result came before the watermark reached its window's end, at that moment, or after it. */
export type Timing = "early" | "on-time" | "late";

/** With any of these, each result has a `timing`. */
export interface TriggerOptions {
  /**
   * Also produces a window while it is open: `every` so long by the wall clock after its first record since the last
   * result, or at each `count` records. Early results depend on how the records arrive.
   */
  readonly early?:
    | { readonly every: Duration; readonly count?: never }
    | { readonly count: number; readonly every?: never };
  /** A result covers all of the window's records so far (the default), or only those since its last result. */
  readonly panes?: "accumulating" | "discarding";
  /** `"if-changed"` leaves out an on-time result when no record has come since an early one. */
  readonly onTime?: "always" | "if-changed";
}

/** When a window produces results, and what they cover. At most one of `everyMs` and `count` is finite. */
export interface Trigger {
  readonly everyMs: number;
  readonly count: number;
  readonly early: "none" | "by time" | "by count";
  readonly discards: boolean;
  readonly skipsUnchanged: boolean;
}

export const WALL = { domain: "wall" } as const;

const NEVER = Number.POSITIVE_INFINITY;

/** Undefined when the options ask for no more than plain results. */
export function triggerOf({ early, panes, onTime }: TriggerOptions): Trigger | undefined {
  if (early === undefined && panes === undefined && onTime === undefined) return undefined;
  return {
    ...earlyRule(early),
    discards: isSecond("panes", panes, "accumulating", "discarding"),
    skipsUnchanged: isSecond("onTime", onTime, "always", "if-changed"),
  };
}

function earlyRule(early: TriggerOptions["early"]): Pick<Trigger, "everyMs" | "count" | "early"> {
  if (early === undefined) return { everyMs: NEVER, count: NEVER, early: "none" };
  const { every, count } = early ?? {};
  if (every !== undefined && count === undefined) {
    return { everyMs: durationMs(every, "early.every"), count: NEVER, early: "by time" };
  }
  if (every === undefined && count !== undefined && Number.isSafeInteger(count) && count >= 1) {
    return { everyMs: NEVER, count, early: "by count" };
  }
  const advice = 'write it like { every: "5s" } or { count: 100 }';
  throw new MillraceError("FIX_USAGE", `early takes either a duration or a whole number of records from 1; ${advice}`);
}

function isSecond(option: string, choice: unknown, byDefault: string, second: string): boolean {
  if (choice === undefined || choice === byDefault || choice === second) return choice === second;
  throw new MillraceError("FIX_USAGE", `${option}: "${String(choice)}" is neither "${byDefault}" nor "${second}"`);
}
