// What being watched costs: `window` with a scraper and an open page, against the same job with no console.
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { get } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { freeAddresses } from "../scripts/faults/processes.js";
import { allLines } from "./answers.js";
import { millraceAggregate } from "./contenders.js";
import { input, writeEvents } from "./inputs.js";
import { measure } from "./measure.js";
import { median } from "./race.js";
import { grouped, markdown } from "./tables.js";
import { WINDOW } from "./workloads.js";

/** The page asks once a second. So does the scraper, where Prometheus's default is once a minute. */
const POLLED = ["/metrics", "/api/vitals"];
const POLL_MS = 1000;
const RETRY_MS = 100;
const TARGET_PERCENT = 3;

const { values: flags } = parseArgs({
  options: { records: { type: "string" }, seconds: { type: "string" }, workers: { type: "boolean" } },
});
const records = Number(flags.records ?? 10_000_000);
const endMs = performance.now() + Number(flags.seconds ?? 140) * 1000;
const contender = millraceAggregate(WINDOW)[flags.workers ? 1 : 0]!;
const scratch = mkdtempSync(join(tmpdir(), "millrace-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 }));
process.on("SIGINT", () => process.exit(130));
const { folder } = input(writeEvents, records, scratch);
let firstAnswer: string | undefined;
let answered = 0;

/** False while the job is starting, and once it has ended. */
function showsJob(url: string): Promise<boolean> {
  return new Promise((resolve) => {
    get(url, async (response) => {
      const body = Buffer.concat(await response.toArray().catch(() => []));
      resolve(response.statusCode === 200 && body.includes("received"));
    }).on("error", () => resolve(false));
  });
}

async function poll(url: string, signal: AbortSignal): Promise<void> {
  let answers = 0;
  while (!signal.aborted) {
    if (await showsJob(url)) answers++;
    await sleep(answers > 0 ? POLL_MS : RETRY_MS, undefined, { signal }).catch(() => {});
  }
  if (answers === 0) throw new Error(`${url} never showed the job, so nothing was measured`);
  answered += answers;
}

async function secondsOf(isWatched: boolean): Promise<number> {
  const work = mkdtempSync(join(scratch, "work-"));
  mkdirSync(join(work, "out"));
  const [address] = await freeAddresses(1);
  const { command, env } = contender.invocation(folder, work);
  const ended = new AbortController();
  const [{ seconds }] = await Promise.all([
    measure({ command: isWatched ? [...command, "--console", address!] : command, env }).finally(() => ended.abort()),
    ...(isWatched ? POLLED.map((path) => poll(`http://${address}${path}`, ended.signal)) : []),
  ]);
  const answer = await allLines(join(work, "out"));
  firstAnswer ??= answer;
  if (answer !== firstAnswer) throw new Error(`one run gave ${firstAnswer}, and another ${answer}`);
  rmSync(work, { recursive: true });
  return seconds;
}

const [alone, watched]: [number[], number[]] = [[], []];
do {
  // Each goes first in turn, so that a drift of the machine falls on both alike.
  for (const isWatched of alone.length % 2 === 0 ? [false, true] : [true, false]) {
    (isWatched ? watched : alone).push(await secondsOf(isWatched));
  }
} while (performance.now() < endMs);

const row = (name: string, all: readonly number[]): string[] => [
  name,
  median(all).toFixed(2),
  `${Math.min(...all).toFixed(2)}-${Math.max(...all).toFixed(2)}`,
  grouped(records / median(all)),
];
const costs = alone.map((seconds, pair) => 100 * (1 - seconds / watched[pair]!)).sort((a, b) => a - b);
const [low, high] = [costs[costs.length >> 2]!, costs.at(-1 - (costs.length >> 2))!];
console.log(`${contender.name}: window on ${grouped(records)} records, ${costs.length} pairs, ${answered} answers`);
console.log(markdown(["", "Seconds", "Range", "Records/s"], [row("alone", alone), row("watched", watched)]).join("\n"));
console.log(
  `Being watched costs ${median(costs).toFixed(1)}% of the rate (the median pair; the middle half lie from ` +
    `${low.toFixed(1)}% to ${high.toFixed(1)}%). The target is under ${TARGET_PERCENT}%.`,
);
