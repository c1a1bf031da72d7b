import type { JobReport } from "./report.js";

/**
 * @example
 * await app.run({ state: "./state", signal: AbortSignal.timeout(60_000) });
 */
export interface RunOptions {
  /** The folder that the job resumes from. Without it, a temporary folder that is removed at the end. */
  readonly state?: string;
  /** Stops the run cleanly: what has been read is committed, and what is committed is written. */
  readonly signal?: AbortSignal;
  /** Roughly how much memory each shard's state cache may use. The default is 64 MiB. */
  readonly cacheBytes?: number;
  /** Called a few times a second while the job runs. */
  readonly onProgress?: (report: JobReport) => void;
  /** The default writes to stderr. */
  readonly onWarning?: (message: string) => void;
}
