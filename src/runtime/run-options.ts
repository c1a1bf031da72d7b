import { checkOptionNames } from "../model/options.js";
import type { Security } from "../rpc/security.js";
import type { JobProbe } from "../vitals/vitals.js";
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
  /** Roughly how much memory each shard's state cache may use. The default is 32 MiB. */
  readonly cacheBytes?: number;
  /**
   * Serves gRPC at this HOST:PORT, where port 0 means any free one. A job with a gRPC source or sink listens in
   * any case, by default at `127.0.0.1:0`.
   */
  readonly listen?: string;
  /** What callers must show. Any address but loopback needs a token, mutual TLS or `insecure`. */
  readonly security?: Security;
  /** Called with the HOST:PORT, once the job takes calls. While it runs, that is also in the file `address` of `state`. */
  readonly onListening?: (address: string) => void;
  /**
   * Serves the web console, `/metrics`, `/healthz` and `/readyz` at this port of loopback, or at this HOST:PORT, where
   * port 0 means any free one. Any address but loopback needs `security.token`.
   */
  readonly console?: number | string;
  /** Called with the console's URL, once it is served. */
  readonly onConsole?: (url: string) => void;
  /** Called a few times a second while the job runs. If it throws, so does the run. */
  readonly onProgress?: (report: JobReport) => void;
  /** @internal Called once, before any source is opened, with a way to look at the job until the run ends. */
  readonly onProbe?: (probe: JobProbe) => void;
  /** The default writes to stderr. `worker` is set when the warning is from a worker process, or about one. */
  readonly onWarning?: (message: string, worker?: string) => void;
}

const OPTION_NAMES = Object.keys({
  ...{ state: 0, signal: 0, cacheBytes: 0, listen: 0, security: 0, console: 0 },
  ...{ onListening: 0, onConsole: 0, onProgress: 0, onWarning: 0 },
} satisfies Record<Exclude<keyof RunOptions, "onProbe">, 0>);

/** A misspelt `state` would run the job in a temporary folder, and so start it over each time. */
export function checkRunOptions(options: RunOptions): void {
  checkOptionNames("run", options, options?.onProbe ? [...OPTION_NAMES, "onProbe"] : OPTION_NAMES);
}
