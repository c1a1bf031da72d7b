import { Graph } from "../engine/graph.js";
import type { Layout } from "../engine/layout.js";
import type { Settings } from "../model/settings.js";
import type { Stage, Topology } from "../model/topology.js";

const SHOWN_DIFFERENCES = 4;

export function settingsOf(stage: Stage): Settings {
  if (stage.kind === "source") return stage.source.settings;
  return stage.kind === "sink" ? stage.sink.settings : stage.settings;
}

/** What two shards must agree on to exchange records: stages, edges, settings and placement, but not code. */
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
      Object.entries(settingsOf(stage)).sort(),
      layout.get(stage.name),
    ]),
  );
  return [JSON.stringify(topology.name), ...stages.sort()].join("\n");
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
  const [pipeline = "", ...lines] = graph.split("\n");
  const stages = lines.map((line) => JSON.parse(line) as StageLine);
  const facts = new Map([["the pipeline's name", pipeline]]);
  for (const [name, kind, feeders, settings, shards] of stages) {
    facts.set(`the stage "${name}"`, `a ${kind}`);
    for (const [setting, value] of settings) facts.set(`${setting} of "${name}"`, JSON.stringify(value));
    if (feeders.length > 0) facts.set(`the input of "${name}"`, feeders.map((feeder) => `"${feeder}"`).join(" with "));
    facts.set(`the place of "${name}"`, shards.join(", "));
  }
  return facts;
}
