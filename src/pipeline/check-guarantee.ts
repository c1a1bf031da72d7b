import { Graph } from "../engine/graph.js";
import { asyncCallOf } from "../model/async-call.js";
import { boltOf } from "../model/bolt.js";
import { MillraceError } from "../model/errors.js";
import { serviceOf } from "../model/remote.js";
import type { ComputationStage, Stage, Topology } from "../model/topology.js";

const WAY_OUT = 'Use "exactly-once", or "at-most-once" if records may be lost';

/** At-least-once mends a loss by reading the source again. Throws for a stage whose output that would not bring back. */
export function checkGuarantee(topology: Topology): void {
  const bolt = topology.stages.find((stage) => stage.kind === "computation" && boltOf(stage.computation));
  if (bolt && topology.guarantee === "exactly-once") {
    const objection = `what a bolt does cannot be undone. Use "at-least-once", or write it as a pipeline's computation`;
    throw new MillraceError("FIX_USAGE", `"${bolt.name}" cannot run exactly-once: ${objection}`);
  }
  if (topology.guarantee !== "at-least-once") return;
  const graph = new Graph(topology);
  for (const stage of topology.stages) {
    const objection = objectionTo(stage, graph);
    if (objection === undefined) continue;
    throw new MillraceError("FIX_USAGE", `"${stage.name}" cannot run at-least-once: ${objection}. ${WAY_OUT}`);
  }
}

function objectionTo(stage: Stage, graph: Graph): string | undefined {
  if (stage.kind === "computation") return objectionToComputation(stage);
  if (stage.kind === "source") {
    const { pushed, readsOnce } = stage.source;
    return pushed || readsOnce ? "its input cannot be read again (a file or a log can)" : undefined;
  }
  const isRead = graph.downstreamFrom(stage).length > 1;
  return isRead ? "a sink's dead letters are not tracked, so one could be lost" : undefined;
}

function objectionToComputation({ computation, broadcast = {} }: ComputationStage): string | undefined {
  if (asyncCallOf(computation) || serviceOf(computation)) {
    return "a call's result comes after its record is acknowledged, so no replay would make it again (a bolt may be asynchronous)";
  }
  if (computation.processTimer || computation.ordered) {
    return "windows, totals, joins, dedup, timers and `ordered` keep records in state, so no replay would make their output again";
  }
  if (Object.keys(broadcast).length > 0) return "a replay would put old rows back into its broadcast table";
  return undefined;
}
