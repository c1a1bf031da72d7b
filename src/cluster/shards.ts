import type { ShardStatus } from "../engine/shard-status.js";

/** Shards that are started and stopped together: those of one process, or those of all of a job's workers. */
export interface Shards {
  openSources(): Promise<void>;
  /** Comes after `openSources`, so that a mistake in the input leaves old output alone. */
  openSinks(newJob: boolean): Promise<void>;
  /** Resolves once `stop` has taken effect, and rejects as soon as a shard fails. */
  run(): Promise<unknown>;
  status(): ShardStatus[];
  /** Resolves after an instant at which every shard was settled, with its sources exhausted or paused. */
  atRest(): Promise<ShardStatus[]>;
  pauseSources(): void;
  /** Commits what has been taken, and writes what is committed. */
  stop(): void;
}
