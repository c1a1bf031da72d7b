import { millrace } from "../../generated/rpc.js";
import { method } from "../method.js";

const { SubscribeRequest, SubscribeResponse } = millrace.v1;

export const SUBSCRIBE = method(
  "/millrace.v1.Subscribe/Subscribe",
  SubscribeRequest,
  SubscribeResponse,
  "server-stream",
);
