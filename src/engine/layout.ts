import type { Stage, Topology } from "../model/topology.js";
import { SLOT_COUNT, slotOf } from "../state/slots.js";

/** For each stage, the shards that run it. They own equal ranges of the key slots, in order. */
export type Layout = ReadonlyMap<string, readonly string[]>;

export interface LayoutOptions {
  /** Shards per node. */
  readonly shards: number;
  /** Gives each stage that names no node a node of its own. */
  readonly isolate: boolean;
}

const DEFAULT_NODE = "main";

export function nodeOf(stage: Stage, isolate: boolean): string {
  return stage.node ?? (isolate ? stage.name : DEFAULT_NODE);
}

/** A shard's name is also its folder's, so anything that a file system might mind is escaped. */
export function shardName(node: string, index: number): string {
  return `${node.replace(/[^a-z0-9_-]/g, (unit) => `%${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)}.${index}`;
}

export function planLayout(topology: Topology, { shards, isolate }: LayoutOptions): Layout {
  return new Map(
    topology.stages.map((stage) => {
      // A sink has one owner, so that its output is one sequence.
      const length = stage.kind === "sink" ? 1 : shards;
      return [stage.name, Array.from({ length }, (_, index) => shardName(nodeOf(stage, isolate), index))];
    }),
  );
}

export function shardsOf(layout: Layout): string[] {
  return [...new Set([...layout.values()].flat())];
}

export function ownerIndex(key: string, shardCount: number): number {
  return Math.floor((slotOf(key) * shardCount) / SLOT_COUNT);
}
