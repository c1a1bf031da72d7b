import type { DeadLetter } from "../model/computation.js";
import type { SourceBatch, SourceContext, SourceReader, SourceStatus } from "../model/source.js";
import type { SourceStage } from "../model/topology.js";
import type { Acceptor } from "./network.js";
import type { Turn } from "./turn.js";

/** With the sender's name, the channel of a link between trackers. Those of records are quoted, so none can clash. */
export const TRACKING_CHANNEL = "tracking from ";

/**
 * A record's share in the trees that it descends from: none of them is done until the claim is released. A record
 * with several roots has a chain of claims.
 *
 * `high` and `low` are the XOR of the claim's own 64-bit id and the ids of the claims made under it. They reach the
 * acker in one update, so an update that is lost can delay a tree, but never make it pass for done.
 */
export interface Claim {
  tree: number;
  high: number;
  low: number;
  next: Claim | undefined;
}

/** What a record that is being handed on descends from. With no claim, its loss goes unnoticed. */
export type Anchors = readonly (Claim | undefined)[];

/**
 * One shard's part in at-least-once: see tracked/xor-tracker.ts. A record goes from stage to stage within one call, so a hop
 * needs no id. Only what keeps a record beyond the call makes a claim.
 */
export interface Tracker {
  /** Of the record that is being handed on. Whoever sets it puts back what it found. */
  anchors: Anchors;
  /** Makes a claim under `anchors`. Undefined when there is none. */
  claim(): Claim | undefined;
  /** Takes effect once the open turn is committed. Nothing may be anchored to the claim after this. */
  release(claim: Claim | undefined): void;
  /** In place of `release`: has the claim's trees replayed. */
  fail(claim: Claim | undefined, reason: string): void;
}

/** The claims of the records in a bundle or a sink's batch, without an object for each. */
export interface Claims {
  /** The record that is being handed on goes in at this index. Neighbours from one tree share a claim. */
  cover(index: number): void;
  /** What has been claimed since the last call. */
  take(): Uint8Array;
}

/** Sets the tracker's `anchors` for each record of a batch in turn. */
export interface Anchoring {
  enter(index: number): void;
  leave(): void;
}

/** The indexes of `anchoring` run over the values, then the rejects, then the dead letters. */
export interface TrackedBatch extends SourceBatch<unknown> {
  readonly anchoring?: Anchoring;
  readonly deadLetters?: readonly DeadLetter<unknown>[];
}

/** A batch whose trees are done, as are those of all earlier batches of its partition. */
export interface DoneBatch extends Pick<SourceBatch<unknown>, "position" | "committed"> {
  readonly partition: string;
}

/** A reader that gives its records again until their trees are done, and does not end before. */
export interface TrackedReader extends SourceReader<unknown> {
  poll(partition: string): TrackedBatch | SourceStatus;
  /** Like `poll`, but gives only what it has read from the source already. */
  pollKept?(partition: string): TrackedBatch | undefined;
  readonly drained: boolean;
  readonly pendingTrees?: number;
  takeDone(): readonly DoneBatch[];
}

/** What the shard and its plumbing ask of the tracker. */
export interface ShardTracker extends Tracker {
  newClaims(): Claims;
  /** For reading the records that `claims` cover. Each claim is released when its records have been handed on. */
  follow(claims: Uint8Array): Anchoring;
  releaseAll(claims: Uint8Array): void;
  track(plan: SourceStage, context: SourceContext): Promise<TrackedReader | undefined>;
  /** Something has been released that only a commit can send on its way. */
  readonly hasNews: boolean;
  /** Comes after the stages are sealed. */
  seal(turn: Turn): void;
  /** Precondition: the shard's epoch is committed. */
  goOnline(): void;
  readonly accept: Acceptor;
  close(): void;
}
