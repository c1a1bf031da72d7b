import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { s3Source } from "../../../src/connectors/s3/index.js";
import { count, pipeline, tumbling } from "../../../src/index.js";
import { sourceChecks } from "../../../src/testing/index.js";
import { running } from "../../vitals/watched.js";
import { copyJob, ndjson, PATIENTLY, range } from "../support/aws.js";
import { s3 } from "./emulator.js";
import { s3Error } from "./server.js";

async function bucketOf(objects = {}) {
  const bucket = await s3.createBucket();
  const put = (key, body) => s3.put(bucket, key, body);
  for (const [key, body] of Object.entries(objects)) await put(key, body);
  const source = (keys, options = {}) =>
    s3Source(
      [keys].flat().map((key) => `s3://${bucket}/${key}`),
      { ...s3.connection, listEvery: 100, ...options },
    );
  return { bucket, put, source };
}

test.each(
  sourceChecks(async () => {
    const { put, source } = await bucketOf();
    let count = 0;
    const add = (text) =>
      put(`${count % 2 ? "odd" : "even"}/${String(count++).padStart(3, "0")}`, count % 3 ? text : gzipSync(text));
    return {
      source: (options) => source(["even", "odd"], { ...options, format: "ndjson", follow: true }),
      finiteSource: (options) => source("", options),
      append: (records) => add(ndjson(records)),
      appendGarbage: () => add("{\n"),
      down: () => s3.front.cut(),
      up: () => s3.front.mend(),
    };
  }),
)("$name", async ({ run }) => expect(await run()).toBe("passed"));

test("reads every format that files have, over pages that may be empty", async () => {
  const { source } = await bucketOf({
    "in/1 é+.csv": "id;at\n1;01/02/2024\n".concat("1;01/02/2024\n".repeat(6000), "1;13/02/2024"),
    "in/2.json.gz": gzipSync('[{"id":"2","at":"2024-01-01"}]'),
    "in/3/deep.tsv": Buffer.from("\ufeffid\tat\r\n3\t2024-01-02\r\n", "utf16le"),
    "in/4-empty": "",
    "in/_SUCCESS": "{",
    "in-other": "{",
  });
  let pages = 0;
  s3.front.meddle = async (call, ask) => {
    if (!call.path.includes("list-type")) return;
    const path = `${call.path.replace(/continuation-token=first&/, "")}&max-keys=2`;
    pages++;
    if (call.path.includes("continuation-token")) return ask({ ...call, path });
    const empty = "<IsTruncated>true</IsTruncated><NextContinuationToken>first</NextContinuationToken>";
    return { status: 200, body: `<ListBucketResult>${empty}</ListBucketResult>` };
  };
  const job = copyJob();
  await job.run(source("in", { time: "at" }), (stream) =>
    stream
      .keyBy(({ id }) => id)
      .window(tumbling("1d"))
      .aggregate("days", { count: count() }),
  );
  expect(job.seen.map(({ key, start, count }) => `${key} ${start.toISOString().slice(0, 10)} ${count}`)).toEqual([
    "2 2024-01-01 1",
    "3 2024-01-02 1",
    "1 2024-02-01 6001",
    "1 2024-02-13 1",
  ]);
  expect(pages).toBeGreaterThan(4);
});

test("finds a new object that sorts first, reads overlapping URLs once, and refuses one that has changed", async () => {
  const { bucket, put, source } = await bucketOf({ m: '{"id":1}' });
  const job = copyJob();
  const run = (options) => job.run(source(["m*", ""], { keepOpen: true, ...options }));
  await run();
  await put("a", '{"id":2}');
  await run();
  await s3.client.deleteObject({ Bucket: bucket, Key: "m" });
  await run();
  await put("0", '{"id":"skipped"}');
  await put("z", '{"id":3}');
  await run({ ascending: true });
  expect(job.seen).toEqual([{ id: 1 }, { id: 2 }, { id: 3 }]);
  await put("a", '{"id":4}');
  await expect(run()).rejects.toThrow(`s3://${bucket}/a has changed since it was read`);
});

test.each(["plain", "gzip"])("resumes within a %s object, unless that has been replaced", async (kind) => {
  const rows = range(0, 90).map((id) => ({ id, pad: "é".repeat(30_000) }));
  const bytes = kind === "plain" ? ndjson(rows) : gzipSync(ndjson(rows), { level: 0 });
  const { put, source } = await bucketOf({ big: bytes });
  const starts = [];
  let isSlow = true;
  s3.front.meddle = ({ headers: { range: asked } }) => {
    if (asked) starts.push(Number.parseInt(asked.slice("bytes=".length), 10));
    return asked && isSlow && starts.at(-1) > 0 ? s3Error(503, "SlowDown") : undefined;
  };
  const job = copyJob();
  const start = () => job.start(source("big"), (stream) => stream.map(({ id }) => id));
  const first = start();
  await expect.poll(() => job.seen.length, PATIENTLY).toBeGreaterThan(0);
  await first.stop();
  expect(job.seen.length).toBeLessThan(90);
  isSlow = false;

  await put("big", "{}");
  await expect(start().done).rejects.toThrow("big was replaced or deleted while it was being read");
  await put("big", bytes);
  starts.length = 0;
  await start().done;
  expect(job.seen).toEqual(range(0, 90));
  expect(starts[0] > 0).toBe(kind === "plain");
});

test("a download that is being retried is what millrace why names", async () => {
  const { source } = await bucketOf({ a: '{"id":1}' });
  s3.front.meddle = ({ headers }) => (headers.range ? s3Error(503, "SlowDown") : undefined);
  const app = pipeline("copy");
  app.read("in", source("a", { follow: true }));
  const job = await running(app);
  const [cause] = await job.why(["source-away"]);
  expect(cause.problem).toContain("SlowDown");
  s3.front.meddle = undefined;
  await job.received("in", 1);
  await job.why(["flowing"]);
});

test("names what is wrong with the input", async () => {
  const { bucket, put, source } = await bucketOf({
    "ok/1": "{}",
    bad: '{"a":1}\n{"a"\n',
    cut: gzipSync("{}\n").subarray(0, -4),
  });
  await expect(copyJob().run(source("none/"))).rejects.toThrow(`there is no object at or under s3://${bucket}/none/`);
  await expect(copyJob().run(s3Source("s3://absent", { ...s3.connection, follow: true }))).rejects.toThrow(
    "NoSuchBucket",
  );
  await expect(copyJob().run(source("bad"))).rejects.toThrow(`s3://${bucket}/bad:2: `);
  await expect(copyJob().run(source("cut"))).rejects.toThrow(
    `s3://${bucket}/cut: the gzip data is damaged or cut short`,
  );
  const job = copyJob();
  await job.run(source("ok"));
  await job.run(source("ok"));
  await put("ok/0", "{}");
  await expect(job.run(source("ok"))).rejects.toThrow("has new input, but the job in this state folder has finished");
  expect(job.seen).toEqual([{}]);
});
