// Time and memory of joins in which one key holds every record. Four times the records should take four times as long.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Command } from "commander";
import { writePartitions } from "./inputs.js";
import { measure } from "./measure.js";

const START_MS = Date.UTC(2026, 0, 1);
const HALF_HOUR_MS = 1_800_000;
const pathOf = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));

interface Case {
  readonly title: string;
  /** One of the joins in pipelines/hot-key.ts. */
  readonly join: string;
  readonly oneTimestamp?: true;
  /** Results beyond one for each buffered record. */
  readonly extraResults?: number;
}

const CASES: readonly Case[] = [
  { title: "Interval: one record matches them all", join: "interval" },
  { title: "The same, with one timestamp", join: "interval", oneTimestamp: true },
  { title: "Left: each comes out unmatched", join: "unmatched" },
  { title: "The same, with one timestamp", join: "unmatched", oneTimestamp: true },
  { title: "Window: one timer pairs them all", join: "window" },
  { title: "As of: each is a version and a look-up", join: "as-of", extraResults: 1 },
  { title: "The same, with one timestamp", join: "as-of", oneTimestamp: true, extraResults: 1 },
];

async function run({ join: name, oneTimestamp, extraResults = 0 }: Case, records: number): Promise<string> {
  const folder = mkdtempSync(join(tmpdir(), "millrace-bench-"));
  try {
    writePartitions(join(folder, "many"), records, (index) => {
      const ts = START_MS + (oneTimestamp ? 0 : Math.floor((index * HALF_HOUR_MS) / records));
      return `{"ts":${ts},"id":${index},"page":"/p/${index % 500}"}\n`;
    });
    writePartitions(join(folder, "few"), 1, () => `{"ts":${START_MS + HALF_HOUR_MS}}\n`);
    const args = ["run", pathOf("pipelines/hot-key.ts"), "--state", join(folder, "state")];
    const { seconds, peakRssBytes, stdout } = await measure({
      command: [process.execPath, pathOf("../dist/cli/main.js"), ...args],
      env: { INPUT: folder, JOIN: name },
    });
    const { count } = JSON.parse(readFileSync(join(folder, "out.ndjson"), "utf8")) as { count: number };
    if (count !== records + extraResults) throw new Error(`${name} gave ${count} results for ${records} records`);
    const { user, system } = JSON.parse(stdout) as NodeJS.CpuUsage;
    return `${seconds.toFixed(1)} s (CPU ${((user + system) / 1e6).toFixed(1)} s), ${Math.round(peakRssBytes / 1e6)} MB`;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const { records, only } = new Command("hot-key")
  .option("--records <counts>", "how many records the key holds", "250000,1000000")
  .option("--only <join>", "interval, unmatched, window or as-of")
  .parse()
  .opts<{ records: string; only?: string }>();
const sizes = records.split(",").map(Number);

console.log(`| Join | ${sizes.map((size) => `${size.toLocaleString("en")} records`).join(" | ")} |`);
console.log(`|---|${"---|".repeat(sizes.length)}`);
for (const chosen of CASES.filter((one) => only === undefined || one.join === only)) {
  const cells: string[] = [];
  for (const size of sizes) cells.push(await run(chosen, size));
  console.log(`| ${chosen.title} | ${cells.join(" | ")} |`);
}
