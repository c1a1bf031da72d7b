import type { Flow, Stage, Topology } from "../model/topology.js";
import type { SourceOutline, StageInput, StageOutline } from "../vitals/vitals.js";
import type { Layout } from "./layout.js";

/** A job's stages, their edges and their places, as plain data. */
export function outlineOf({ stages }: Topology, layout: Layout): StageOutline[] {
  return stages.map((stage) => ({
    name: stage.name,
    kind: stage.kind,
    type: typeOf(stage),
    node: layout.places.get(stage.name)!.name,
    shards: layout.get(stage.name)!,
    inputs: inputsOf(stage),
    timing: timingOf(stage),
  }));
}

function typeOf(stage: Stage): string {
  if (stage.kind !== "computation") {
    const { connector = "file" } = (stage.kind === "source" ? stage.source : stage.sink).settings;
    return connector.replace(/(Sink|Source)$/, "");
  }
  const { operator, join, window, aggregates } = stage.settings;
  if (operator !== undefined) return operator;
  if (join !== undefined) return "join";
  if (window === undefined || aggregates === undefined) return "";
  return window === "none" ? "totals" : "window";
}

function inputsOf(stage: Stage): StageInput[] {
  if (stage.kind === "source") return [];
  const tables = stage.kind === "computation" ? Object.entries(stage.broadcast ?? {}) : [];
  const inputs = [...endsOf(stage.input), ...tables.flatMap(([table, flow]) => endsOf(flow, table))];
  return [...new Map(inputs.map((input) => [JSON.stringify(input), input])).values()];
}

function endsOf(flow: Flow, table?: string): StageInput[] {
  if (flow.kind === "output") return [{ stage: flow.stage, output: flow.output, table }];
  return (flow.kind === "union" ? flow.inputs : [flow.input]).flatMap((input) => endsOf(input, table));
}

function timingOf(stage: Stage): SourceOutline | undefined {
  if (stage.kind !== "source") return undefined;
  const { eventTime: hasEventTime, maxDelayMs, idleMs } = stage.source.timing;
  return { isFinite: stage.source.finite, hasEventTime, maxDelayMs, idleMs };
}
