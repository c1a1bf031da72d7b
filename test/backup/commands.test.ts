import {
  appendFileSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { freeAddresses, signal, waitUntil, workersOf } from "../../scripts/faults/processes.js";
import { counterPipeline, counts, ONE_OF_EACH, sortedLines, whileRunning } from "../cluster/jobs.js";
import { millrace, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

const LIVE = { source: "{ follow: true }" };
/** Many pages of state, so that a backup whose reader stalls cannot end. */
const HEAVY = { ...LIVE, onRecord: 'if (!ctx.state.get()) ctx.list("ballast").push("x".repeat(700_000))' };

/** A counter over a followed file, in a folder of its own. */
function counterJob(options = LIVE, files = {}) {
  const cwd = tempFolder({ "p.mjs": counterPipeline(options), "in.ndjson": ONE_OF_EACH, ...files });
  const job = {
    cwd,
    rounds: 1,
    path: (name) => join(cwd, name),
    start: (words) => startMillrace(words, { cwd }),
    run: (words, options = {}) => millrace(words, { cwd, ...options }),
    async succeed(words, options) {
      const outcome = await job.run(words, options);
      expect(outcome.status, outcome.stderr).toBe(0);
      return outcome.stderr;
    },
    feed(rounds = 1) {
      appendFileSync(job.path("in.ndjson"), ONE_OF_EACH.repeat(rounds));
      job.rounds += rounds;
    },
    async underLoad(work) {
      const feeder = setInterval(job.feed, 10);
      return work().finally(() => clearInterval(feeder));
    },
    caughtUp(run) {
      const sizeBytes = counts(job.rounds).join("\n").length + 1;
      const size = () => statSync(job.path("out.ndjson"), { throwIfNoEntry: false })?.size;
      return whileRunning(run, "all results", () => size() >= sizeBytes);
    },
    /** Counts go on from the restored state only if there is more to count. */
    async expectExact(run) {
      job.feed();
      await job.caughtUp(run);
      expect(sortedLines(cwd).join("\n") === counts(job.rounds).join("\n"), "each line is there once").toBe(true);
    },
  };
  return job;
}

async function end({ child, outcome }, name = "SIGKILL") {
  child.kill(name);
  await outcome;
}

const addressOf = (run) => /listening on (\S+)/.exec(run.printed.stderr)[1];

test.each([
  ["one process that does not listen", ""],
  ["workers that serve no clients", "--workers 2"],
  ["isolated stages, found by address", "--isolate --listen 127.0.0.1:0 --token sesame"],
])("a backup under load of %s gives each line once", async (_, flags) => {
  const job = counterJob();
  const first = job.start(`run p.mjs --state state ${flags}`);
  await job.caughtUp(first);
  const where = flags.includes("--listen") ? `--address ${addressOf(first)} --token sesame` : "--state state";
  expect(await job.underLoad(() => job.succeed(`backup a.backup ${where}`))).toMatch(
    /^Wrote backup \w{12} \("counter"/,
  );
  await job.expectExact(first);
  await end(first);
  const aheadBytes = statSync(job.path("out.ndjson")).size;

  await job.succeed("restore a.backup --state restored --rewind-outputs");
  expect(statSync(job.path("out.ndjson")).size).toBe(aheadBytes);
  await job.expectExact(job.start(`run p.mjs --state restored ${flags}`));
});

test("nodes are backed up through any one of them, and refuse a node from the other side of a restore", async () => {
  const [main, heavy] = await freeAddresses(2);
  const job = counterJob({ ...LIVE, node: '"heavy"' }, { "nodes.json": JSON.stringify({ nodes: { main, heavy } }) });
  const node = (name, age) => job.start(`node p.mjs --config nodes.json --name ${name} --state ${age}-${name}`);
  const old = [node("main", "old"), node("heavy", "old")];
  await job.caughtUp(old[0]);
  await job.underLoad(() => job.succeed("backup a.backup --state old-heavy"));
  await job.expectExact(old[0]);
  await Promise.all(old.map((run) => end(run)));

  expect((await job.run("backup b.backup --state old-main")).stderr).toContain(
    "shard heavy.0 is missing. Give --state",
  );
  await job.succeed("backup b.backup --state old-main --state old-heavy");
  expect(await job.run("restore a.backup --state new-main")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("name one with --node (its shards are heavy.0, main.0)"),
  });
  for (const name of ["main", "heavy"]) {
    await job.succeed(`restore a.backup --state new-${name} --node ${name} --rewind-outputs`);
  }
  const mixed = [node("main", "new"), node("heavy", "old")];
  const { status, stderr } = await Promise.race(mixed.map(({ outcome }) => outcome));
  expect([status, stderr]).toEqual([1, expect.stringMatching(/a restore has parted .*restore 1, from backup \w{12}/)]);
  await Promise.all(mixed.map((run) => end(run)));

  node("heavy", "new");
  await job.expectExact(node("main", "new"));
});

test("a backup that loses its client, a worker or the job leaves nothing that looks whole", async () => {
  const job = counterJob(HEAVY);
  const run = job.start("run p.mjs --state state --workers 2");
  await job.caughtUp(run);
  const stalledBackup = async () => {
    const backup = job.start("backup - --state state");
    backup.child.stdout.once("data", () => backup.child.stdout.pause());
    await whileRunning(backup, "its first bytes", () => backup.printed.stdout.length > 0);
    return backup;
  };
  const expectFailure = async ({ child, outcome }, reason) => {
    child.stdout.resume();
    expect(await outcome).toMatchObject({ status: 1, stderr: expect.stringMatching(reason) });
  };

  const [killed, bereft] = await Promise.all([stalledBackup(), stalledBackup()]);
  await job.expectExact(run);
  killed.child.stdout.resume();
  await end(killed);
  signal(workersOf(run.child.pid, "main.1")[0], "SIGKILL");
  await expectFailure(bereft, /no backup was made: shard main.1 is down/);
  await job.expectExact(run);

  const outlived = await stalledBackup();
  await end(run, "SIGTERM");
  expect((await run.outcome).status).toBe(0);
  await expectFailure(outlived, /no backup was made/);
  expect(readdirSync(job.path("state")).sort()).toEqual(["millrace.json", "millrace.lock", "shards"]);
});

describe("with a stopped job", () => {
  const AGGREGATE = "aggregate in.csv --key k --time t --window 1s --max-delay 0s --keep-open --out out.csv --state";
  const row = (second) => `k${second},${new Date(second * 1000).toISOString()}\n`;

  const INPUT = `k,t\n${row(1)}${row(2)}${row(3)}`;
  const outputOf = (job) => readFileSync(job.path("out.csv"), "utf8");
  let made: Promise<{ backup: Buffer; atBackup: string; atEnd: string }> | undefined;

  /** The output has two windows when the job is backed up, and three afterwards. */
  async function makeBackup() {
    const job = counterJob(LIVE, { "in.csv": INPUT });
    await job.succeed(`${AGGREGATE} state`);
    await job.succeed("backup a.backup --state state");
    const atBackup = outputOf(job);
    appendFileSync(job.path("in.csv"), row(4));
    await job.succeed(`${AGGREGATE} state`);
    return { backup: readFileSync(job.path("a.backup")), atBackup, atEnd: outputOf(job) };
  }

  /** As on another machine: the files are copies, in another folder. */
  async function backedUp() {
    made ??= makeBackup();
    const { backup, atBackup, atEnd } = await made;
    const job = counterJob(LIVE, { "in.csv": INPUT + row(4), "out.csv": atEnd, "a.backup": backup });
    return { ...job, output: () => outputOf(job), atBackup, atEnd };
  }

  test("an output that is ahead of the backup is refused untouched, and the way out works", async () => {
    const job = await backedUp();
    await job.succeed("restore - --state restored", { stdin: readFileSync(job.path("a.backup")) });
    const { status, stderr } = await job.run(`${AGGREGATE} restored`);
    expect([status, stderr, job.output()]).toEqual([1, expect.stringContaining("ahead of the backup"), job.atEnd]);
    truncateSync(job.path("out.csv"), Number(/truncate -s (\d+)/.exec(stderr)[1]));
    expect(job.output()).toBe(job.atBackup);
    await job.succeed(`${AGGREGATE} restored`);
    expect(job.output()).toBe(job.atEnd);
  });

  test("--rewind-outputs cuts only the job's own file, and only once", async () => {
    const job = await backedUp();
    await job.succeed("restore a.backup --state restored --rewind-outputs");
    for (const [content, finding] of [
      [job.atEnd.replace("k1", "k9"), "its content differs"],
      [job.atEnd, undefined],
      [`${job.atEnd}more\n`, "but the job made only"],
    ]) {
      writeFileSync(job.path("out.csv"), content);
      expect((await job.run(`${AGGREGATE} restored`)).stderr).toContain(finding ?? "Paused");
      expect(job.output()).toBe(content);
    }
  });

  test("an output that is lost goes on in a new file with --new-outputs", async () => {
    const job = await backedUp();
    rmSync(job.path("out.csv"));
    await job.succeed("restore a.backup --state refused");
    expect((await job.run(`${AGGREGATE} refused`)).stderr).toMatch(/it is missing.*--new-outputs/);
    await job.succeed("restore a.backup --state restored --new-outputs");
    await job.succeed(`${AGGREGATE} restored`);
    appendFileSync(job.path("in.csv"), row(5));
    await job.succeed(`${AGGREGATE} restored`);
    expect(
      job
        .output()
        .split("\n")
        .map((line) => line.split(",")[0]),
    ).toEqual(["key", "k3", "k4", ""]);
  });

  test("a restore that is killed leaves a folder that no job runs on, and that the next restore takes over", async () => {
    const job = await backedUp();
    const restore = job.start("restore - --state restored");
    restore.child.stdin.write(readFileSync(job.path("a.backup")).subarray(0, -10));
    await waitUntil("its store", () => existsSync(job.path("restored/shards/main.0.witness")));
    await end(restore);
    const refusal = { status: 1, stderr: expect.stringContaining("has not finished") };
    expect(await job.run(`${AGGREGATE} restored`)).toMatchObject(refusal);
    await job.succeed("restore a.backup --state restored --rewind-outputs");
    await job.succeed(`${AGGREGATE} restored`);
    expect(job.output()).toBe(job.atEnd);
  });

  test("a mistake or a damaged file changes nothing", async () => {
    const job = await backedUp();
    const bytes = readFileSync(job.path("a.backup"));
    await job.succeed("restore a.backup --state state");
    writeFileSync(job.path("short"), bytes.subarray(0, -1));
    const before = readdirSync(job.cwd, { recursive: true }).filter((name) => !name.startsWith("state"));
    const refusals = {
      "restore short --state restored": [1, "the backup short is damaged: it is cut short"],
      "restore short --check": [1, "cut short"],
      "restore a.backup --check": [0, "Verified backup"],
      "restore in.csv --state restored": [1, "in.csv is not a Millrace backup"],
      "restore absent --state restored": [1, "cannot read the backup absent"],
      "restore a.backup --state state": [1, "holds a job's state. A restore replaces nothing"],
      "restore a.backup --state .": [1, "holds a.backup"],
      "restore a.backup --state restored --node main": [2, "leave it out"],
      "restore a.backup": [2, "say where to"],
      "backup in.csv --state state": [2, "in.csv exists, and is not a backup"],
      "backup a.backup --state absent": [1, "there is no job's state in"],
      "backup a.backup": [2, "say which job"],
    };
    for (const [words, [status, message]] of Object.entries(refusals)) {
      expect(await job.run(words), words).toMatchObject({ status, stderr: expect.stringContaining(message) });
    }
    expect(readdirSync(job.cwd, { recursive: true }).filter((name) => !name.startsWith("state"))).toEqual(before);
    expect(readFileSync(job.path("a.backup"))).toEqual(bytes);
  });
});
