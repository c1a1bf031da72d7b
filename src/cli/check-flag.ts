import { Option } from "commander";
import type { Undertaking } from "../runtime/undertaking.js";
import { usageError } from "./exit.js";
import type { JobFlags } from "./job-flags.js";
import { print } from "./print.js";

export function checkFlag(): Option {
  return new Option("--check", "say what this run would do to the state, and change nothing");
}

/** Prints what a run would do. One that would be refused fails in the same way here. */
export async function printCheck(
  { state, cluster }: Pick<JobFlags, "state" | "cluster">,
  undertaking: Undertaking,
): Promise<void> {
  if (cluster !== undefined) {
    const { checkClusterDeploy } = await import("../runtime/cluster/check-deploy.js");
    await print(`${(await checkClusterDeploy(cluster, undertaking)).join("\n")}\n`);
    return;
  }
  if (state === undefined) throw usageError("--check compares the pipeline with stored state; add --state DIR");
  const { checkDeploy } = await import("../runtime/upgrade/check.js");
  await print(`${(await checkDeploy(state, undertaking)).join("\n")}\n`);
}
