import type { Tuple } from "../../model/bolt.js";
import type { Anchors, Claim } from "../tracker.js";

export const UNANCHORED: Anchors = [];

/** A tuple, from its arrival at a bolt until the bolt lets go of it. */
export class HeldTuple implements Tuple<unknown> {
  readonly value: unknown;
  readonly input: string;
  readonly timestamp: number;
  /** `"expired"`: the engine has failed it for taking too long, so the bolt cannot know. */
  status: "open" | "acked" | "failed" | "expired" = "open";
  /** Only a tuple that outlasts the call that brought it needs one. */
  claim: Claim | undefined = undefined;
  /** During that call, the sender's anchors. After it, the claim. */
  anchors: Anchors;
  /** When it began to wait, or to be executed. */
  since = 0;
  /** The one that waits behind it. */
  next: HeldTuple | undefined = undefined;

  constructor(value: unknown, input: string, timestamp: number, anchors: Anchors) {
    this.value = value;
    this.input = input;
    this.timestamp = timestamp;
    this.anchors = anchors;
  }
}
