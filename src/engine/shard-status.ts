import type { OutboxHead, StageHead } from "./head.js";

/** A shard as of its last commit. */
export interface ShardStatus {
  readonly name: string;
  readonly commit: number;
  readonly epoch: number;
  /** It has nothing left to do, unless more input comes. */
  readonly settled: boolean;
  readonly sourcesExhausted: boolean;
  readonly stages: readonly StageHead[];
  readonly outboxes: readonly OutboxHead[];
  readonly fractionsRead: readonly (number | undefined)[];
}
