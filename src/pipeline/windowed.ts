import { durationMs } from "../model/duration.js";
import { MillraceError } from "../model/errors.js";
import { MAIN_OUTPUT } from "../model/topology.js";
import type { Aggregates } from "../operators/aggregates/aggregate.js";
import { Columns } from "../operators/aggregates/columns.js";
import { FixedWindows } from "../operators/windows/fixed-windows.js";
import { SessionWindows } from "../operators/windows/session-windows.js";
import { spellMs, tumbling, type Window } from "../operators/windows/window.js";
import { WindowStage } from "../operators/windows/window-stage.js";
import { WindowKeys } from "./across-keys.js";
import { checkName } from "./stage-list.js";
import type { StageOptions } from "./stream.js";
import type { StreamParts, WithOutputs } from "./stream-parts.js";
import { checkCanWindow } from "./traits.js";
import type { AcrossKeysOptions, WindowOptions } from "./window-stream.js";

/** What is behind a `Windowed`. */
export interface WindowedParts {
  aggregate(name: string, aggregates: Aggregates<unknown>, options?: StageOptions): WindowResults;
}

type WindowResults = WithOutputs<"final" | "late">;

export function windowed(input: StreamParts, window: Window, options?: WindowOptions): WindowedParts {
  if (window?.kind !== "fixed" && window?.kind !== "session") {
    throw new MillraceError("FIX_USAGE", 'window takes a kind of window, like tumbling("1m") or session("30m")');
  }
  const latenessMs = durationMs(options?.allowedLateness ?? 0, "allowedLateness");
  return { aggregate: (...stage) => withAcrossKeys(aggregateWindows(input, window, latenessMs, ...stage)) };
}

function withAcrossKeys(results: WindowResults): WindowResults {
  const acrossKeys = (
    name: string,
    aggregates: Aggregates<unknown>,
    options?: Partial<AcrossKeysOptions<unknown>>,
  ): WindowResults => {
    const keys = new WindowKeys(options?.by);
    const instant = { ...tumbling(1), description: options?.by ? "across keys, in groups" : "across keys" };
    const rows = aggregateWindows(keys.apply(results.final), instant, 0, name, aggregates, options);
    const outputs = { final: keys.restoreRows(rows.final), late: keys.restoreKeys(rows.late) };
    return withAcrossKeys(Object.assign(keys.restoreRows(rows), outputs));
  };
  return Object.assign(results, { acrossKeys });
}

function aggregateWindows(
  input: StreamParts,
  window: Window,
  latenessMs: number,
  name: string,
  aggregates: Aggregates<unknown>,
  options?: StageOptions,
): WindowResults {
  checkName(name, "an aggregate stage");
  checkCanWindow(name, input.traits);
  const { keyed, lagMs } = input.traits;
  const stage = new WindowStage(new Columns(name, aggregates), keyed, latenessMs, lagMs);
  const windows =
    window.kind === "fixed" ? new FixedWindows(window.grid, stage) : new SessionWindows(window.gapMs, stage);
  const settings = {
    window: window.description,
    "allowed lateness": spellMs(latenessMs),
    aggregates: stage.columns.describe(),
    ...(lagMs > 0 && { "lateness allowed upstream": spellMs(lagMs) }),
  };
  input.addStage(name, windows, settings, options);
  const revises = latenessMs > 0;
  return Object.assign(input.outputOf(name, MAIN_OUTPUT, { revisedBy: revises ? name : undefined }), {
    final: input.outputOf(name, revises ? "final" : MAIN_OUTPUT, { lagMs: lagMs + latenessMs }),
    late: input.outputOf(name, "late"),
  });
}
