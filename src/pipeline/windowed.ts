import { durationMs } from "../model/duration.js";
import { MillraceError } from "../model/errors.js";
import { checkOptionNames } from "../model/options.js";
import type { Settings } from "../model/settings.js";
import { MAIN_OUTPUT } from "../model/topology.js";
import { spellMs } from "../model/wording.js";
import type { Aggregates } from "../operators/aggregates/aggregate.js";
import { Columns } from "../operators/aggregates/columns.js";
import { delay, undelayed } from "../operators/windows/delay.js";
import { operatorFor } from "../operators/windows/operator-for.js";
import { type Trigger, triggerOf } from "../operators/windows/trigger.js";
import { tumbling, type WindowRule } from "../operators/windows/window.js";
import { WindowStage } from "../operators/windows/window-stage.js";
import { WindowKeys } from "./across-keys.js";
import { checkName, checkStageOptions } from "./stage-list.js";
import type { StageOptions } from "./stream.js";
import type { StreamParts, WithOutputs } from "./stream-parts.js";
import { checkCanWindow, requireOrder } from "./traits.js";
import type { AcrossKeysOptions, WindowOptions } from "./window-stream.js";

/** What is behind a `Windowed`. */
export interface WindowedParts {
  aggregate(name: string, aggregates: Aggregates<unknown>, options?: StageOptions): WindowResults;
}

type WindowResults = WithOutputs<"final" | "late">;

/** A window and its options, checked. */
interface Windowing {
  readonly window: WindowRule;
  readonly latenessMs: number;
  readonly trigger: Trigger | undefined;
}

const KINDS: readonly WindowRule["kind"][] = ["fixed", "zoned", "session", "counted"];

export function windowed(input: StreamParts, window: WindowRule, options?: WindowOptions): WindowedParts {
  if (!KINDS.includes(window?.kind)) {
    throw new MillraceError("FIX_USAGE", 'window takes a kind of window, like tumbling("1m") or session("30m")');
  }
  if (window.kind === "zoned" && !input.traits.keyed) {
    throw new MillraceError("FIX_USAGE", "timeZone is a function of the key, but the stream has none; use keyBy first");
  }
  checkOptionNames("window", options, ["allowedLateness", "early", "panes", "onTime"]);
  const latenessMs = durationMs(options?.allowedLateness ?? 0, "allowedLateness");
  const trigger = triggerOf(options ?? {});
  if (trigger && window.kind === "counted") {
    const advice = "leave out early, panes and onTime, or give counted() a maxLength to get results sooner";
    throw new MillraceError("FIX_USAGE", `a counted window is produced only once; ${advice}`);
  }
  const windowing = { window, latenessMs, trigger };
  return {
    aggregate(name, aggregates, stageOptions): WindowResults {
      checkStageOptions(name, stageOptions, ["settings"]);
      return withAcrossKeys(aggregateWindows(input, windowing, name, aggregates, stageOptions));
    },
  };
}

function withAcrossKeys(results: WindowResults): WindowResults {
  const acrossKeys = (
    name: string,
    aggregates: Aggregates<unknown>,
    options?: Partial<AcrossKeysOptions<unknown>>,
  ): WindowResults => {
    checkStageOptions(name, options, ["by", "settings"]);
    const keys = new WindowKeys(options?.by);
    const description = options?.by ? "across keys, in groups" : "across keys";
    const window = { ...(tumbling(1) as WindowRule), description };
    const windowing = { window, latenessMs: 0, trigger: undefined };
    const rows = aggregateWindows(keys.apply(results.final), windowing, name, aggregates, options);
    const outputs = { final: keys.restoreRows(rows.final), late: keys.restoreKeys(rows.late) };
    return withAcrossKeys(Object.assign(keys.restoreRows(rows), outputs));
  };
  return Object.assign(results, { acrossKeys });
}

function aggregateWindows(
  input: StreamParts,
  windowing: Windowing,
  name: string,
  aggregates: Aggregates<unknown>,
  options?: StageOptions,
): WindowResults {
  checkName(name, "an aggregate stage");
  checkCanWindow(name, input.traits);
  const { window, latenessMs, trigger } = windowing;
  const { keyed, lagMs } = input.traits;
  const columns = new Columns(name, aggregates, trigger ? ["timing"] : []);
  // A counted window cannot be revised, since each later one would change too. It waits out the lateness instead.
  const waitMs = window.kind === "counted" ? latenessMs : 0;
  const stage = new WindowStage(columns, keyed, latenessMs - waitMs, lagMs + waitMs, trigger);
  const windows = operatorFor(window, stage);
  const settings = settingsOf(windowing, columns, lagMs);
  if (latenessMs > 0) requireOrder(input.traits);

  if (windows.ordered === true && stage.lagMs > 0) {
    const sorter = `${name} (in order)`;
    input.addStage(sorter, delay(stage.lagMs), {}, { node: options?.node });
    input.outputOf(sorter, MAIN_OUTPUT).addStage(name, undelayed(windows, stage.lagMs), settings, options);
  } else input.addStage(name, windows, settings, options);

  const revises = stage.latenessMs > 0 || (trigger !== undefined && trigger.early !== "none");
  const resultLagMs = stage.lagMs + (window.kind === "counted" ? window.maxLengthMs : 0);
  const results = input.outputOf(name, MAIN_OUTPUT, { lagMs: resultLagMs, revisedBy: revises ? name : undefined });
  return Object.assign(results, {
    final: input.outputOf(name, stage.hasFinalOutput ? "final" : MAIN_OUTPUT, {
      lagMs: resultLagMs + stage.latenessMs,
    }),
    late: input.outputOf(name, "late"),
  });
}

/** How often early results come is left out, since it may change from run to run. */
function settingsOf({ window, latenessMs, trigger }: Windowing, columns: Columns<unknown>, lagMs: number): Settings {
  return {
    window: window.description,
    "allowed lateness": spellMs(latenessMs),
    aggregates: columns.describe(),
    ...(lagMs > 0 && { "lateness allowed upstream": spellMs(lagMs) }),
    ...(trigger && { "early results": trigger.early, panes: trigger.discards ? "discarding" : "accumulating" }),
  };
}
