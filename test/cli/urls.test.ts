import { expect, test } from "vitest";
import { describeAggregate } from "../../src/cli/aggregate-job.js";
import { loadAggregatePipeline } from "../../src/cli/aggregate-pipeline.js";
import { refusePathConflicts } from "../../src/cli/path-conflicts.js";

async function plan(inputs, flags = {}) {
  const job = describeAggregate(inputs.split(" "), flags);
  const app = await loadAggregatePipeline(job);
  await refusePathConflicts(job.paths, { "--out": job.out }, undefined);
  return app.topology();
}

test.each([
  ["a.csv", { out: "postgres://ada:hunter2@db/d?table=t" }, /ada:\*\*\*@db.*set PGPASSWORD/],
  ["a.csv", { out: "postgresql://db/d?table=t&password=hunter2" }, /set PGPASSWORD/],
  ["kafka://ada:hunter2@broker/t", {}, /KAFKA_PASSWORD/],
  ["s3://id:hunter2/x@bucket/a", {}, /AWS_SECRET_ACCESS_KEY/],
  ["postgres://ada:hunter2@db/d", {}, /an input cannot be postgres:/],
  ["a.csv", { out: "mysql://ada:hunter2@db/d" }, /--out cannot be mysql:.*postgres:\/\/, kafka:\/\/, s3:\/\//],
  ["a.csv", { rejects: "s3://bucket/a" }, /--rejects cannot be s3:.*a file's path$/],
  ["a.csv", { out: "postgres://db/d" }, /names no table/],
  ["a.csv", { out: "postgres://db:port/d?table=t" }, /is not a URL/],
  ["a.csv", { out: "postgres://db/d?table=t", sum: ["x".repeat(60)] }, /longer than PostgreSQL's 63 bytes/],
  ["kafka://b:1/t", { format: "csv" }, /one JSON record/],
  ["kafka://b:1/t a.csv", { window: "1m" }, /--window needs --time/],
  ["kafka://a:1,b:1/s,t", { out: "kafka://b:1/t" }, /would also be read as input/],
  ["s3://b/logs", { out: "s3://b/logs/totals/" }, /would also be read as input/],
])("aggregate %s %j is refused", async (inputs, flags, message) => {
  const error = await plan(inputs, flags).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "FIX_USAGE", message: expect.stringMatching(message) });
  expect(error.message).not.toContain("hunter2");
});

test("inputs of several systems are one source each", async () => {
  const inputs = "s3://b/a:b@c?.gz a.csv kafka://b:1/t kinesis://s b.csv s3://b/old kafka://c:1/t kafka://b:1/t";
  const { stages } = await plan(inputs, { time: "ts", window: "1m", rejects: "r", out: "s3://b/new/" });
  const sources = stages.filter(({ kind }) => kind === "source").map(({ name }) => name);
  expect(sources).toEqual(["input-s3", "input", "input-kafka", "input-kinesis", "input-kafka-2"]);
});

test("messages are windowed by their own timestamps", async () => {
  const { stages } = await plan("kafka://b:1/t", { window: "1d", timeZone: "Europe/Berlin" });
  expect(stages[0]).toMatchObject({ name: "input", source: { finite: true, timing: { eventTime: true } } });
});
