import { status } from "@grpc/grpc-js";
import type { millrace } from "../../generated/rpc.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import { RpcError, type RpcService, unary } from "../method.js";
import type { MoveRequest, ShardControl, ShardMap } from "./control.js";
import { LIST_SHARDS, MERGE_SHARDS, SCALE_SHARDS, SPLIT_SHARD } from "./protocol.js";

export function shardsService(control: ShardControl): RpcService {
  const move = async (request: MoveRequest): Promise<{ map: ShardMap }> => {
    try {
      return { map: await control.move(request) };
    } catch (error) {
      const isFinal = MillraceError.is(error) && error.code === "FIX_USAGE";
      throw new RpcError(isFinal ? status.INVALID_ARGUMENT : status.ABORTED, messageOf(error));
    }
  };
  return {
    definition: { list: LIST_SHARDS, split: SPLIT_SHARD, merge: MERGE_SHARDS, scale: SCALE_SHARDS },
    implementation: {
      list: unary(async () => ({ map: await control.list() })),
      split: unary(({ shard, atSlot }: millrace.v1.SplitShardRequest) =>
        move({ kind: "split", shard, atSlot: atSlot || undefined }),
      ),
      merge: unary(({ shard, neighbour }: millrace.v1.MergeShardsRequest) => move({ kind: "merge", shard, neighbour })),
      scale: unary(({ count, node }: millrace.v1.ScaleShardsRequest) =>
        move({ kind: "scale", count, node: node || undefined }),
      ),
    },
  };
}
