import type { Undertaking } from "../undertaking.js";
import type { ClusterJob } from "./cluster-job.js";
import type { Whereabouts } from "./whereabouts.js";

/** What a worker's chores share: upgrading, moving shards, and tidying up. */
export interface Workplace {
  readonly undertaking: Undertaking;
  readonly job: ClusterJob;
  /** Its id. */
  readonly worker: string;
  readonly whereabouts: Whereabouts;
  /** A folder for one chore at a time. */
  readonly scratch: string;
  warn(message: string): void;
}
