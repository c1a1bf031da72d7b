// Kills and freezes the processes of a live job, and checks that every acknowledged record is counted once.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { LAYOUTS, type LayoutName } from "./rig.js";
import { runTrial } from "./trial.js";

interface Flags {
  readonly faults: number;
  readonly seed: number;
  readonly layout?: LayoutName;
}

async function main({ faults, seed, layout: only }: Flags): Promise<void> {
  const layouts = only ? [only] : LAYOUTS;
  for (const [index, layout] of layouts.entries()) {
    const share = Math.floor((faults + index) / layouts.length);
    const folder = mkdtempSync(join(tmpdir(), "millrace-faults-"));
    const startMs = performance.now();
    const result = await runTrial({ layout, faults: share, seed, folder }).catch((error: Error) =>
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

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Give a whole number.");
  return Number(text);
}

const program = new Command("npm run faults --")
  .option("--faults <n>", "how many in all", wholeNumber, 200)
  .option("--seed <n>", "decides the faults and their victims", wholeNumber, 1)
  .addOption(new Option("--layout <name>", "by default the faults are shared among all").choices(LAYOUTS))
  .action(main);
await program.parseAsync();
