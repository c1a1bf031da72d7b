import { durationMs } from "../model/duration.js";
import type { Settings } from "../model/settings.js";
import { type AnyComputation, MAIN_OUTPUT } from "../model/topology.js";
import { spellMs } from "../model/wording.js";
import { checkAccessor } from "../operators/accessor.js";
import { AsOfJoin } from "../operators/joins/as-of-join.js";
import { type Interval, IntervalJoin } from "../operators/joins/interval-join.js";
import { type JoinKind, keepsUnmatched } from "../operators/joins/join.js";
import { WindowJoin } from "../operators/joins/window-join.js";
import type { WindowRule } from "../operators/windows/window.js";
import type { AsOfJoinOptions, IntervalJoinOptions, JoinOptions, Reach } from "./join-stream.js";
import { checkName, checkStageOptions, stageMisuse } from "./stage-list.js";
import type { StageOptions } from "./stream.js";
import type { StreamParts, WithOutputs } from "./stream-parts.js";
import { tagAll } from "./tagged.js";
import { ENDLESS_LAG, requireOrder } from "./traits.js";

/** What is behind a `JoinStream`. */
export type JoinedParts = WithOutputs<"late">;

interface JoinPlan {
  readonly join: { inOrder: boolean };
  readonly settings: Settings;
  /** How much longer than its inputs' records a result may be due after its timestamp. */
  readonly addedLagMs: number;
}

export function joined(
  kind: JoinKind,
  left: StreamParts,
  name: string,
  right: StreamParts,
  options: JoinOptions,
): JoinedParts {
  const both = bothSides(name, left, right);
  checkStageOptions(name, options, ["within", "window", "settings"]);
  if ((options?.within === undefined) === (options?.window === undefined)) {
    throw stageMisuse(name, 'a join takes either { within: "15m" } or { window: tumbling("1m") }');
  }
  const { lagMs } = both.traits;
  const plan =
    options.window !== undefined
      ? windowPlan(name, kind, options.window as WindowRule, lagMs)
      : intervalPlan(name, kind, options.within, lagMs);
  return addJoin(name, both, plan, options);
}

export function joinedAsOf(
  kind: "inner" | "left",
  left: StreamParts,
  name: string,
  table: StreamParts,
  options: AsOfJoinOptions<unknown> | undefined,
): JoinedParts {
  const both = bothSides(name, left, table);
  checkStageOptions(name, options, ["deleted", "settings"]);
  const deleted = options?.deleted ?? ((): boolean => false);
  checkAccessor(deleted, "deleted");
  requireOrder(table.traits);
  const join = new AsOfJoin(kind === "left", deleted, both.traits.lagMs);
  return addJoin(name, both, { join, settings: { join: `${kind} as of` }, addedLagMs: 0 }, options);
}

function bothSides(name: string, left: StreamParts, right: StreamParts): StreamParts {
  checkName(name, "a join");
  if (!left.isBeside(right)) {
    throw stageMisuse(
      name,
      `a join takes another stream of the same pipeline, like orders.join("${name}", payments, ...)`,
    );
  }
  for (const [side, { traits }] of Object.entries({ left, right })) {
    if (!traits.keyed) throw stageMisuse(name, `its ${side} side has no key; call keyBy on both sides first`);
    if (traits.lagMs === Number.POSITIVE_INFINITY) {
      throw stageMisuse(name, `${ENDLESS_LAG}, so they cannot be joined by time; use tagged and process`);
    }
    if (traits.revisedBy !== undefined) {
      const problem = `"${traits.revisedBy}" may revise its results, and each revision would be joined again`;
      throw stageMisuse(name, `${problem}; join its .final stream instead`);
    }
  }
  // Results of one earlier join may then meet each other, and it can matter which of two that are behind is first.
  if (left.traits.unordered.some((join) => right.traits.unordered.includes(join))) requireOrder(left.traits);
  return tagAll({ left, right });
}

function intervalPlan(name: string, kind: JoinKind, within: IntervalJoinOptions["within"], lagMs: number): JoinPlan {
  const { beforeMs, afterMs } = intervalOf(name, within);
  // An unmatched record keeps its timestamp, and comes out when its partners' time has passed.
  const addedLagMs = Math.max(keepsUnmatched(kind, "left") ? afterMs : 0, keepsUnmatched(kind, "right") ? beforeMs : 0);
  if (addedLagMs === Number.POSITIVE_INFINITY) {
    throw stageMisuse(
      name,
      'a record that waits "forever" is never known to have no partner; give a length, or use join',
    );
  }
  const settings = { join: `${kind} from ${spellReach(beforeMs)} before to ${spellReach(afterMs)} after` };
  return { join: new IntervalJoin(kind, { beforeMs, afterMs }, lagMs), settings, addedLagMs };
}

function intervalOf(name: string, within: IntervalJoinOptions["within"]): Interval {
  const reachMs = (reach: Reach, setting: string): number => {
    if (reach === Number.POSITIVE_INFINITY)
      throw stageMisuse(name, `for no bound, and unbounded state, ${setting} is "forever"`);
    return reach === "forever" ? Number.POSITIVE_INFINITY : durationMs(reach, `${setting} of "${name}"`);
  };
  if (typeof within === "object" && within !== null) {
    return { beforeMs: reachMs(within.before, "within.before"), afterMs: reachMs(within.after, "within.after") };
  }
  return { beforeMs: reachMs(within, "within"), afterMs: reachMs(within, "within") };
}

function spellReach(ms: number): string {
  return ms === Number.POSITIVE_INFINITY ? "forever" : spellMs(ms);
}

function windowPlan(name: string, kind: JoinKind, window: WindowRule, lagMs: number): JoinPlan {
  if (window?.kind !== "fixed") {
    throw stageMisuse(
      name,
      "a join's window is tumbling, sliding or calendar, in one time zone for all keys; or use { within }",
    );
  }
  const join = new WindowJoin(kind, window.grid, lagMs);
  return { join, settings: { join: kind, window: window.description }, addedLagMs: 0 };
}

function addJoin(name: string, both: StreamParts, plan: JoinPlan, options: StageOptions | undefined): JoinedParts {
  const { lagMs, unordered } = both.traits;
  const settings = { ...plan.settings, ...(lagMs > 0 && { "lateness allowed upstream": spellMs(lagMs) }) };
  both.addStage(name, plan.join as unknown as AnyComputation, settings, options);
  const traits = { unordered: [...unordered, plan.join] };
  const results = both.outputOf(name, MAIN_OUTPUT, { ...traits, lagMs: lagMs + plan.addedLagMs });
  return Object.assign(results, { late: both.outputOf(name, "late", traits) });
}
