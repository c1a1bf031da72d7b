// Runs the simulator of test/simulation: a range of seeds on every core, or one seed with its trace.
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { isMainThread, parentPort, Worker } from "node:worker_threads";
import { Command, InvalidArgumentError, Option } from "commander";
import { createJiti } from "jiti";

/** Simulated time cannot see a loop that never yields, so real time has to. */
const STUCK_MS = 120_000;
/** For each pair of shards, which has channels of its own. */
const STUCK_MS_PER_PAIR = 200;
const PROGRESS_MS = 10_000;
const MAX_FAILURES = 10;

// The engine comes from build/: compiling all of src/ again would take many seconds.
const built = fileURLToPath(new URL("../build", import.meta.url));
const alias = Object.fromEntries(["../../src", "../../../src"].map((source) => [source, built]));
const jiti = createJiti(import.meta.url, { interopDefault: false, alias });
const { simulate, replayCommand } = await jiti.import("../test/simulation/simulate.ts");
const { simulateHosts, HOSTED_FAMILIES } = await jiti.import("../test/simulation/hosts/simulate-hosts.ts");
const { FAMILIES } = await jiti.import("../test/simulation/families/index.ts");

/** Unless one is named, the families take turns. */
function familyOf(seed, { family, cluster }) {
  const names = cluster ? HOSTED_FAMILIES : Object.keys(FAMILIES);
  return family ?? names[seed % names.length];
}

function run(seed, flags, print) {
  const { cluster, moves, shards } = flags;
  const fixed = shards ? { shards, placement: "together" } : {};
  return (cluster ? simulateHosts : simulate)(seed, { family: familyOf(seed, flags), moves, fixed, print });
}

function commandFor(seed, flags) {
  const command = replayCommand(seed, familyOf(seed, flags), flags.moves);
  return `${command}${flags.cluster ? " --cluster" : ""}${flags.shards ? ` --shards ${flags.shards}` : ""}`;
}

function wholeNumber(least) {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) < 2 ** 32) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${2 ** 32 - 1}.`);
  };
}

async function replay(flags) {
  const { seed } = flags;
  const { failure } = await run(seed, flags, console.log);
  console.log(`seed ${seed} ${failure === undefined ? "passed" : `failed: ${failure}`}`);
  return failure === undefined;
}

/** Gives one thread seed after seed, until there are none left or it is lost. */
function runThread(takeSeed, record, flags) {
  const worker = new Worker(new URL(import.meta.url));
  let seed;
  let watchdog;
  const stuckMs = STUCK_MS + STUCK_MS_PER_PAIR * (flags.shards ?? 0) ** 2;
  const next = () => {
    clearTimeout(watchdog);
    seed = takeSeed();
    if (seed === undefined) return void worker.terminate();
    watchdog = setTimeout(() => giveUp(`it has not ended after ${stuckMs / 1000} s of real time`), stuckMs);
    worker.postMessage({ seed, flags });
  };
  const giveUp = (failure) => {
    clearTimeout(watchdog);
    record(seed, { failure, counts: {} });
    void worker.terminate();
  };
  worker.on("error", (error) => giveUp(error.stack));
  worker.on("message", (outcome) => {
    record(seed, outcome);
    next();
  });
  next();
  return new Promise((resolve) => worker.on("exit", resolve));
}

async function runRange(flags) {
  const { from, seeds, threads } = flags;
  const longestMs = new Map();
  const totals = new Map();
  let [taken, done, failed] = [0, 0, 0];
  const takeSeed = () => (taken < seeds && failed < MAX_FAILURES ? from + taken++ : undefined);
  const record = (seed, { failure, counts, timesMs = {} }) => {
    done++;
    for (const [what, ms] of Object.entries(timesMs)) longestMs.set(what, Math.max(longestMs.get(what) ?? 0, ms));
    for (const [what, count] of Object.entries(counts)) totals.set(what, (totals.get(what) ?? 0) + count);
    if (failure === undefined) return;
    failed++;
    console.log(`seed ${seed} failed: ${failure}\n  replay it with: ${commandFor(seed, flags)}`);
  };
  const started = performance.now();
  const standing = () => {
    const perSecond = (1000 * done) / (performance.now() - started);
    return `${done} of ${seeds} seeds from ${from}, ${failed} failed, ${perSecond.toFixed(1)} a second`;
  };
  const ticker = setInterval(() => console.error(standing()), PROGRESS_MS);
  await Promise.all(Array.from({ length: Math.min(threads, seeds) }, () => runThread(takeSeed, record, flags)));
  clearInterval(ticker);
  for (const what of [...totals.keys()].sort()) console.log(`${String(totals.get(what)).padStart(10)}  ${what}`);
  for (const [what, ms] of longestMs) console.log(`${ms.toFixed(0).padStart(10)}  ms for the longest ${what}`);
  console.log(standing());
  return failed === 0;
}

if (isMainThread) {
  const flags = new Command("npm run simulate --")
    .option("--from <seed>", "the first seed", wholeNumber(0), 0)
    .option("--seeds <count>", "how many seeds to run", wholeNumber(1), 100_000)
    .option("--threads <count>", "how many to run at once", wholeNumber(1), availableParallelism())
    .addOption(new Option("--family <name>", "only these kinds of pipeline").choices(Object.keys(FAMILIES)))
    .option("--moves <count>", "split, merge or scale each job so many times", wholeNumber(0), 0)
    .addOption(new Option("--cluster", "on several hosts, with a database").conflicts("moves"))
    .option("--shards <count>", "one node with so many shards", wholeNumber(1))
    .option("--seed <seed>", "run only this seed, and print its trace", wholeNumber(0))
    .parse()
    .opts();
  const passed = await (flags.seed === undefined ? runRange(flags) : replay(flags));
  process.exitCode = passed ? 0 : 1;
} else {
  parentPort.on("message", async ({ seed, flags }) => parentPort.postMessage(await run(seed, flags)));
}
