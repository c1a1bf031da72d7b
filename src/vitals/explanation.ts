export type CauseKind =
  | "database-away"
  | "job-paused"
  | "shard-down"
  | "commit-slow"
  | "channel-stuck"
  | "sink-slow"
  | "call-outstanding"
  | "source-away"
  | "no-partitions"
  | "partition-never-came"
  | "partition-silent"
  | "no-max-delay"
  | "catching-up"
  | "flowing"
  | "ended";

/** One thing that holds a stage back, or the word that nothing does. Names in its text are users' data. */
export interface Cause {
  readonly kind: CauseKind;
  /** False when the job will go on by itself. */
  readonly isStall: boolean;
  /** Where the cause is. Empty for the job as a whole. */
  readonly stage: string;
  readonly shard?: string | undefined;
  readonly partition?: string | undefined;
  /** The wall time since which it has been so, if that is known. */
  readonly sinceMs?: number | undefined;
  /** One sentence on what is so, without a capital or a full stop. */
  readonly problem: string;
  /** And one on what would release it. */
  readonly remedy: string;
  /** The stages from the one that was asked about to `stage`. */
  readonly path: readonly string[];
}

/** A stage that has set many records aside as late. */
export interface LateAdvice {
  readonly stage: string;
  readonly late: number;
  readonly received: number;
  readonly source: string;
  /** What would have kept 99.9% of the source's records in this run. Infinity if that is over a week. */
  readonly maxDelayMs: number;
  readonly text: string;
}

/** Why a stage, or a whole job, gives no more than it does. */
export interface Explanation {
  /** Never empty. The gravest come first. */
  readonly causes: readonly Cause[];
  readonly lateness: readonly LateAdvice[];
}
