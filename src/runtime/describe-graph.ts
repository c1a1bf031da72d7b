import { Graph } from "../engine/graph.js";
import { show } from "../engine/handler-error.js";
import type { Layout } from "../engine/layout.js";
import { MillraceError } from "../model/errors.js";
import { DEFAULT_GUARANTEE } from "../model/guarantee.js";
import type { Settings } from "../model/settings.js";
import type { Flow, Stage, Topology } from "../model/topology.js";

const SHOWN_DIFFERENCES = 4;

export function settingsOf(stage: Stage): Settings {
  if (stage.kind === "source") {
    const { source, span } = stage;
    if (!span) return source.settings;
    const cutoverMs = Number.isFinite(span.fromMs) ? span.fromMs : span.untilMs;
    return { ...source.settings, cutover: new Date(cutoverMs).toISOString() };
  }
  return stage.kind === "sink" ? stage.sink.settings : stage.settings;
}

/** The versions of a computation's state and of its keys. Throws unless they are whole numbers from 1. */
export function versionsOf(stage: Stage, graph: Graph): { version?: number; keyVersion?: string } {
  if (stage.kind !== "computation") return {};
  const checked = (version: number, what: string): number => {
    if (Number.isSafeInteger(version) && version >= 1) return version;
    const problem = `${what} "${stage.name}" is ${show(version)}`;
    throw new MillraceError("FIX_USAGE", `${problem}; it must be a whole number, from 1`);
  };
  const keyVersions = [...keyVersionsOf(stage.input, graph)].map((version) => checked(version, "the key version of"));
  return {
    version: checked(stage.computation.version ?? 1, "the version of"),
    keyVersion: keyVersions.sort((a, b) => a - b).join(" and ") || "none",
  };
}

/** Of the `keyBy` steps that last gave the flow's records their keys. A stage passes its key on. */
function keyVersionsOf(flow: Flow, graph: Graph): Set<number> {
  const versions = new Set<number>();
  const flows = new Set([flow]);
  for (const next of flows) {
    if (next.kind === "keyBy" && next.version !== undefined) versions.add(next.version);
    else if (next.kind === "union") for (const input of next.inputs) flows.add(input);
    else if (next.kind !== "output") flows.add(next.input);
    else {
      const feeder = graph.stages.find(({ name }) => name === next.stage)!;
      if (feeder.kind === "computation") flows.add(feeder.input);
    }
  }
  return versions;
}

/** What two shards must agree on to exchange records: stages, edges, settings, versions and placement, but not code. */
export function describeGraph(topology: Topology, layout: Layout): string {
  const graph = new Graph(topology);
  const stages = topology.stages.map((stage) =>
    JSON.stringify([
      stage.name,
      stage.kind,
      graph
        .feedersOf(stage)
        .map(({ name }) => name)
        .sort(),
      Object.entries({ ...settingsOf(stage), ...versionsOf(stage, graph) }).sort(),
      layout.get(stage.name),
    ]),
  );
  return [JSON.stringify(topology.name), topology.guarantee ?? DEFAULT_GUARANTEE, ...stages.sort()].join("\n");
}

type StageLine = [name: string, kind: string, feeders: string[], settings: [string, unknown][], shards: string[]];

/** How two results of `describeGraph` differ, in words. `places` say where each is from, as in "on node a". */
export function graphDifferences(graphs: readonly [string, string], places: readonly [string, string]): string {
  let one: Map<string, string>;
  let other: Map<string, string>;
  try {
    [one, other] = [factsOf(graphs[0]), factsOf(graphs[1])];
  } catch {
    return "they are described in different forms, as by different versions of Millrace";
  }
  const facts = [...new Set([...one.keys(), ...other.keys()])].filter((fact) => one.get(fact) !== other.get(fact));
  // A stage that is missing explains all else that is missing.
  const stages = facts.filter((fact) => fact.startsWith("the stage "));
  const differences = (stages.length > 0 ? stages : facts).map(
    (fact) => `${fact} is ${one.get(fact) ?? "absent"} ${places[0]} and ${other.get(fact) ?? "absent"} ${places[1]}`,
  );
  const unshown = differences.splice(SHOWN_DIFFERENCES).length;
  return [...differences, ...(unshown > 0 ? [`and ${unshown} more`] : [])].join("; ");
}

function factsOf(graph: string): Map<string, string> {
  const [pipeline = "", guarantee = "", ...lines] = graph.split("\n");
  const stages = lines.map((line) => JSON.parse(line) as StageLine);
  const facts = new Map([
    ["the pipeline's name", pipeline],
    ["the guarantee", guarantee],
  ]);
  for (const [name, kind, feeders, settings, shards] of stages) {
    facts.set(`the stage "${name}"`, `a ${kind}`);
    for (const [setting, value] of settings) facts.set(`${setting} of "${name}"`, JSON.stringify(value));
    if (feeders.length > 0) facts.set(`the input of "${name}"`, feeders.map((feeder) => `"${feeder}"`).join(" with "));
    facts.set(`the place of "${name}"`, shards.join(", "));
  }
  return facts;
}
