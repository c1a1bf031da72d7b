import type { ServerDuplexStream, ServerWritableStream } from "@grpc/grpc-js";
import { millrace } from "../../generated/rpc.js";
import { method } from "../method.js";

const { TakeRequest, TakeResponse } = millrace.v1;
const { JoinRequest, JoinResponse } = millrace.internal.v1;

export const TAKE = method("/millrace.v1.Backup/Take", TakeRequest, TakeResponse, "server-stream");
export const JOIN = method("/millrace.internal.v1.Cut/Join", JoinRequest, JoinResponse, "duplex");

export const { Step } = JoinRequest;

export type TakeCall = ServerWritableStream<millrace.v1.TakeRequest, millrace.v1.ITakeResponse>;
export type JoinCall = ServerDuplexStream<millrace.internal.v1.JoinRequest, millrace.internal.v1.IJoinResponse>;
