import { expect, test } from "vitest";
import { awsError } from "../../src/connectors/aws/failures.js";
import { kinesisSourceFromUrl } from "../../src/connectors/kinesis/from-url.js";
import { kinesisSink, kinesisSource } from "../../src/connectors/kinesis/index.js";
import { s3Sink, s3Source } from "../../src/connectors/s3/index.js";
import { select } from "../../src/connectors/s3/selection.js";
import { MillraceError } from "../../src/index.js";

const KEYS =
  "a a.bak a/ a/1.csv a/_SUCCESS a/.tmp/2.csv a/b/3.csv a/b/4.json ab/5.csv _in/6.csv x[1]/7 p(1)/8.csv".split(" ");

test.each([
  ["a", "a a/1.csv a/b/3.csv a/b/4.json"],
  ["a/", "a/1.csv a/b/3.csv a/b/4.json"],
  ["a/_SUCCESS", "a/_SUCCESS"],
  ["_in", "_in/6.csv"],
  ["a/*.csv", "a/1.csv"],
  ["a/**/*.csv", "a/1.csv a/b/3.csv"],
  ["a?/", "ab/5.csv"],
  ["a/b*", "a/b/3.csv a/b/4.json"],
  ["*/_S*", "a/_SUCCESS"],
  ["x[1]", "x[1]/7"],
  ["p(1)/*.csv", "p(1)/8.csv"],
  ["", "a a.bak a/1.csv a/b/3.csv a/b/4.json ab/5.csv x[1]/7 p(1)/8.csv"],
])("s3://bucket/%s means %s", (name, keys) => {
  const { prefix, has } = select(`s3://bucket/${name}`);
  expect(KEYS.filter((key) => key.startsWith(prefix) && has(key)).join(" ")).toBe(keys);
});

test.each([
  [() => s3Source("s3://key:hunter2@bucket/a"), '"s3://key:***@bucket/a" is not a URL'],
  [() => s3Source([]), "name at least one"],
  [() => s3Source("s3://b", { folow: true }), 'there is no option "folow"'],
  [() => s3Source("s3://b", { endpoint: "http://a:hunter2@127.0.0.1" }), "`endpoint` holds a secret"],
  [() => s3Source("s3://b", { endpoint: "localhost:9000" }), "`endpoint` is not a URL"],
  [() => s3Sink("s3://b/out.csv"), "looks like an object"],
  [() => s3Sink("s3://b/out", { format: "csv" }), "go together"],
  [() => s3Sink("s3://b/out", { rollBytes: 1 << 30 }), "from 1 to 16 MiB"],
  [() => kinesisSource("a b"), "name the stream"],
  [() => kinesisSource("a", { pollEvery: 10 }), "from 200ms to 4m"],
  [() => kinesisSource("a", { from: { time: new Date(Number.NaN) } }), "{ time } with a Date"],
  [() => kinesisSource("a", { from: { time: Date.now() + 60_000 } }), "must be in the past"],
  [() => kinesisSink("a", { format: "csv" }), "`format` must be"],
  [() => kinesisSourceFromUrl("kinesis://a?start=latest", [], {}), 'there is no parameter "start"'],
  [() => kinesisSourceFromUrl("kinesis://a?from=2024-02-30", [], {}), '"from" must be'],
  [() => kinesisSourceFromUrl("kinesis://a", [], { format: "csv" }), "one JSON object"],
])("a mistake is refused before anything is opened: %#", (make, message) => {
  expect(make).toThrow(message);
});

test("a stream is the same by its name and by its ARN, and no key is a setting", () => {
  const credentials = { accessKeyId: "id", secretAccessKey: "hunter2" };
  const byArn = kinesisSource("arn:aws:kinesis:eu-west-1:123456789012:stream/clicks", { credentials });
  expect(byArn.settings).toEqual(kinesisSource("clicks").settings);
});

test.each([
  [{ name: "SlowDown", $metadata: { httpStatusCode: 503 } }, true],
  [{ name: "LimitExceededException", $metadata: { httpStatusCode: 400 } }, true],
  [{ name: "ConditionalRequestConflict", $metadata: { httpStatusCode: 409 } }, true],
  [{ name: "InvalidSignatureException", $metadata: { httpStatusCode: 400, clockSkewCorrected: true } }, true],
  [{ code: "EAI_AGAIN" }, true],
  [{ name: "NotImplemented", $metadata: { httpStatusCode: 501 } }, false],
  [{ name: "InvalidObjectState", $metadata: { httpStatusCode: 403 } }, false],
  [{ code: "DEPTH_ZERO_SELF_SIGNED_CERT" }, false],
])("whether %j is waited out: %s", (fields, passes) => {
  expect(!MillraceError.is(awsError("FIX_INPUT", "cannot", Object.assign(new Error("no"), fields), {}))).toBe(passes);
});
