import type { MethodDefinition, ServerUnaryCall, ServiceDefinition, UntypedServiceImplementation } from "@grpc/grpc-js";
import { type handleUnaryCall, type StatusObject, status } from "@grpc/grpc-js";
import { bufferOf } from "../model/bytes.js";
import { MillraceError, messageOf } from "../model/errors.js";

/** The largest message that a server takes. It is also what most gRPC clients take by default. */
export const MAX_MESSAGE_BYTES = 4 << 20;
/** A status travels in a header, and many clients take only 8 KiB of those, after percent-encoding. */
const MAX_DETAILS_BYTES = 2000;

/** A class that pbjs generated. */
export interface MessageType<Written, Read> {
  encode(message: Written): { finish(): Uint8Array };
  decode(bytes: Uint8Array): Read;
}

export type MethodKind = "unary" | "client-stream" | "server-stream" | "duplex";

/** Messages are written as plain objects with any field left out, and read with every default filled in. */
export interface Method<RequestWritten, Request, ResponseWritten, Response>
  extends Pick<MethodDefinition<unknown, unknown>, "path" | "requestStream" | "responseStream"> {
  requestSerialize(request: RequestWritten): Buffer;
  requestDeserialize(bytes: Buffer): Request;
  responseSerialize(response: ResponseWritten): Buffer;
  responseDeserialize(bytes: Buffer): Response;
}

export interface RpcService {
  readonly definition: ServiceDefinition;
  readonly implementation: UntypedServiceImplementation;
  /** Called as the server closes, to end the calls that would otherwise stay open. */
  close?(): void;
}

/** A failure that the caller is told of with this status. */
export class RpcError extends Error {
  override readonly name = "RpcError";
  readonly status: status;

  constructor(code: status, message: string) {
    super(message);
    this.status = code;
  }
}

/** `path` is `/PACKAGE.SERVICE/METHOD`. */
export function method<RequestWritten, Request, ResponseWritten, Response>(
  path: string,
  request: MessageType<RequestWritten, Request>,
  response: MessageType<ResponseWritten, Response>,
  kind: MethodKind,
): Method<RequestWritten, Request, ResponseWritten, Response> {
  return {
    path,
    requestStream: kind === "client-stream" || kind === "duplex",
    responseStream: kind === "server-stream" || kind === "duplex",
    requestSerialize: (message) => bufferOf(request.encode(message).finish()),
    requestDeserialize: (bytes) => request.decode(bytes),
    responseSerialize: (message) => bufferOf(response.encode(message).finish()),
    responseDeserialize: (bytes) => response.decode(bytes),
  };
}

/** Whatever the handler throws becomes the call's status, and harms no other call. */
export function unary<Request, Response>(
  handler: (request: Request, call: ServerUnaryCall<Request, Response>) => Promise<Response>,
  failureOf: (error: unknown) => Partial<StatusObject> = statusOf,
): handleUnaryCall<Request, Response> {
  return async (call, answer) => {
    try {
      answer(null, await handler(call.request, call));
    } catch (error) {
      answer(failureOf(error));
    }
  };
}

/** What a caller is told of an error. A stream is ended with it by `call.emit("error", statusOf(error))`. */
export function statusOf(error: unknown): { code: status; details: string } {
  if (isCallFailure(error)) return { code: error.code, details: shortened(error.details) };
  const details = shortened(messageOf(error));
  if (error instanceof RpcError) return { code: error.status, details };
  const isCallersFault = MillraceError.is(error) && (error.code === "FIX_USAGE" || error.code === "FIX_INPUT");
  return { code: isCallersFault ? status.INVALID_ARGUMENT : status.INTERNAL, details };
}

/** True for what grpc-js gives a client whose call failed. A forwarded call's status is passed on as it is. */
export function isCallFailure(error: unknown): error is Error & { code: status; details: string } {
  const { code, details } = (error ?? {}) as { code?: unknown; details?: unknown };
  return error instanceof Error && typeof code === "number" && typeof details === "string";
}

/** The round trip through UTF-8 also replaces lone surrogates, on which grpc-js's percent-encoding would throw. */
function shortened(details: string): string {
  const bytes = Buffer.from(details);
  return bytes.toString("utf8", 0, MAX_DETAILS_BYTES) + (bytes.length > MAX_DETAILS_BYTES ? "…" : "");
}
