import { resolve } from "node:path";
import { isRunning, readStoredJob, withClones } from "../folder/folder-reader.js";
import { isSameJob } from "../folder/manifest.js";
import { describeScaling, movesAtStart } from "../moves/plan-move.js";
import { manifestFor, type Undertaking } from "../undertaking.js";
import { accountOf } from "./account.js";
import { planUpgrade } from "./plan.js";
import { upgradeClones } from "./upgrade-folder.js";

/**
 * Says what a run on a state folder would do to it, or throws what that run would. The upgrade of a stopped job is
 * rehearsed on clones, `migrate` included. Of a running job, only the manifest is read.
 */
export async function checkDeploy(path: string, undertaking: Undertaking): Promise<string[]> {
  const folder = resolve(path);
  const stored = await readStoredJob(folder);
  const wanted = manifestFor(undertaking, "", stored?.manifest);
  if (!stored) return [`${path} holds no state, so a run would start a new job.`];
  const resharding = movesAtStart(undertaking, wanted).map((move) => `It would reshard ${describeScaling(move)}.`);
  if (isSameJob(stored.manifest, wanted)) {
    const same = "Stages, settings and versions are as stored; code is not compared.";
    return [`A run would resume from ${path}. ${same}`, ...resharding];
  }
  const plan = planUpgrade(`the state in ${folder}`, stored.manifest, wanted, undertaking.topology);
  const running = await isRunning(folder);
  const findings = running
    ? undefined
    : await withClones(folder, (clones) => upgradeClones(plan, stored, { clones, life: "temporary" }, {}));
  const changes = accountOf(plan, findings).map((line) => `  - ${line}`);
  const untested = "The job is running, so its state was not read. Once it has stopped, this check also";
  return [
    `A run would resume from ${path}${changes.length > 0 ? ", and first:" : "."}`,
    ...changes,
    ...resharding,
    ...(running ? [`${untested} tries each migration and looks for undelivered output.`] : []),
  ];
}
