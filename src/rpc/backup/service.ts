import { status } from "@grpc/grpc-js";
import { MillraceError, messageOf } from "../../model/errors.js";
import type { Connections } from "../connections.js";
import { RpcError, type RpcService, statusOf } from "../method.js";
import type { ServedJob } from "../served-job.js";
import { JOIN, type JoinCall, TAKE, type TakeCall } from "./protocol.js";

/** Every process of a job has this service, so the code behind it is loaded by the first call. */
export function backupService(job: ServedJob, connections: Connections): RpcService {
  const calls = new Set<TakeCall | JoinCall>();
  const serve = async (call: TakeCall | JoinCall, answer: () => Promise<void>): Promise<void> => {
    calls.add(call);
    try {
      await answer();
      if (calls.delete(call)) call.end();
    } catch (error) {
      if (calls.delete(call) && !call.destroyed) call.emit("error", statusOf(asRpcError(error)));
    }
  };
  return {
    definition: { take: TAKE, join: JOIN },
    implementation: {
      take: (call: TakeCall) => serve(call, async () => (await import("./take.js")).take(call, job, connections)),
      join: (call: JoinCall) => serve(call, async () => (await import("./join.js")).join(call, job)),
    },
    close(): void {
      for (const call of calls) call.emit("error", { code: status.UNAVAILABLE, details: "the job is stopping" });
      calls.clear();
    },
  };
}

/** A `MillraceError` is about the state itself, and would come again. Any other failure is of a shard that stopped. */
function asRpcError(error: unknown): RpcError {
  if (error instanceof RpcError) return error;
  return new RpcError(MillraceError.is(error) ? status.FAILED_PRECONDITION : status.UNAVAILABLE, messageOf(error));
}
