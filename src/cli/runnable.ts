import type { Guarantee } from "../model/guarantee.js";
import type { Topology } from "../model/topology.js";
import { checkGuarantee } from "../pipeline/check-guarantee.js";
import type { JobReport } from "../runtime/report.js";
import type { RunOptions } from "../runtime/run-options.js";

/** What the commands need of a pipeline. */
export interface Runnable {
  topology(): Topology;
  run(options?: RunOptions): Promise<JobReport>;
}

/** The pipeline with `--guarantee` in place of its own. Throws if it cannot keep that one. */
export function underGuarantee(app: Runnable, guarantee: Guarantee | undefined): Runnable {
  if (guarantee === undefined) return app;
  const topology = { ...app.topology(), guarantee };
  checkGuarantee(topology);
  return {
    topology: () => topology,
    run: async (options = {}) => (await import("../runtime/run.js")).runTopology(topology, options),
  };
}
