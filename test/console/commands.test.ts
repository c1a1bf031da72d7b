import { expect, test } from "vitest";
import { counterPipeline, ONE_OF_EACH, signalWorker } from "../cluster/jobs.js";
import { jsonLinesOf, millrace, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { PATIENTLY } from "./known-job.js";
import { ask, total } from "./requests.js";

test("a job in workers is watched through a worker's death, by its metrics, its log and status --watch", async () => {
  const cwd = tempFolder({ "p.mjs": counterPipeline({ source: "{ follow: true }" }), "in.ndjson": ONE_OF_EACH });
  const options = { cwd, env: { MILLRACE_TOKEN: "sesame" } };
  const run = startMillrace(
    "run p.mjs --workers 2 --state s --listen 127.0.0.1:0 --console 0 --log-format json",
    options,
  );
  await expect.poll(() => run.printed.stderr, PATIENTLY).toContain("listening on");
  const [{ url }] = jsonLinesOf(run.printed.stderr);
  const figures = async () => {
    const { body } = await ask(`${url}metrics`, { headers: { authorization: "Bearer sesame" } });
    const counted = total(body, "millrace_records_received_total", 'stage="count"');
    return { counted, up: total(body, "millrace_shard_up"), restarts: total(body, "millrace_worker_restarts_total") };
  };
  await expect.poll(figures, PATIENTLY).toEqual({ counted: 40, up: 2, restarts: 0 });
  expect((await ask(`${url}metrics`)).status).toBe(401);

  const watch = startMillrace("status --state s --watch", options);
  await signalWorker(run, "main.1", "SIGKILL");
  await expect.poll(figures, PATIENTLY).toEqual({ counted: 40, up: 2, restarts: 1 });
  await expect.poll(() => watch.printed.stdout, PATIENTLY).toMatch(/ IN\/S .*\n.*\ncount +computation +40 +0 +40 /);

  run.child.kill("SIGTERM");
  const log = jsonLinesOf((await run.outcome).stderr);
  const death = {
    level: "warn",
    pipeline: "counter",
    worker: expect.any(String),
    message: expect.stringContaining("SIGKILL"),
  };
  expect(log).toContainEqual(expect.objectContaining(death));
  expect(log.at(-1)).toMatchObject({ level: "info", status: "stopped", stages: { out: { received: 40 } } });
  await expect.poll(() => watch.printed.stderr, PATIENTLY).toContain("waiting for the job");
  watch.child.kill("SIGINT");
  expect((await watch.outcome).status).toBe(0);
});

test("a failure is a JSON line too, even before the job has begun", async () => {
  const { status, stderr } = await millrace("run missing.ts --log-format json --log-level error", {
    cwd: tempFolder(),
  });
  expect([status, jsonLinesOf(stderr)]).toMatchObject([2, [{ level: "error", code: "FIX_USAGE" }]]);
});

test("graph draws a pipeline whose input is not there", async () => {
  const { status, stdout } = await millrace("graph p.mjs", { cwd: tempFolder({ "p.mjs": counterPipeline() }) });
  expect([status, stdout]).toEqual([0, expect.stringMatching(/^flowchart LR\n.*s1\["count"\].*s1 --> s2\n$/s)]);
});
