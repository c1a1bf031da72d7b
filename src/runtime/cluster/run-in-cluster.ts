import { ClusterDatabase } from "../../cluster/postgres/database.js";
import { buildReport, endStatus } from "../build-report.js";
import { printWarning } from "../conduct.js";
import type { JobReport } from "../report.js";
import type { RunOptions } from "../run-options.js";
import type { Undertaking } from "../undertaking.js";
import type { WorkerOptions } from "./cluster-options.js";
import { type Enrolment, enrol } from "./enrol.js";
import { planClusterUpgrade } from "./upgrade-job.js";
import { work } from "./work.js";
import { openWorkerFolder, type WorkerFolder } from "./worker-folder.js";

/** Runs one worker of a cluster, until the job's input ends, or `options.signal` has it hand its shards over. */
export async function runInCluster(
  undertaking: Undertaking,
  cluster: WorkerOptions,
  options: RunOptions,
): Promise<JobReport> {
  const { state, signal = new AbortController().signal, onWarning: warn = printWarning } = options;
  const { topology } = undertaking;
  const database = await ClusterDatabase.open(cluster.url, cluster.leaseMs);
  let enrolment: Enrolment | undefined;
  let folder: WorkerFolder | undefined;
  try {
    enrolment = await enrol(database, undertaking, cluster, { signal, warn });
    const { job, view, code } = enrolment;
    if (view.job.code !== code) {
      planClusterUpgrade(undertaking, view);
      warn(
        "this pipeline has other stages or settings than the job, and takes it over once no worker runs the old one",
      );
    }
    folder = await openWorkerFolder(state, job.id, warn);
    const outcome = await work({ undertaking, cluster, enrolment, folder }, { ...options, signal, onWarning: warn });
    return buildReport(topology, outcome ?? [], outcome ? endStatus(topology) : "stopped");
  } catch (error) {
    if (!signal.aborted || error !== signal.reason) throw error;
    return buildReport(topology, [], "stopped");
  } finally {
    database.close();
    await enrolment?.job.close();
    await folder?.close();
  }
}
