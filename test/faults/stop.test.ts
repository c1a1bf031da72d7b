import { spawnSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { contentsOf, fileOf, flipBit } from "../state/level/stores.js";
import { COMMAND_PATH, millrace } from "../support/command.js";
import { ndjson } from "./events.js";
import { FaultJob, until, WINDOWS } from "./fault-job.js";
import { shortTurns } from "./short-turns.js";

/** Runs the job from a shell script, in which `"$@"` is the command. */
function inShell(script: string, args: string, cwd: string) {
  const words = [process.execPath, COMMAND_PATH, ...args.split(" ")];
  return spawnSync("sh", ["-c", script, "sh", ...words], {
    cwd,
    env: { ...process.env, ...shortTurns({ turnUnits: 65_536, commitMs: 0 }) },
    encoding: "utf8",
  });
}

/** No file can grow past the limit, as if the disk were full there. */
const withRoomFor = (sizeBytes: number, redirection = "") => `ulimit -f ${sizeBytes / 512}; exec "$@" ${redirection}`;

function expectWholeLines(job: FaultJob) {
  for (const name of job.outputs) expect(String(job.read(name).subarray(-1)), name).toMatch(/^\n?$/);
}

describe("a full disk", { timeout: 120_000 }, () => {
  it("stops the run with the way out, wherever it strikes, and the job resumes once there is room", async () => {
    // Long keys make the output outgrow any file of the state.
    const input = Buffer.from(String(ndjson(30_000, 1)).replaceAll("ké", "k".repeat(1600)));
    const job = new FaultJob({ "a.ndjson": input }, WINDOWS.replace("10s", "1s"));
    await job.runUndisturbed();
    const state = /^millrace: cannot write the state in .*free some disk space/i;
    const output = /^millrace: cannot write out\.ndjson .*free some disk space/i;
    // From no room to make the folder, through the first commit, a later one and the restart, to the output.
    const limits = [
      [0, state],
      [4096, state],
      [5 << 20, state],
      [4096, state],
      [36 << 20, output],
      [36 << 20, output],
    ] as const;
    for (const [sizeBytes, message] of limits) {
      const { status, stderr } = inShell(withRoomFor(sizeBytes), job.args, job.cwd);
      expect({ sizeBytes, status, stderr }).toEqual({ sizeBytes, status: 1, stderr: expect.stringMatching(message) });
      expectWholeLines(job);
    }
    await job.expectToFinishAlike();
  });

  it("is noticed when it cuts short the last write to a redirected stdout", () => {
    const job = new FaultJob({ "a.ndjson": ndjson(100, 2) }, "");
    writeFileSync(join(job.cwd, "out"), Buffer.alloc((1 << 20) - 10));
    const { status, stderr } = inShell(withRoomFor(1 << 20, ">> out"), "aggregate ../a.ndjson --key key", job.cwd);
    expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringMatching(/cannot write stdout/) });
  });
});

describe("a signal", { timeout: 120_000 }, () => {
  it("stops the run at whole lines with a summary, and the job resumes", async () => {
    const job = new FaultJob({ "a.ndjson": ndjson(80_000, 3) }, WINDOWS);
    await job.runUndisturbed();
    for (const [signal, wanted] of [
      ["SIGINT", 130],
      ["SIGTERM", 143],
    ] as const) {
      const { progress } = job;
      const run = job.start();
      await until(run, () => job.progress > progress);
      run.child.kill(signal);
      const { status, stderr } = await run.outcome;
      expect({ status, stderr }).toEqual({ status: wanted, stderr: expect.stringMatching(/counted.*resume/s) });
      expectWholeLines(job);
    }
    await job.expectToFinishAlike();
  });
});

describe("the command", () => {
  it("refuses state that is locked, then damaged, then without its output, and harms nothing", async () => {
    const job = new FaultJob({ "a.ndjson": ndjson(15_000, 4) }, WINDOWS);
    await job.runUndisturbed("--keep-open");
    const expectRefusal = async (message: RegExp) => {
      const { status, stderr } = await millrace(`${job.args} --follow`, { cwd: job.cwd });
      expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringMatching(message) });
    };

    const holder = job.start("--follow");
    await until(holder, () => job.progress >= 1);
    await expectRefusal(/locked: another run is using it/);
    holder.child.kill("SIGTERM");
    expect((await holder.outcome).status).toBe(0);

    const log = fileOf(job.store!, /\.log$/);
    flipBit(log, 100);
    const damaged = contentsOf(job.cwd);
    await expectRefusal(/is damaged: \d+\.log fails its checksum.*Restore/);
    expect(contentsOf(job.cwd)).toEqual(damaged);
    flipBit(log, 100);

    const results = job.read("out.ndjson");
    rmSync(join(job.cwd, "out.ndjson"));
    await expectRefusal(/out\.ndjson is not this job's output as it left it/);
    writeFileSync(join(job.cwd, "out.ndjson"), results);

    await job.expectToFinishAlike("--keep-open");
  });
});
