import { expect, test } from "vitest";
import { Alarms } from "../../src/vitals/alarms.js";
import { explain } from "../../src/vitals/explain.js";
import { signalWorker } from "../cluster/jobs.js";
import { Queue } from "../connectors/kit/queue.js";
import { millrace, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { at, fromQueue, later, PATIENTLY, perMinute, running } from "./watched.js";

/** Ten a second. Every other is up to 40 s behind, and one is an hour behind. */
const DISORDERED = Array.from({ length: 4000 }, (_, n) =>
  at(Math.floor(n / 10) - (n === 2001 ? 3600 : (n % 2) * (n % 41))),
);

test("the maxDelay that is advised keeps 99.9% of the records", async () => {
  const queue = new Queue("only");
  queue.add("only", ...DISORDERED);
  const job = await running(perMinute(fromQueue(queue)));
  await job.received("per-minute", 4000);
  const { late } = await job.stage("per-minute");
  const vitals = await job.probe.vitals();
  const { lateness } = explain(vitals);
  expect(late).toBeGreaterThan(400);
  expect(lateness).toMatchObject([{ stage: "per-minute", source: "in", late, received: 4000, maxDelayMs: 45_000 }]);
  await expect.poll(() => job.warnings, PATIENTLY).toContain(lateness[0].text);
  const alarms = new Alarms();
  expect([alarms.review(vitals), alarms.review(vitals)]).toEqual([[lateness[0].text], []]);

  const advised = await running(perMinute(fromQueue(queue, { maxDelay: lateness[0].maxDelayMs })));
  await advised.received("per-minute", 4000);
  expect((await advised.stage("per-minute")).late).toBe(1);
  expect(explain(await advised.probe.vitals()).lateness).toEqual([]);
});

test("a stall is told once, for all of a source's partitions, and one that comes back not within the hour", async () => {
  const queue = new Queue("a", "b");
  for (const partition of ["a", "b"]) queue.add(partition, at(20));
  const job = await running(perMinute(fromQueue(queue)));
  await job.received("per-minute", 2);
  const [{ sinceMs }] = await job.why(["partition-silent", "partition-silent"]);
  const vitals = await job.probe.vitals();
  const alarms = new Alarms();
  const after = (ms) => alarms.review(later(vitals, sinceMs + ms - vitals.atMs));
  expect(after(9999)).toEqual([]);
  expect(after(10_000)).toEqual([
    expect.stringMatching(/^"out" is held up: partition "a" of "in" has been silent for 10s/),
  ]);
  expect([after(20_000), after(2 * 3_600_000)]).toEqual([[], []]);
  const recover = () => after(0);
  expect([recover(), after(30_000), after(3_700_000).length]).toEqual([[], [], 1]);
});

test("a job in workers warns unasked, and is found by its state folder though it does not listen", async () => {
  const lines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");
  const cwd = tempFolder({ "busy.ndjson": lines(DISORDERED), "quiet.ndjson": lines([at(10)]) });
  const flags = "--time ts --key key --window 1m --follow --workers 2 --hang-timeout 1m --state state";
  const job = startMillrace(`aggregate busy.ndjson quiet.ndjson ${flags}`, { cwd });
  await expect.poll(() => job.printed.stderr, PATIENTLY).toContain("(--max-delay 45s), in place of 5s");
  await signalWorker(job, "main.1", "SIGSTOP");
  const hung = await millrace("why aggregate --json --state state", { cwd });
  expect(JSON.parse(hung.stdout).causes).toMatchObject([{ kind: "shard-down", shard: "main.1" }]);
  await signalWorker(job, "main.1", "SIGCONT");
  await expect.poll(() => job.printed.stderr, PATIENTLY).toMatch(/is held up: partition ".*quiet.ndjson"/);

  const { status, stdout } = await millrace("why --state state", { cwd });
  expect(status).toBe(0);
  expect(stdout).toMatch(
    /^Stalled: partition ".*quiet.ndjson".*\n.*\n {2}Traced through out > aggregate > input.\n\nLate: /,
  );
  job.child.kill("SIGTERM");
  expect((await job.outcome).stderr.match(/--max-delay 45s|quiet.ndjson/g)).toHaveLength(2);
  const stopped = await millrace("why --state state", { cwd });
  expect(stopped).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("no job is running on the state folder"),
  });
});
