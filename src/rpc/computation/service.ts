import { status } from "@grpc/grpc-js";
import type { millrace } from "../../generated/rpc.js";
import { MillraceError, messageOf } from "../../model/errors.js";
import type { AnyComputation } from "../../model/topology.js";
import { RpcError, type RpcService, unary } from "../method.js";
import { runBatch } from "./batch-runner.js";
import { batchFrom, PROCESS, responseOf } from "./messages.js";

export function computationService(computation: AnyComputation): RpcService {
  const process = async (request: millrace.v1.ProcessRequest): Promise<millrace.v1.IProcessResponse> => {
    try {
      return responseOf(runBatch(computation, batchFrom(request)));
    } catch (error) {
      // Never INTERNAL, which the job would retry: the same call would only fail again.
      const isBadInput = MillraceError.is(error) && error.code === "FIX_INPUT";
      throw new RpcError(isBadInput ? status.INVALID_ARGUMENT : status.FAILED_PRECONDITION, messageOf(error));
    }
  };
  return { definition: { Process: PROCESS }, implementation: { Process: unary(process) } };
}
