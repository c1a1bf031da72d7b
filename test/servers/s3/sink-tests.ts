import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { s3Sink } from "../../../src/connectors/s3/index.js";
import { fileSource, pipeline } from "../../../src/index.js";
import { sinkChecks } from "../../../src/testing/index.js";
import { jsonLinesOf, millrace, PROJECT_ROOT, startMillrace } from "../../support/command.js";
import { tempFolder } from "../../support/temp-folder.js";
import { inBackground, ndjson, PATIENTLY, range } from "../support/aws.js";
import { s3 } from "./emulator.js";
import { s3Error } from "./server.js";

async function partsIn(bucket) {
  return Promise.all((await s3.keys(bucket, "out/part-")).map((key) => s3.get(bucket, key)));
}

async function rowsIn(bucket) {
  return jsonLinesOf((await partsIn(bucket)).join(""));
}

/** A job that copies a file that grows to the folder `out` of a new bucket. */
async function copyToBucket(options) {
  const bucket = await s3.createBucket();
  const folder = tempFolder();
  const start = (ids, { state = "state", follow = false } = {}) => {
    writeFileSync(join(folder, "in"), ndjson(ids.map((id) => ({ id }))));
    const app = pipeline("copy");
    app
      .read("in", fileSource(join(folder, "in"), follow ? { follow } : { keepOpen: true }))
      .write("out", s3Sink(`s3://${bucket}/out`, { ...s3.connection, ...options }));
    return inBackground(app, join(folder, state));
  };
  return { bucket, folder, start };
}

test.each(
  sinkChecks(async () => {
    const bucket = await s3.createBucket();
    return {
      sink: () => s3Sink(`s3://${bucket}/out/`, { ...s3.connection, rollAge: 0 }),
      read: () => rowsIn(bucket),
      down: () => s3.front.cut(),
      up: () => s3.front.mend(),
    };
  }),
)("$name", async ({ name, run }) => expect(await run()).toBe(/refuse.* record|dead/.test(name) ? "skipped" : "passed"));

test("rolls by size, and each gzipped CSV object has its header", async () => {
  const { bucket, start } = await copyToBucket({
    format: "csv",
    columns: ["id"],
    gzip: true,
    rollBytes: 500,
    rollAge: "1h",
  });
  await start(range(0, 100)).done;
  const parts = (await partsIn(bucket)).map((part) => String(gunzipSync(part)).trimEnd().split("\n"));
  expect(parts.length).toBeGreaterThan(1);
  expect(parts.map((lines) => lines.shift())).toEqual(parts.map(() => "id"));
  expect(parts.flat().map(Number)).toEqual(range(0, 100));
  expect((await s3.keys(bucket))[1]).toMatch(/^out\/part-\d{16}\.csv\.gz$/);
});

test("rolls by age while the job runs, and a reply that is lost makes no second object", async () => {
  const { bucket, start } = await copyToBucket({ rollAge: 50 });
  const lost = new Set();
  s3.front.meddle = (call, ask) =>
    call.method !== "PUT" || lost.has(call.path) ? undefined : lost.add(call.path) && ask(call).then(() => "hang up");
  const job = start([1, 2], { follow: true });
  await expect.poll(() => s3.keys(bucket), PATIENTLY).toHaveLength(2);
  await job.stop();
  await start([1, 2, 3]).done;
  expect((await partsIn(bucket)).map(String)).toEqual(['{"id":1}\n{"id":2}\n', '{"id":3}\n']);
});

test("goes on after its parts have been taken away, and refuses a stale state or another job", async () => {
  const { bucket, folder, start } = await copyToBucket({});
  await start([1]).done;
  cpSync(join(folder, "state"), join(folder, "stale"), { recursive: true });
  await start([1, 2]).done;
  for (const Key of await s3.keys(bucket, "out/part-")) await s3.client.deleteObject({ Bucket: bucket, Key });
  await expect(start([1, 2], { state: "stale" }).done).rejects.toThrow("is ahead of this job's state");
  await expect(start([1, 2], { state: "other" }).done).rejects.toThrow("which this job did not write");
  await start([1, 2, 3]).done;
  expect(await rowsIn(bucket)).toEqual([{ id: 3 }]);
});

test("a part that arrives late is kept if it is the same, and is an error if it is not", async () => {
  const { bucket, start } = await copyToBucket({});
  const arrive = (change) => {
    s3.front.meddle = async (call, ask) =>
      void (call.path.includes("/part-") && call.method === "PUT" && (await ask(change(call))));
  };
  arrive((call) => call);
  await start([1]).done;
  expect(await rowsIn(bucket)).toEqual([{ id: 1 }]);
  arrive((call) => ({ ...call, headers: { ...call.headers, "x-amz-meta-text-crc32": "0" } }));
  await expect(start([1, 2]).done).rejects.toThrow("has been written by a copy of this job");
});

test("from S3 to S3, each record arrives once through kill -9, throttling and an outage", async () => {
  const bucket = await s3.createBucket();
  const cwd = tempFolder({
    "copy.mjs": `
      import { pipeline } from "${PROJECT_ROOT}dist/index.js";
      import { s3Sink, s3Source } from "${PROJECT_ROOT}dist/connectors/s3/index.js";
      const app = pipeline("copy");
      app.read("in", s3Source("s3://${bucket}/in", { follow: true, listEvery: 100 })).write("out", s3Sink("s3://${bucket}/out", { rollAge: 0 }));
      export default app;`,
  });
  const add = (nth) =>
    s3.put(bucket, `in/${9 - nth}`, ndjson(range(5000 * nth, 5000 * nth + 5000).map((id) => ({ id }))));
  const start = () => startMillrace("run copy.mjs --state state", { cwd, env: s3.env });
  await Promise.all([add(0), add(1)]);

  // Killed when a part is in the bucket, and neither the job nor the mark knows it.
  const first = start();
  s3.front.meddle = async (call, ask) => {
    if (call.method !== "PUT") return;
    await ask(call);
    first.child.kill("SIGKILL");
    return "hang up";
  };
  expect(await first.outcome).toMatchObject({ signal: "SIGKILL" });
  let calls = 0;
  s3.front.meddle = () => (++calls % 5 === 0 ? s3Error(503, "SlowDown") : undefined);
  const second = start();
  await add(2);
  await expect.poll(() => calls, PATIENTLY).toBeGreaterThan(5);
  await s3.front.cut();
  await add(3);
  await expect.poll(() => second.printed.stderr, PATIENTLY).toContain("waiting for s3://");
  await s3.front.mend();
  await expect
    .poll(async () => (await rowsIn(bucket)).length, { ...PATIENTLY, interval: 500 })
    .toBeGreaterThanOrEqual(20_000);
  second.child.kill("SIGTERM");
  await second.outcome;
  expect(
    (await rowsIn(bucket))
      .map(({ id }) => id)
      .sort((a, b) => a - b)
      .join(),
  ).toBe(range(0, 20_000).join());
});

test("millrace aggregate reads from S3 and writes to it", async () => {
  const bucket = await s3.createBucket();
  await s3.put(bucket, "in/a.csv", "k,n\nx,1\ny,2\n");
  await s3.put(bucket, "in/b.ndjson", '{"k":"x","n":4}\n');
  const run = (flags) => millrace(`aggregate s3://${bucket}/in/ --sum n ${flags}`, { env: s3.env });
  expect(await run(`--key k --out s3://${bucket}/out/`)).toMatchObject({
    status: 0,
    stderr: expect.not.stringContaining("Warning"),
  });
  expect((await rowsIn(bucket)).map(({ key, sum_n }) => `${key} ${sum_n}`).sort()).toEqual(["x 5", "y 2"]);
  expect(await run("--key kk")).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringContaining('no record has the field "kk"'),
  });
});
