import { type handleUnaryCall, Metadata, type StatusObject, status } from "@grpc/grpc-js";
import { LogRefusal } from "../../log/refusal.js";
import { MillraceError } from "../../model/errors.js";
import { RECORD_TRAILER } from "../ingest/protocol.js";
import { statusOf, unary } from "../method.js";

/** What a caller of a log server is told of an error. */
export function logFailure(error: unknown): Partial<StatusObject> {
  const failure = statusOf(error);
  if (MillraceError.is(error) && error.code === "RESTORE_STATE") return { ...failure, code: status.DATA_LOSS };
  if (!(error instanceof LogRefusal)) return failure;
  const metadata = new Metadata();
  if (error.record !== undefined) metadata.set(RECORD_TRAILER, String(error.record));
  return { ...failure, code: status[error.status], metadata };
}

/** `unary`, for a method of a log server. */
export function answering<Request, Response>(
  handler: (request: Request) => Promise<Response>,
): handleUnaryCall<Request, Response> {
  return unary(handler, logFailure);
}
