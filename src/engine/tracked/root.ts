import type { Verdicts } from "../../tracking/update.js";
import type { Host } from "../host.js";
import type { Anchoring, TrackedReader } from "../tracker.js";

/** One shard's part of one source, where trees begin. */
export interface RootReader extends TrackedReader {
  hear(verdicts: Verdicts): void;
  /** A shard has died, and any tree may have had a record or its acker there. */
  replayAll(): void;
}

/** What a tracker gives a root. */
export interface RootContext {
  readonly host: Host;
  /** Unique in the job, and part of each tree's id. */
  readonly index: number;
  /** Begins `trees[n]` as the record at `n` is handed on. Records past the last tree belong to that one. */
  anchoring(trees: readonly number[]): Anchoring;
}

/** A stream that has declared its end is not read again after a restart. So it ends only with its last tree. */
export function beforeEnd(watermark: number | undefined): number | undefined {
  return Number.isFinite(watermark) ? watermark : undefined;
}
