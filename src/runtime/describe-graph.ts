import { Graph } from "../engine/graph.js";
import type { Layout } from "../engine/layout.js";
import type { Settings } from "../model/settings.js";
import type { Stage, Topology } from "../model/topology.js";

function settingsOf(stage: Stage): Settings {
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
