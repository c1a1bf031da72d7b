import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { signal, workersOf } from "../../scripts/faults/processes.js";
import { ndjson } from "../faults/events.js";
import { FaultJob, until, WINDOWS } from "../faults/fault-job.js";
import { millrace, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { counterPipeline, counts, ONE_OF_EACH, signalWorker, sortedLines, whileRunning } from "./jobs.js";

// Workers share the command's stderr, so its `outcome` comes only once every one of them is gone.

const FOLLOW = "{ follow: true }";

describe("kill -9 in the middle of a file changes no output", () => {
  it("of each worker, and of the supervisor, with a rerun straight afterwards", { timeout: 120_000 }, async () => {
    const job = new FaultJob({ "a.ndjson": ndjson(80_000, 1), "b.ndjson": ndjson(80_000, 2) }, WINDOWS);
    await job.runUndisturbed();
    const first = job.start("--workers 2");
    const checks = [];
    for (const shard of ["main.1", "main.0"]) {
      const { progress } = job;
      await until(first, () => job.progress > progress);
      await signalWorker(first, shard, "SIGKILL");
      await until(first, () => first.printed.stderr.includes(`${shard} was killed by SIGKILL; restarting it\n`));
      checks.push(job.rememberOutputs());
    }
    const { progress } = job;
    await until(first, () => job.progress > progress);
    first.child.kill("SIGKILL");
    expect(job.progress).toBeLessThan(1);
    await job.expectToFinishAlike("--workers 2");
    expect((await first.outcome).signal).toBe("SIGKILL");
    for (const check of checks) check();
  });

  it("but ends the job if the worker was reading stdin, which is then lost", async () => {
    const run = startMillrace("aggregate - --key key --follow --workers 1");
    run.child.stdin.write(ONE_OF_EACH);
    await whileRunning(run, "a result", () => run.printed.stdout !== "");
    await signalWorker(run, "main.0", "SIGKILL");
    const { status, stderr } = await run.outcome;
    expect(status).toBe(1);
    expect(stderr).toContain("was killed by SIGKILL while it read stdin, which cannot be read again");
  });
});

describe("the supervisor", () => {
  it("replaces a worker that hangs in a handler", async () => {
    const onRecord = 'if (!fs.existsSync("hung")) for (fs.writeFileSync("hung", ""); ; );';
    const cwd = tempFolder({ "p.mjs": counterPipeline({ onRecord }), "in.ndjson": ONE_OF_EACH.repeat(2) });
    const { status, stderr } = await millrace("run p.mjs --workers 1 --hang-timeout 2s", { cwd });
    expect(status, stderr).toBe(0);
    expect(stderr).toContain("the worker for main.0 hung for 2s (--hang-timeout); restarting it\n");
    expect(sortedLines(cwd)).toEqual(counts(2));
  });

  it("replaces a worker that an error outside any handler has reached", async () => {
    const stray = 'fs.writeFileSync("thrown", ""); process.nextTick(() => { throw new Error("stray"); })';
    const pipeline = counterPipeline({ source: FOLLOW, onRecord: `if (!fs.existsSync("thrown")) { ${stray}; }` });
    const cwd = tempFolder({ "p.mjs": pipeline, "in.ndjson": ONE_OF_EACH });
    const run = startMillrace("run p.mjs --workers 1", { cwd });
    await whileRunning(run, "a restart", () => run.printed.stderr.includes("uncaught error: stray; restarting it"));
    appendFileSync(join(cwd, "in.ndjson"), ONE_OF_EACH);
    await whileRunning(run, "results", () => sortedLines(cwd).length >= counts(2).length);
    run.child.kill("SIGTERM");
    expect((await run.outcome).status).toBe(0);
    expect(sortedLines(cwd)).toEqual(counts(2));
  });

  it("takes no pause of the whole job for a hang, and stops once when Ctrl-C reaches them all", async () => {
    const cwd = tempFolder({ "p.mjs": counterPipeline({ source: FOLLOW }), "in.ndjson": ONE_OF_EACH });
    const run = startMillrace("run p.mjs --workers 2 --hang-timeout 2s --state state", { cwd });
    await whileRunning(run, "the first results", () => sortedLines(cwd).length === counts(1).length);
    const group = [run.child.pid!, ...workersOf(run.child.pid!)];
    expect(group).toHaveLength(3);
    for (const pid of group) signal(pid, "SIGSTOP");
    await sleep(2500);
    for (const pid of group) signal(pid, "SIGCONT");
    appendFileSync(join(cwd, "in.ndjson"), ONE_OF_EACH);
    await whileRunning(run, "more results", () => sortedLines(cwd).length === counts(2).length);
    for (const pid of group) signal(pid, "SIGINT");
    expect(await run.outcome).toMatchObject({
      status: 0,
      stderr:
        "in     80 read\ncount  80 in, 80 out\nout    80 written\n" +
        "Stopped. Run the same command again to resume from state.\n",
    });
  });

  it("gives up on a crash loop with its cause, and loses nothing", async () => {
    const onRecord = 'if (key === "k7") process.exit(3)';
    const cwd = tempFolder({ "p.mjs": counterPipeline({ onRecord }), "in.ndjson": ONE_OF_EACH });
    const { status, stderr } = await millrace("run p.mjs --workers 1 --state state", { cwd });
    expect(status).toBe(1);
    expect(stderr).toMatch(/died 6 times .* the last time it exited with status 3/);
    expect(stderr.match(/restarting it.*/g)).toEqual(
      ["", " in 100ms", " in 200ms", " in 400ms", " in 800ms"].map((delay) => `restarting it${delay}`),
    );
    writeFileSync(join(cwd, "p.mjs"), counterPipeline());
    expect((await millrace("run p.mjs --workers 1 --state state", { cwd })).status).toBe(0);
    expect(sortedLines(cwd)).toEqual(counts(1));
  });

  it("leaves no orphan when it is killed, not even one in an endless loop", async () => {
    const onRecord = 'for (fs.writeFileSync("looping", ""); ; );';
    const cwd = tempFolder({ "p.mjs": counterPipeline({ onRecord }), "in.ndjson": ONE_OF_EACH });
    const run = startMillrace("run p.mjs --isolate --state state", { cwd });
    await whileRunning(run, "the loop", () => existsSync(join(cwd, "looping")));
    const workers = workersOf(run.child.pid!);
    expect(workers).toHaveLength(3);
    run.child.kill("SIGKILL");
    const outlived = await Promise.race([run.outcome.then(() => false), sleep(20_000, true, { ref: false })]);
    if (outlived) for (const pid of workers) signal(pid, "SIGKILL");
    expect(outlived).toBe(false);
  });
});
