import { millrace } from "../../generated/rpc.js";
import { method } from "../method.js";

const { GetRequest, GetResponse, ListRequest, ListResponse } = millrace.v1;

export const GET = method("/millrace.v1.Query/Get", GetRequest, GetResponse, "unary");
export const LIST = method("/millrace.v1.Query/List", ListRequest, ListResponse, "unary");

export const DEFAULT_PAGE_SIZE = 100;
export const MAX_PAGE_SIZE = 1000;
export const MAX_PAGE_BYTES = 1 << 20;
/** Longer than a process waits for the one that it forwards to, so that the caller hears which shard is down. */
export const QUERY_TIMEOUT_MS = 15_000;
