import type { ShardReading } from "./shard-vitals.js";
import type { KeyDetails, ProcessReading, WorkerVitals } from "./vitals.js";

/** What one process says of itself. */
export interface Testimony {
  readonly process: ProcessReading;
  readonly shards: readonly ShardReading[];
}

/** One process of a job, this one or another. It asks no further. */
export interface Witness {
  testify(): Promise<Testimony>;
  /** Precondition: `stage` is a computation, and `shard` owns the key. */
  describeKey(shard: string, stage: string, key: string): Promise<KeyDetails>;
}

export const WITNESS_METHODS = ["testify", "describeKey"] as const;

/** A worker as the process that asks knows it. */
export interface Post extends Pick<WorkerVitals, "name" | "shards" | "address" | "restarts" | "lastDeath"> {
  /** It was started by a command of its own, and not by the run that asks. */
  readonly isElsewhere?: boolean;
  /** Or why there is none to ask. */
  readonly witness: Witness | string;
}
