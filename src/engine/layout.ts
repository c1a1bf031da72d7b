import type { Stage, Topology } from "../model/topology.js";
import { SLOT_COUNT, slotOf } from "../state/slots.js";
import { ALL_SLOTS, equalShards, holdsSlot, type NodeShards, type Sharding, type ShardRange } from "./sharding.js";

export interface LayoutOptions {
  /** How many shards a node has that `sharding` does not know. */
  readonly shards: number;
  /** Gives each stage that names no node a node of its own. */
  readonly isolate: boolean;
  /** As the job has stored it. */
  readonly sharding?: Sharding | undefined;
}

/** What is left of a layout when it is sent to another process. */
export type LayoutData = Pick<Layout, "sharding" | "places">;

const DEFAULT_NODE = "main";

/** Which shards run each stage, and which of them owns each key. */
export class Layout {
  readonly sharding: Sharding;
  /** For each stage, its node with the shards that run it, and the slots that each owns of this stage. */
  readonly places: ReadonlyMap<string, NodeShards>;

  constructor({ sharding, places }: LayoutData) {
    this.sharding = sharding;
    this.places = places;
  }

  /** The shards that run a stage, in the order of their slots. */
  get(stage: string): readonly string[] | undefined {
    return this.places.get(stage)?.shards.map(({ name }) => name);
  }

  /** `get` for each stage. */
  values(): (readonly string[])[] {
    return Array.from(this.places.keys(), (stage) => this.get(stage)!);
  }

  ownerOf(stage: string, key: string): string {
    return this.shardAt(stage, slotOf(key)).name;
  }

  shardAt(stage: string, slot: number): ShardRange {
    return this.places.get(stage)!.shards.find((shard) => holdsSlot(shard, slot))!;
  }

  /** For each slot, the place of its owner in `get(stage)`. */
  ownersOf(stage: string): Uint16Array {
    const owners = new Uint16Array(SLOT_COUNT);
    for (const [index, { firstSlot, endSlot }] of this.places.get(stage)!.shards.entries()) {
      owners.fill(index, firstSlot, endSlot);
    }
    return owners;
  }
}

export function nodeOf(stage: Stage, isolate: boolean): string {
  return stage.node ?? (isolate ? stage.name : DEFAULT_NODE);
}

export function planLayout({ stages }: Topology, { shards, isolate, sharding }: LayoutOptions): Layout {
  const nodes = Array.from(new Set(stages.map((stage) => nodeOf(stage, isolate))), (name) => {
    const onlySinks = stages.every((stage) => stage.kind === "sink" || nodeOf(stage, isolate) !== name);
    const node = sharding?.nodes.find((stored) => stored.name === name) ?? equalShards(name, onlySinks ? 1 : shards);
    return onlySinks ? firstAlone(node) : node;
  });
  const places = stages.map((stage) => {
    const node = nodes.find(({ name }) => name === nodeOf(stage, isolate))!;
    // A sink has one owner, so that its output is one sequence.
    return [stage.name, stage.kind === "sink" ? firstAlone(node) : node] as const;
  });
  return new Layout({ sharding: { version: sharding?.version ?? 0, nodes }, places: new Map(places) });
}

function firstAlone(node: NodeShards): NodeShards {
  return { ...node, shards: [{ name: node.shards[0]!.name, ...ALL_SLOTS }] };
}

export function shardsOf(layout: Layout): string[] {
  return [...new Set(layout.values().flat())];
}
