import { status } from "@grpc/grpc-js";
import type { millrace } from "../../generated/rpc.js";
import { MillraceError } from "../../model/errors.js";
import { describeFailure, explainFailure, isAuthenticationFailure } from "../call-failure.js";
import { Connections } from "../connections.js";
import { isCallFailure } from "../method.js";
import type { Security } from "../security.js";
import type { MoveRequest, ShardControl, ShardMap } from "./control.js";
import { LIST_SHARDS, MERGE_SHARDS, SCALE_SHARDS, SPLIT_SHARD } from "./protocol.js";

const LIST_TIMEOUT_MS = 10_000;
/** A move takes as long as its copy. A job that hangs is noticed by the connection's pings. */
const MOVE_TIMEOUT_MS = Number.POSITIVE_INFINITY;

type Response = { readonly map?: millrace.v1.IShardMap | null };

/** The shards of the job that listens at `address`. */
export function shardsAt(address: string, security: Security): ShardControl {
  const call = async (send: (connections: Connections) => Promise<Response>): Promise<ShardMap> => {
    const connections = new Connections(security);
    try {
      return mapFrom((await send(connections)).map!);
    } catch (error) {
      throw explainFailure(error, address);
    } finally {
      connections.close();
    }
  };
  return {
    list: () => call((connections) => connections.call(address, LIST_SHARDS, {}, LIST_TIMEOUT_MS)),
    move: (request) =>
      call((connections) =>
        sendMove(connections, address, request).catch((error: unknown) => Promise.reject(inDoubt(error, address))),
      ),
  };
}

function sendMove(connections: Connections, address: string, request: MoveRequest): Promise<Response> {
  if (request.kind === "split") return connections.call(address, SPLIT_SHARD, request, MOVE_TIMEOUT_MS);
  if (request.kind === "merge") return connections.call(address, MERGE_SHARDS, request, MOVE_TIMEOUT_MS);
  return connections.call(address, SCALE_SHARDS, request, MOVE_TIMEOUT_MS);
}

function inDoubt(error: unknown, address: string): unknown {
  const broke = [status.UNAVAILABLE, status.CANCELLED, status.INTERNAL];
  if (!isCallFailure(error) || !broke.includes(error.code) || isAuthenticationFailure(error)) return error;
  const wayOut = 'A move is made wholly or not at all, and "millrace shard list" shows which';
  return new MillraceError("FIX_INPUT", `no answer came (${describeFailure(error, address)}). ${wayOut}`, {
    cause: error,
  });
}

function mapFrom({ version, shards }: millrace.v1.IShardMap): ShardMap {
  // A decoded message has its defaults on its prototype, where JSON would not find them.
  const places = (shards as millrace.v1.ShardPlace[]).map(({ name, node, firstSlot, endSlot, pid, note }) => {
    return { name, node, firstSlot, endSlot, pid, note };
  });
  return { version: version!, shards: places };
}
