// Kills and freezes the processes of a live job, and checks that every acknowledged record is counted once.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { namespaceObstacle } from "./cluster/network.js";
import { LAYOUTS, type LayoutName } from "./rig.js";
import { runTrial, type TrialPlan, type TrialResult } from "./trial.js";

type Layout = LayoutName | "cluster";

interface Flags {
  readonly faults?: number;
  readonly seed: number;
  readonly layout?: Layout;
}

async function main({ layout: only, faults = only === "cluster" ? 100 : 200, seed }: Flags): Promise<void> {
  const layouts = only ? [only] : LAYOUTS;
  for (const [index, layout] of layouts.entries()) {
    const share = Math.floor((faults + index) / layouts.length);
    const folder = mkdtempSync(join(tmpdir(), "millrace-faults-"));
    const startMs = performance.now();
    const result = await runIn(layout, { faults: share, seed, folder }).catch((error: Error) =>
      program.error(`FAILED ${error.message}\nThe state is kept in ${folder}`),
    );
    rmSync(folder, { recursive: true, force: true });
    const dealt = Object.entries(result.faults).map(([fault, count]) => `${count} ${fault}`);
    const seconds = Math.round((performance.now() - startMs) / 1000);
    const moves = result.moves > 0 ? ` ${result.moves} moves,` : "";
    console.log(
      `${layout}: ${share} faults (${dealt.join(", ")}),${moves} ${result.records} records once each, ${seconds}s`,
    );
  }
}

async function runIn(layout: Layout, plan: Omit<TrialPlan, "layout">): Promise<TrialResult> {
  if (layout !== "cluster") return runTrial({ ...plan, layout });
  const obstacle = namespaceObstacle();
  if (obstacle) program.error(obstacle);
  // So that the namespaces are removed.
  for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => process.exit(130));
  return (await import("./cluster/trial.js")).runClusterTrial(plan);
}

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Give a whole number.");
  return Number(text);
}

const program = new Command("npm run faults --")
  .option("--faults <n>", "how many in all (default: 200, and 100 in a cluster)", wholeNumber)
  .option("--seed <n>", "decides the faults and their victims", wholeNumber, 1)
  .addOption(
    new Option("--layout <name>", "by default the faults are shared among all but the cluster").choices([
      ...LAYOUTS,
      "cluster",
    ]),
  )
  .action(main);
await program.parseAsync();
