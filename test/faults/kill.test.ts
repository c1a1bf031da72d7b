import { appendFileSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { contentsOf } from "../state/level/stores.js";
import { csv, gzipped, ndjson, seeded } from "./events.js";
import { FaultJob, killAfter, until, WINDOWS } from "./fault-job.js";
import { LARGE, SMALL, STUCK } from "./short-turns.js";

/**
 * Spreads the kills over the job, whatever the machine's speed. While the job is behind that plan, a run is killed
 * just after it has got further; otherwise while it recovers. Every kill must find the job unfinished.
 *
 * The plan goes by the output, which a run may be killed too soon to write. So that such commits cannot add up unseen,
 * the next run must show its progress, and one that is ahead commits nothing.
 */
async function killRepeatedly(job: FaultJob, kills: number, random: () => number) {
  const checks = [];
  const commitsAtKills = new Set<number>();
  let hasUnseenCommit = false;
  for (let kill = 1; kill <= kills; kill++) {
    const { commits, progress } = job;
    const lockedBefore = String(job.read("state/millrace.lock/CURRENT"));
    const isAhead = progress >= (0.7 * kill) / kills;
    const run = job.start("", isAhead ? STUCK : kill % 4 === 0 ? LARGE : SMALL);
    if (isAhead) {
      await until(run, () => String(job.read("state/millrace.lock/CURRENT")) !== lockedBefore);
      await killAfter(run, random() * 80);
    } else {
      const gotFurther =
        random() < 0.5 && !hasUnseenCommit ? () => job.commits > commits : () => job.progress > progress;
      await until(run, gotFurther);
      await killAfter(run, random() ** 2 * 40);
      hasUnseenCommit = job.progress === progress;
    }
    expect(job.progress).toBeLessThan(1);
    commitsAtKills.add(job.commits);
    checks.push(job.rememberOutputs());
  }
  expect(commitsAtKills.size).toBeGreaterThanOrEqual(kills / 5);
  expect(job.progress).toBeGreaterThan(0);
  await job.expectToFinishAlike();
  for (const check of checks) check();
}

describe("kill -9 changes no output", { timeout: 300_000 }, () => {
  it("50 times in one job, which then changes nothing when run again", async () => {
    const job = new FaultJob({ "a.ndjson": ndjson(100_000, 1), "b.ndjson": ndjson(100_000, 2) }, WINDOWS);
    await job.runUndisturbed();
    await killRepeatedly(job, 50, seeded(1));
    const outputs = () => job.outputs.map((name) => contentsOf(job.cwd)[name]);
    const finished = outputs();
    await job.expectToFinishAlike();
    expect(outputs()).toEqual(finished);
  });

  it("in sessions with revisions and retractions, from CSV to CSV", async () => {
    const flags = "--time ts --key key --session 2s --max-delay 2s --allowed-lateness 5s --count --mean value";
    const job = new FaultJob({ "a.csv": csv(30_000, 3), "b.csv": csv(30_000, 4) }, flags, "out.csv");
    await job.runUndisturbed();
    expect(String(job.read("out.csv", "calm"))).toMatch(/,true\n/);
    await killRepeatedly(job, 8, seeded(2));
  });

  it("with ids, from gzip", async () => {
    const inputs = { "a.ndjson.gz": gzipped(ndjson(30_000, 5)), "b.ndjson.gz": gzipped(ndjson(30_000, 6)) };
    const job = new FaultJob(inputs, `${WINDOWS} --id id --quantile value:0.9`);
    await job.runUndisturbed();
    await killRepeatedly(job, 8, seeded(3));
  });

  it("while following a file that grows by half lines", async () => {
    const content = ndjson(60_000, 7);
    const job = new FaultJob({ "a.ndjson": content }, WINDOWS);
    await job.runUndisturbed("--keep-open");
    const random = seeded(4);
    const path = join(job.root, "a.ndjson");
    const pieces = 8;
    const piece = (n: number) =>
      content.subarray(...[n, n + 1].map((end) => Math.ceil((content.length * end) / pieces)));
    writeFileSync(path, "");
    for (let n = 0; n < pieces; n++) {
      const { progress } = job;
      const run = job.start("--follow");
      await until(run, () => existsSync(join(job.cwd, "rejects")));
      appendFileSync(path, piece(n));
      await until(run, () => job.progress > progress);
      await killAfter(run, random() * 10);
    }
    const run = job.start("--follow");
    await until(run, () => job.progress >= 1);
    await killAfter(run, 0);
    await job.expectToFinishAlike("--keep-open");
  });

  it("while the state folder is being made", async () => {
    const job = new FaultJob({ "a.ndjson": ndjson(8000, 8) }, WINDOWS);
    await job.runUndisturbed();
    for (const step of ["state", "state/millrace.lock/CURRENT", "state/millrace.json", "state/shards", "out.ndjson"]) {
      for (const name of ["state", ...job.outputs]) rmSync(join(job.cwd, name), { recursive: true, force: true });
      const run = job.start();
      await until(run, () => existsSync(join(job.cwd, step)));
      await killAfter(run, 0);
      await job.expectToFinishAlike();
    }
  });
});
