// What a cluster costs against one machine, how long its results stop when a worker goes, and what its database can take.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Argument, Command } from "commander";
import { startPostgres } from "../test/servers/postgres/server.js";
import { gapsTable } from "./cluster-gaps.js";
import { limitTable } from "./cluster-limit.js";
import { rateTable } from "./cluster-rate.js";
import { count, type StateFlags } from "./visited-job.js";

const PARTS = { rate: rateTable, gaps: gapsTable, limit: limitTable };

interface Flags extends StateFlags {
  readonly millions: number;
}

async function bench(names: readonly (keyof typeof PARTS)[], flags: Flags): Promise<void> {
  const scratch = mkdtempSync(join(resolve(flags.dir), "millrace-bench-"));
  process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
  process.on("SIGINT", () => process.exit(130));
  const postgres = await startPostgres();
  try {
    console.log("PostgreSQL runs on the same cores and disk as the workers, with its default settings and no replica.");
    for (const [name, table] of Object.entries(PARTS)) {
      if (names.length > 0 && !names.some((chosen) => chosen === name)) continue;
      console.log(["", ...(await table({ ...flags, postgres, scratch }))].join("\n"));
    }
  } finally {
    await postgres.remove();
  }
}

const program = new Command("npm run bench:cluster --")
  .addArgument(new Argument("[part...]", "all by default").choices(Object.keys(PARTS)))
  .option("--millions <n>", "the records of the window job; the counter has a fifth of that", count, 10)
  .option("--megabytes <n>", "the size of the large state, over two shards", count, 500)
  .option("--rounds <n>", "how many times each is measured", count, 3)
  .option("--dir <dir>", "where the workers' state goes; on a disk", tmpdir())
  .action(bench);
await program.parseAsync().catch((error: Error) => program.error(`bench: ${error.message}`));
