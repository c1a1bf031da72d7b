import type { Sharding, ShardRange } from "../../engine/sharding.js";

export type MoveRequest =
  | { readonly kind: "split"; readonly shard: string; readonly atSlot?: number | undefined }
  | { readonly kind: "merge"; readonly shard: string; readonly neighbour: string }
  | { readonly kind: "scale"; readonly count: number; readonly node?: string | undefined };

/** The `ShardMap` of shards.proto. The fields are explained there. */
export interface ShardMap {
  readonly version: number;
  readonly shards: ShardPlace[];
}

export interface ShardPlace extends ShardRange {
  readonly node: string;
  readonly pid: number;
  readonly note: string;
}

/** Whoever holds a job's state folder, and so may change its shards. */
export interface ShardControl {
  list(): Promise<ShardMap>;
  /** Rejects with `FIX_USAGE` if it can never be done. After any other failure, it may work later. */
  move(request: MoveRequest): Promise<ShardMap>;
}

export function shardMap(
  { version, nodes }: Sharding,
  detailsOf: (shard: string) => Pick<ShardPlace, "pid" | "note"> = () => ({ pid: 0, note: "" }),
): ShardMap {
  const shards = nodes.flatMap((node) =>
    node.shards.map((shard) => ({ ...shard, node: node.name, ...detailsOf(shard.name) })),
  );
  return { version, shards };
}
