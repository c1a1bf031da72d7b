/** What a shard has spent its last second or so on. */
export interface ShardLoad {
  readonly shard: string;
  /** The part of the time that its process was at work, from 0 to 1. At 1, input is always waiting. */
  readonly processBusy: number;
  /** The shard's own part of that. */
  readonly busy: number;
  /** At the end of that time, it had calls out to a service, or a backlog for a sink or another shard. */
  readonly isWaiting: boolean;
  /** The split that divides its work most evenly, and the lighter side's share of it. Undefined if all is in one slot. */
  readonly cut: { readonly slot: number; readonly share: number } | undefined;
  /** The largest piece of its work that no split could divide. */
  readonly heaviest: Burden | undefined;
}

export interface Burden {
  readonly kind: "key" | "source" | "sink";
  readonly stage: string;
  /** Empty unless it is a key. */
  readonly key: string;
  /** Of the shard's work, from 0 to 1. */
  readonly share: number;
}

/** Some work that goes wherever its slot goes. */
export interface Piece extends Omit<Burden, "share"> {
  readonly slot: number;
  readonly weight: number;
}

/** The slot that has as nearly half of the weight below it as can be. */
export function evenestCut(pieces: readonly Piece[]): ShardLoad["cut"] {
  const total = weightOf(pieces);
  const sorted = pieces.toSorted((a, b) => a.slot - b.slot);
  let best: ShardLoad["cut"];
  let below = 0;
  for (const [index, { slot, weight }] of sorted.entries()) {
    below += weight;
    const nextSlot = sorted[index + 1]?.slot ?? slot;
    const share = Math.min(below, total - below) / total;
    if (nextSlot > slot && share > (best?.share ?? 0)) best = { slot: Math.ceil((slot + nextSlot) / 2), share };
  }
  return best;
}

export function heaviestOf(pieces: readonly Piece[]): Burden | undefined {
  const total = weightOf(pieces);
  const shares = new Map<string, number>();
  let heaviest: Burden | undefined;
  for (const { kind, stage, key, slot, weight } of pieces) {
    const subject = `${kind} ${slot} ${kind === "key" ? key : stage}`;
    const share = (shares.get(subject) ?? 0) + weight / total;
    shares.set(subject, share);
    if (share > (heaviest?.share ?? 0)) heaviest = { kind, stage, key, share };
  }
  return heaviest;
}

export function weightOf(pieces: readonly Piece[]): number {
  return pieces.reduce((sum, { weight }) => sum + weight, 0);
}
