import type { millrace } from "../../generated/log.js";
import type { Logs } from "../../log/logs.js";
import type { Start } from "../../log/read.js";
import { LogRefusal } from "../../log/refusal.js";
import { isTime } from "../../model/record.js";
import type { RpcService } from "../method.js";
import { answering } from "./failure.js";
import { GROUP_METHODS, optionalNumber } from "./protocol.js";

export function groupService(logs: Logs): RpcService {
  return {
    definition: GROUP_METHODS,
    implementation: {
      renewLeases: answering(async (request: millrace.v1.RenewLeasesRequest) => {
        const member = { name: request.member, leaseMs: request.leaseMs, leaving: request.leaving };
        const renewal = { group: request.group, member, released: request.released.map(Number) };
        const { leases, ...rest } = await logs.renewLeases(request, renewal, startOf(request));
        return {
          ...rest,
          leases: leases.map(({ id, lease, checkpoint, handOver }) => {
            return { id: lease, shard: id, nextSequence: checkpoint + 1, handOver };
          }),
        };
      }),
      checkpoint: answering(async (request: millrace.v1.CheckpointRequest) => {
        await logs.checkpoint(request, request.group, Number(request.lease), Number(request.sequence));
        return {};
      }),
      deleteGroup: answering(async (request: millrace.v1.DeleteGroupRequest) => {
        await logs.deleteGroup(request, request.group);
        return {};
      }),
    },
  };
}

function startOf({ fromNewest, fromTimeMs }: millrace.v1.RenewLeasesRequest): Start {
  const timeMs = optionalNumber(fromTimeMs);
  if (timeMs === undefined) return fromNewest ? "newest" : "oldest";
  if (isTime(timeMs)) return { timeMs };
  throw new LogRefusal("INVALID_ARGUMENT", `${timeMs} is not a time in milliseconds`);
}
