import { millrace } from "../../generated/log.js";
import { MAX_TIME } from "../../model/record.js";
import { ENDED, NOT_STARTED } from "../../watermark/progress.js";
import { type MessageType, method } from "../method.js";

const v1 = millrace.v1;
const SERVICE = "/millrace.v1.Log";

/** A message whose records are put in place as bytes. */
function encodedBySender<Read>(decode: (bytes: Uint8Array) => Read): MessageType<Uint8Array, Read> {
  return { encode: (bytes) => ({ finish: () => bytes }), decode };
}

const APPEND_REQUEST = encodedBySender((bytes) => bytes as Buffer);
const READ_RESPONSE = encodedBySender((bytes) => v1.ReadResponse.decode(bytes));

export const LOG_METHODS = {
  create: method(`${SERVICE}/CreateLog`, v1.CreateLogRequest, v1.CreateLogResponse, "unary"),
  list: method(`${SERVICE}/ListLogs`, v1.ListLogsRequest, v1.ListLogsResponse, "unary"),
  describe: method(`${SERVICE}/DescribeLog`, v1.DescribeLogRequest, v1.DescribeLogResponse, "unary"),
  delete: method(`${SERVICE}/DeleteLog`, v1.DeleteLogRequest, v1.DeleteLogResponse, "unary"),
  split: method(`${SERVICE}/SplitLogShard`, v1.SplitLogShardRequest, v1.SplitLogShardResponse, "unary"),
  merge: method(`${SERVICE}/MergeLogShards`, v1.MergeLogShardsRequest, v1.MergeLogShardsResponse, "unary"),
  setProducers: method(`${SERVICE}/SetProducers`, v1.SetProducersRequest, v1.SetProducersResponse, "unary"),
  append: method(`${SERVICE}/Append`, APPEND_REQUEST, v1.AppendResponse, "unary"),
  appendStream: method(`${SERVICE}/AppendStream`, APPEND_REQUEST, v1.AppendResponse, "duplex"),
  read: method(`${SERVICE}/Read`, v1.ReadRequest, READ_RESPONSE, "unary"),
  follow: method(`${SERVICE}/Follow`, v1.ReadRequest, READ_RESPONSE, "server-stream"),
};

/** The library decodes an int64 as an object, which `Number` would read by way of its decimal digits. */
export function numberOf(int64: unknown): number {
  return typeof int64 === "number" ? int64 : (int64 as { toNumber(): number }).toNumber();
}

export const GROUP_METHODS = {
  renewLeases: method(`${SERVICE}Groups/RenewLeases`, v1.RenewLeasesRequest, v1.RenewLeasesResponse, "unary"),
  checkpoint: method(`${SERVICE}Groups/Checkpoint`, v1.CheckpointRequest, v1.CheckpointResponse, "unary"),
  deleteGroup: method(`${SERVICE}Groups/DeleteGroup`, v1.DeleteGroupRequest, v1.DeleteGroupResponse, "unary"),
};

/** An int64 that a message may lack. */
export function optionalNumber(int64: unknown): number | undefined {
  return int64 === null || int64 === undefined ? undefined : numberOf(int64);
}

export function watermarkToWire(watermark: number): number | undefined {
  return watermark === NOT_STARTED ? undefined : Math.min(watermark, MAX_TIME + 1);
}

export function watermarkFromWire(int64: unknown): number {
  const watermark = optionalNumber(int64) ?? NOT_STARTED;
  return watermark > MAX_TIME ? ENDED : watermark;
}
