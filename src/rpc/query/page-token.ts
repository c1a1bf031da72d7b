import { status } from "@grpc/grpc-js";
import { ALL_SLOTS, holdsSlot } from "../../engine/sharding.js";
import { RpcError } from "../method.js";

/** Where a listing goes on. It names no shard, so it holds when they are split or merged. */
export interface Bookmark {
  readonly stage: string;
  /** The shard with this slot is next. */
  readonly slot: number;
  /** The last key so far. */
  readonly after?: string;
}

export function pageToken({ stage, slot, after }: Bookmark): string {
  return Buffer.from(JSON.stringify({ stage, slot, after })).toString("base64url");
}

/** An empty token is the start. */
export function bookmarkIn(token: string, stage: string): Bookmark {
  if (token === "") return { stage, slot: 0 };
  const { stage: tokenStage, slot, after } = decoded(token) ?? {};
  if (tokenStage === stage && typeof slot === "number" && Number.isInteger(slot) && holdsSlot(ALL_SLOTS, slot)) {
    if (after === undefined || typeof after === "string") return { stage, slot, after };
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
