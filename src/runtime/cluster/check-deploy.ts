import { manifestFor, type Undertaking } from "../undertaking.js";
import { accountOf } from "../upgrade/account.js";
import { Cluster } from "./administer.js";
import { codeOf } from "./definition.js";
import { planClusterUpgrade } from "./upgrade-job.js";

/** Says what a worker would do to a cluster's job, or throws what that worker would as it joins. */
export function checkClusterDeploy(url: string, undertaking: Undertaking): Promise<string[]> {
  const { name } = undertaking.topology;
  return Cluster.use(url, async (cluster) => {
    if (!(await cluster.names()).includes(name))
      return [`The cluster has no job "${name}", so a worker would start one.`];
    const view = await (await cluster.job(name)).view();
    if (view.job.code === codeOf(manifestFor(undertaking, ""))) {
      return [`A worker would join "${name}". Stages, settings and versions are as stored; code is not compared.`];
    }
    return [
      `Once no worker runs the old pipeline, "${name}" would be upgraded:`,
      ...accountOf(planClusterUpgrade(undertaking, view), undefined).map((line) => `  - ${line}`),
      "Its state was not read. To try each migration, restore a backup into a folder and check against that.",
    ];
  });
}
