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
 * One shard's part in at-least-once: see src/tracking. A record goes from stage to stage within one call, so a hop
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
