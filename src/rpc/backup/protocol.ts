import { millrace } from "../../generated/rpc.js";
import { method } from "../method.js";

const { TakeRequest, TakeResponse, JoinRequest, JoinResponse } = millrace.v1;

export const TAKE = method("/millrace.v1.Backup/Take", TakeRequest, TakeResponse, "server-stream");
export const JOIN = method("/millrace.v1.Backup/Join", JoinRequest, JoinResponse, "duplex");

export const { Step } = JoinRequest;
