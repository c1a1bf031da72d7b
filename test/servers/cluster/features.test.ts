import { readFileSync } from "node:fs";
import { join } from "node:path";
import { computation, grpcSource, pipeline } from "millrace";
import { connect } from "millrace/client";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { linesOf, millrace } from "../../support/command.js";
import { tempFolder } from "../../support/temp-folder.js";
import { type Postgres, startPostgres } from "../postgres/server.js";
import { startS3 } from "../s3/server.js";
import { clientOf, counters, loadsOf, PATIENTLY, startWorker, viewOf } from "./in-process.js";

let postgres: Postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.remove());

test("snapshots go to S3, outlast its outage, rebuild a lost disk, and are deleted with the job", async () => {
  vi.stubEnv("AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED", "true");
  const s3 = await startS3();
  onTestFinished(() => s3.stop());
  for (const [name, value] of Object.entries(s3.env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const [name, bucket] = [await postgres.createDatabase(), await s3.createBucket()];
  const url = postgres.url(name);
  const options = { shards: 1, snapshots: `s3://${bucket}/jobs`, snapshotEveryBytes: 20_000 };
  await expect(startWorker(url, counters(), { snapshots: "s3://misspelt/jobs" })).rejects.toThrow(/misspelt/);
  expect(await viewOf(url)).toBeUndefined();
  const first = await startWorker(url, counters(), options);
  const client = clientOf(first.address);
  let rounds = 0;
  const addUntilTrimmed = async () => {
    const before = (await viewOf(url)).shards[0].trimmedTo;
    for (; (await viewOf(url)).shards[0].trimmedTo === before; rounds++) await client.add();
  };
  await addUntilTrimmed();
  await s3.front.cut();
  for (const end = rounds + 20; rounds < end; rounds++) await client.add();
  await s3.front.mend();
  await addUntilTrimmed();
  await addUntilTrimmed();

  // A worker leaves at once, even with a snapshot that cannot be stored.
  await s3.front.cut();
  for (const end = rounds + 20; rounds < end; rounds++) await client.add();
  await first.leave();
  await s3.front.mend();
  expect(await postgres.query(name, "TABLE millrace_cluster.blobs")).toEqual([]);
  const { id } = (await viewOf(url)).shards[0];
  const keys = await s3.keys(bucket);
  expect(keys.length).toBeLessThanOrEqual(4);
  for (const key of keys) expect(key).toMatch(new RegExp(`^jobs/${id}/\\d{16}-\\d+/0$`));

  const second = await startWorker(url, counters(), options);
  expect(await clientOf(second.address).counts()).toEqual(new Set([rounds]));
  await second.leave();
  expect(await millrace(`cluster remove counters --cluster ${url}`)).toMatchObject({ status: 0 });
  expect(await s3.keys(bucket)).toEqual([]);
});

function laborious() {
  const app = pipeline("counters");
  const processRecord = (ctx) => {
    // Blocks as a slow handler does, and spares the machine.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
    ctx.state.set((ctx.state.get() ?? 0) + 1);
  };
  app
    .read("events", grpcSource<number>())
    .keyBy((n) => n % 100)
    .process("totals", computation({ processRecord }));
  return app;
}

test("autoscaling splits a shard that is behind once there is a worker for it, and loses nothing", async () => {
  const url = postgres.url(await postgres.createDatabase());
  const options = { shards: 1, bounds: { min: 1, max: 4 }, patienceMs: 1000, leaseMs: 10_000 };
  const first = await startWorker(url, laborious(), options);
  const client = connect(first.address);
  onTestFinished(() => client.close());
  let [sent, isStopped] = [0, false];
  const sending = async () => {
    while (!isStopped) await client.send(Array.from({ length: 20 }, () => ({ value: sent++ })));
  };
  const senders = [sending(), sending(), sending()];
  await expect.poll(() => first.warnings.join(), PATIENTLY).toMatch(/main\.0 is behind, and .*worker/);
  expect((await viewOf(url)).shards).toHaveLength(1);
  const second = await startWorker(url, laborious(), options);
  await expect.poll(() => loadsOf(url, [first, second]), PATIENTLY).toEqual([1, 1]);
  isStopped = true;
  await Promise.all(senders);
  const total = async () => {
    let sum = 0;
    for await (const { value } of client.list()) sum += value;
    return sum;
  };
  await expect.poll(total, PATIENTLY).toBe(sent);
});

test("aggregate gives in a cluster what it gives alone, refuses stdin, and changes nothing when run again", async () => {
  const url = postgres.url(await postgres.createDatabase());
  const lines = Array.from({ length: 2000 }, (_, n) => `{"key":"k${n % 20}","n":${n},"ts":${1.7e12 + 100 * n}}\n`);
  const cwd = tempFolder({ "in/a.ndjson": lines.join(""), "in/b.ndjson": lines.join("") });
  const flags = "--time ts --key key --window 1m --count --sum n";
  const inCluster = () => millrace(`aggregate in ${flags} --out out.ndjson --cluster ${url} --workers 2`, { cwd });
  const written = () => readFileSync(join(cwd, "out.ndjson"), "utf8");
  const [alone, ...workers] = await Promise.all([millrace(`aggregate in ${flags}`, { cwd }), inCluster(), inCluster()]);
  for (const worker of workers) expect(worker).toMatchObject({ status: 0, stderr: expect.stringContaining("4,000") });
  const before = written();
  expect(linesOf(before).sort()).toEqual(linesOf(alone.stdout).sort());
  expect(linesOf(before)).toHaveLength(80);
  expect(await inCluster()).toMatchObject({ status: 0 });
  expect(written()).toBe(before);

  const other = postgres.url(await postgres.createDatabase());
  const piped = await millrace(`aggregate - ${flags} --cluster ${other}`, { cwd, stdin: lines[0] });
  expect(piped).toMatchObject({ status: 2, stderr: expect.stringMatching(/reads .*could not read again/) });
});
