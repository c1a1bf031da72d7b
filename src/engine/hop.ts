import { slotOf } from "../state/slots.js";
import type { Progress } from "../watermark/progress.js";
import type { BundleTarget } from "./bundle.js";
import type { Emit } from "./stamp.js";

/** What a hop has held back is passed on in pieces of about this size. */
export const PIECE_BYTES = 256 << 10;

/** The way from a stage to one of its readers. It sends each record to the shard that owns its key. */
export class Hop {
  /** The sending stage's progress, as the reader may see it. */
  readonly progress: Progress;
  /** One for each of the reader's shards: the stage itself on this shard, and a channel for the others. */
  readonly targets: BundleTarget[] = [];
  /** For each slot, the index of its target. */
  owners!: Uint16Array;

  constructor(progress: Progress) {
    this.progress = progress;
  }

  /** Precondition: `targets` and `owners` are complete. */
  entry(): Emit {
    const { targets, owners } = this;
    if (targets.length === 1) return targets[0]!.receive;
    return (key, value, stamp) => targets[owners[slotOf(key)]!]!.receive(key, value, stamp);
  }

  /** Passes on what no further record can add to. */
  flushComplete(): void {}

  /** Passes on all that has been held back. It is called before every commit. */
  flush(): void {}
}
