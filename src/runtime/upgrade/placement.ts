import { Graph } from "../../engine/graph.js";
import { nodeNameOf } from "../../engine/sharding.js";
import type { Stage, Topology } from "../../model/topology.js";
import type { Manifest, StoredStage } from "../folder/manifest.js";
import type { KeptStage } from "./fates.js";
import { type Objection, otherJob } from "./refusal.js";

/** Shards may come and go with their stages, but the stages that stay keep theirs. */
export function requireSameShards(
  where: string,
  stored: Manifest,
  wanted: Manifest,
  heirs: ReadonlyMap<StoredStage, StoredStage>,
): void {
  const [had, has] = [stored, wanted].map(({ shards }) => shards.toSorted().join(", "));
  const otherLayout = (): Error =>
    otherJob(
      `${where} is laid out as the shards ${had}, but this run needs ${has}`,
      "Use the same command, --isolate and --name as before",
    );
  const pairs = [...heirs].filter(([before, now]) => before.kind === now.kind);
  const moved = pairs.filter(([before, now]) => before.place.join() !== now.place.join());
  const isRespread = ([before, now]: [StoredStage, StoredStage]): boolean =>
    nodeNameOf(before.place[0]!) === nodeNameOf(now.place[0]!);
  if (moved.some(isRespread)) throw otherLayout();
  // When every stage has moved, it is the flags that have changed.
  if (moved.length > 1 && moved.length === pairs.length) throw otherLayout();
  for (const [before, now] of moved) {
    throw otherJob(
      `${where} has "${before.name}" on ${before.place.join(", ")}, but this run on ${now.place.join(", ")}`,
      `Give it the node that it had, with the option { node: ${JSON.stringify(nodeNameOf(before.place[0]!))} }`,
    );
  }
  const changesFolder = (shard: string): boolean => stored.shards.includes(shard) !== wanted.shards.includes(shard);
  if (pairs.some(([{ place }]) => place.some(changesFolder))) throw otherLayout();
}

/**
 * A node that starts with an empty folder goes through no upgrade, so it cannot learn that a reader is ahead of it,
 * and would combine records that are late there. Records are combined from a sole input, or from finite sources.
 */
export function objectionsToNewNodes(
  kept: readonly KeptStage[],
  stored: Manifest,
  wanted: Manifest,
  topology: Topology,
): Objection[] {
  const graph = new Graph(topology);
  const planOf = (name: string): Stage => graph.stages.find((stage) => stage.name === name)!;
  const known = [...wanted.shards, ...stored.stages.flatMap(({ place }) => place)];
  const onNewNodes = wanted.stages.filter(({ place }) => !known.includes(place[0]!)).map(({ name }) => name);
  return kept.flatMap(({ now, newInputs }) => {
    const reader = planOf(now.name);
    if (reader.kind !== "computation" || !reader.computation.combiner) return [];
    return newInputs
      .filter(({ from }) => onNewNodes.includes(from))
      .filter(({ from }) => now.inputs.length === 1 || graph.sourcesOf(planOf(from)).every(({ finite }) => finite))
      .map(({ from }) => ({
        problem: `"${now.name}" gets the new input "${from}" from a new node, which cannot tell what is late for it`,
        wayOut: `Put "${from}" on a node that the job has already, with the option { node }`,
      }));
  });
}
