import { Option } from "commander";
import type { Undertaking } from "../runtime/undertaking.js";
import { usageError } from "./exit.js";

export function checkFlag(): Option {
  return new Option("--check", "say what this run would do to the state, and change nothing");
}

/** Prints what a run would do. One that would be refused fails in the same way here. */
export async function printCheck(state: string | undefined, undertaking: Undertaking): Promise<void> {
  if (state === undefined) throw usageError("--check compares the pipeline with stored state; add --state DIR");
  const { checkDeploy } = await import("../runtime/upgrade/check.js");
  process.stdout.write(`${(await checkDeploy(state, undertaking)).join("\n")}\n`);
}
