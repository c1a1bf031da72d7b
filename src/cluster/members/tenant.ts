import type { ShardLoad } from "../autoscale/load.js";
import type { CopyStore } from "../commits/copy.js";
import type { JobEntry, ShardEntry } from "./registry.js";

/** What a worker does with a shard that it owns. */
export interface Tenant<Definition> {
  /** The store is up to date, and the tenancy's alone. It must not be closed. */
  start(shard: ShardEntry, store: CopyStore, job: JobEntry<Definition>): Promise<Tenancy>;
}

export interface Tenancy {
  /** Rejects when the shard has failed, as it does when its store refuses a commit. */
  readonly failure: Promise<unknown>;
  /** Its status, if its input has ended and it has nothing left to do. Any value that state can hold. */
  resting(): unknown;
  /** Calls back whenever it comes to rest at the end of event time, when the job may be over. */
  watchForEnd?(onRest: () => void): void;
  load?(): ShardLoad | undefined;
  /** Commits what it has taken, so that the next owner need not do that again. */
  stop(): Promise<void>;
  /** Abandons whatever is still running, as in a crash. It is always called, and last. */
  close(): Promise<void>;
}
