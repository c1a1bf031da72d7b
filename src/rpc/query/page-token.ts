import { status } from "@grpc/grpc-js";
import { RpcError } from "../method.js";

/** Where a listing goes on. */
export interface Bookmark {
  readonly stage: string;
  readonly shard: string;
  /** Undefined at the start of the shard. */
  readonly after?: string;
}

export function pageToken({ stage, shard, after }: Bookmark): string {
  return Buffer.from(JSON.stringify({ stage, shard, after })).toString("base64url");
}

/** `shards` are the stage's. An empty token is the start of the first. */
export function bookmarkIn(token: string, stage: string, shards: readonly string[]): Bookmark {
  if (token === "") return { stage, shard: shards[0]! };
  const { stage: tokenStage, shard, after } = decoded(token) ?? {};
  if (tokenStage === stage && typeof shard === "string" && shards.includes(shard)) {
    if (after === undefined || typeof after === "string") return { stage, shard, after };
  }
  throw new RpcError(status.INVALID_ARGUMENT, `the page token is not from a listing of ${stage}; start without one`);
}

function decoded(token: string): Record<string, unknown> | undefined {
  try {
    return JSON.parse(Buffer.from(token, "base64url").toString());
  } catch {
    return undefined;
  }
}
