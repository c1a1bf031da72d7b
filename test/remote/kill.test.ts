import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { jsonLinesOf, linesOf, millrace, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { startService } from "./service-process.js";

const KEYS = 7;
const ROUND_RECORDS = 6000;
const PATIENCE = { timeout: 40_000, interval: 5 };

// It never gives the same answer twice, and is slow enough to be killed with work in hand.
const SERVICE = `
import { serve } from ${JSON.stringify(new URL("../../dist/index.js", import.meta.url).href)};
const { address } = await serve({
  processRecord(ctx, { value: { id } }) {
    if (id % 100 === 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    const draw = Math.ceil(1e6 * Math.random());
    const { count, sum } = ctx.state.get() ?? { count: 0, sum: 0 };
    ctx.state.set({ count: count + 1, sum: sum + draw });
    ctx.produce({ id, key: ctx.key, draw, ...ctx.state.get() });
  },
}, { listen: process.argv[2] });
console.log("listening on " + address);`;

const PIPELINE = `
import { fileSink, fileSource, pipeline, remote } from "millrace";
const app = pipeline("draws");
app
  .read("in", fileSource("in.ndjson", { follow: true }))
  .keyBy(({ id }) => id % ${KEYS})
  .process("draws", remote(process.env.SERVICE))
  .write("out", fileSink("out.ndjson"));
export default app;`;

test("kill -9 of the service and of the job, in mid-stream, leaves every record counted once", async () => {
  const cwd = tempFolder({ "service.mjs": SERVICE, "job.mjs": PIPELINE, "in.ndjson": "" });
  const serveAt = (listen) => startService(process.execPath, [join(cwd, "service.mjs"), listen]);
  let service = await serveAt("127.0.0.1:0");
  const { address } = service;
  const run = () => startMillrace("run job.mjs --state state --listen 127.0.0.1:0", { cwd, env: { SERVICE: address } });
  const outPath = join(cwd, "out.ndjson");
  const written = () => (existsSync(outPath) ? linesOf(readFileSync(outPath, "utf8")).length : 0);
  let sent = 0;
  const sendAndSeeItStart = async () => {
    const before = written();
    appendFileSync(join(cwd, "in.ndjson"), Array.from({ length: ROUND_RECORDS }, () => `{"id":${sent++}}\n`).join(""));
    await expect.poll(written, PATIENCE).toBeGreaterThan(before);
  };

  let job = run();
  for (let round = 0; round < 2; round++) {
    await sendAndSeeItStart();
    await service.kill();
    await expect.poll(() => job.printed.stderr, PATIENCE).toContain(`the service at ${address} is not answering`);
    service = await serveAt(address);
    await sendAndSeeItStart();
    job.child.kill("SIGKILL");
    expect((await job.outcome).stderr.match(/is not answering/g)).toHaveLength(1);
    job = run();
  }
  await expect.poll(written, PATIENCE).toBeGreaterThanOrEqual(sent);

  const totals = {};
  const lines = jsonLinesOf(readFileSync(outPath, "utf8"));
  expect(lines.map(({ id }) => id)).toEqual(Array.from({ length: sent }, (_, id) => id));
  const wrong = lines.filter(({ key, draw, count, sum }) => {
    totals[key] = { count: (totals[key]?.count ?? 0) + 1, sum: (totals[key]?.sum ?? 0) + draw };
    return totals[key].count !== count || totals[key].sum !== sum;
  });
  expect(wrong).toEqual([]);
  const got = await millrace("get 3 --state state", { cwd });
  expect(JSON.parse(got.stdout), got.stderr).toEqual(totals[3]);

  // A job whose service is down still stops when it is asked to.
  await service.kill();
  appendFileSync(join(cwd, "in.ndjson"), '{"id":0}\n');
  await expect.poll(() => job.printed.stderr, PATIENCE).toContain("is not answering");
  job.child.kill("SIGTERM");
  expect((await job.outcome).signal).toBeNull();
}, 110_000);
