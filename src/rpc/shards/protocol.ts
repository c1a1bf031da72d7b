import { millrace } from "../../generated/rpc.js";
import { method } from "../method.js";

const { v1 } = millrace;
const SERVICE = "/millrace.v1.Shards";

export const LIST_SHARDS = method(`${SERVICE}/ListShards`, v1.ListShardsRequest, v1.ListShardsResponse, "unary");
export const SPLIT_SHARD = method(`${SERVICE}/SplitShard`, v1.SplitShardRequest, v1.SplitShardResponse, "unary");
export const MERGE_SHARDS = method(`${SERVICE}/MergeShards`, v1.MergeShardsRequest, v1.MergeShardsResponse, "unary");
export const SCALE_SHARDS = method(`${SERVICE}/ScaleShards`, v1.ScaleShardsRequest, v1.ScaleShardsResponse, "unary");
