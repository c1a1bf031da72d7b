import { createHash } from "node:crypto";
import protobuf from "protobufjs";
import { expect, onTestFinished, test, vi } from "vitest";
import { kinesisSource } from "../../../src/connectors/kinesis/index.js";
import { count, tumbling } from "../../../src/index.js";
import { sourceChecks } from "../../../src/testing/index.js";
import { jsonLinesOf, millrace } from "../../support/command.js";
import { copyJob, PATIENTLY, range } from "../support/aws.js";
import { kinesis } from "./emulator.js";
import { shardId } from "./server.js";

const HOUR_MS = 3_600_000;

async function newStream(shards = 1) {
  const stream = await kinesis.createStream(shards);
  const source = (options = {}) => kinesisSource(stream.name, { ...kinesis.connection, pollEvery: 200, ...options });
  return { ...stream, source };
}

const numbered = (from, to) => range(from, to).map((id) => ({ id, key: `k${id % 7}` }));
const idsOf = (records) => records.map(({ id }) => id);

/** The job and the emulator share this clock. */
function useClock() {
  vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  return (passMs) => vi.setSystemTime(Date.now() + passMs);
}

test.each(
  sourceChecks(async () => {
    const { source, put } = await newStream(2);
    return {
      source,
      finiteSource: (options) => source({ ...options, finite: true }),
      append: (records) => put(records),
      appendGarbage: () => put(["{"]),
      down: () => kinesis.front.cut(),
      up: () => kinesis.front.mend(),
    };
  }),
)("$name", async ({ run }) => expect(await run()).toBe("passed"));

test("keeps each key's order through a split and a merge, live and from the start", async () => {
  const pass = useClock();
  const { source, put, split, merge } = await newStream();
  // The service gives its shards in pages, and refuses a token together with a name.
  kinesis.meddle({
    async ListShards({ StreamName, NextToken }, ask) {
      if (StreamName && NextToken) return { __type: "InvalidArgumentException" };
      const [name, at] = NextToken?.split(" ") ?? [StreamName, 0];
      const { Shards } = await ask({ StreamName: name });
      return { Shards: [Shards[at]], NextToken: Shards[+at + 1] && `${name} ${+at + 1}` };
    },
  });
  const live = copyJob();
  const running = live.start(source());
  for (const [step, reshard] of [() => split(0), () => merge(1, 2), () => {}].entries()) {
    await put(numbered(50 * step, 50 * step + 50), ({ key }) => key);
    if (step === 0) await expect.poll(() => live.seen, PATIENTLY).toHaveLength(50);
    await reshard();
    pass(2000);
  }
  await expect.poll(() => live.seen, PATIENTLY).toHaveLength(150);
  await running.stop();
  const replay = copyJob();
  await replay.run(source({ finite: true }));
  const byKey = (records) => idsOf(records.toSorted((a, b) => a.key.localeCompare(b.key)));
  for (const { seen } of [live, replay]) expect(byKey(seen)).toEqual(byKey(numbered(0, 150)));
});

test("reads on through expired iterators, throttling and empty pages", async () => {
  const { source, put } = await newStream();
  await put(numbered(0, 30));
  const empty = ({ ShardIterator }) => ({ Records: [], MillisBehindLatest: 5000, NextShardIterator: ShardIterator });
  const some = async (request, ask) => ({ ...(await ask({ ...request, Limit: 10 })), MillisBehindLatest: 5000 });
  const fail = (__type) => () => ({ __type, message: "as it says" });
  const script = [
    empty,
    some,
    fail("ExpiredIteratorException"),
    some,
    fail("ProvisionedThroughputExceededException"),
    empty,
  ];
  kinesis.meddle({ GetRecords: (request, ask) => script.shift()?.(request, ask) });
  const job = copyJob();
  await job.run(source({ finite: true }));
  expect([script, idsOf(job.seen)]).toEqual([[], range(0, 30)]);
});

test('"latest" is fixed when the job first starts', async () => {
  const pass = useClock();
  const { source, put } = await newStream();
  await put(numbered(0, 2));
  pass(2000);
  const job = copyJob();
  const run = () => job.run(source({ from: "latest", keepOpen: true }));
  // The emulator never answers for a time that no record has reached.
  kinesis.meddle({
    GetShardIterator: ({ Timestamp: _, ...request }, ask) => ask({ ...request, ShardIteratorType: "LATEST" }),
  });
  await run();
  kinesis.meddle({});
  pass(2000);
  await put(numbered(2, 4));
  pass(2000);
  await run();
  expect(idsOf(job.seen)).toEqual([2, 3]);
});

test("records that retention has taken are an error, and a shard that was merely quiet is not", async () => {
  const pass = useClock();
  const { source, put } = await newStream();
  const job = copyJob();
  const run = (options) => job.run(source({ keepOpen: true, ...options }));
  await put(numbered(0, 1));
  for (const hours of [0, 20, 20]) {
    pass(hours * HOUR_MS);
    await run();
  }
  await put(numbered(1, 2));
  pass(25 * HOUR_MS);
  await put(numbered(2, 3));
  await expect(run()).rejects.toThrow(/keeps records for 24 hours, and the job needs those of shardId-0+ from/);
  await run({ skipLost: true });
  expect(idsOf(job.seen)).toEqual([0, 2]);
  expect(job.warnings).toEqual([expect.stringContaining("going on without them")]);
});

test("records that have outlived their retention are read, once", async () => {
  const { source, put } = await newStream();
  const job = copyJob();
  await put(numbered(0, 2));
  await job.run(source({ keepOpen: true }));
  await put(numbered(2, 4));
  kinesis.meddle({
    DescribeStreamSummary: async (_, ask) => ({
      StreamDescriptionSummary: { ...(await ask()).StreamDescriptionSummary, RetentionPeriodHours: 0 },
    }),
  });
  await job.run(source({ keepOpen: true }));
  expect(idsOf(job.seen)).toEqual(range(0, 4));
});

test("refuses a stream that is absent or was made again, and a shard that has gone unread", async () => {
  const { source } = await newStream(2);
  await expect(copyJob().run(kinesisSource("absent", kinesis.connection))).rejects.toThrow(
    /^cannot read the Kinesis stream "absent": ResourceNotFoundException.*check the name/,
  );
  const job = copyJob();
  const run = () => job.run(source({ keepOpen: true }));
  await run();
  kinesis.meddle({ ListShards: async (_, ask) => ({ Shards: (await ask()).Shards.slice(1) }) });
  await expect(run()).rejects.toThrow(`${shardId(0)} is gone although it was not read to its end`);
  kinesis.meddle({
    DescribeStreamSummary: async (_, ask) => ({
      StreamDescriptionSummary: { ...(await ask()).StreamDescriptionSummary, StreamCreationTimestamp: 1 },
    }),
  });
  await expect(run()).rejects.toThrow("is not the one that this job has read");
});

test("a quiet shard goes idle although it keeps storing how far it is", async () => {
  const pass = useClock();
  const { source, put } = await newStream(2);
  await put([{ id: 1, ts: 1000 }]);
  kinesis.meddle({ GetRecords: () => void pass(61_000) });
  const job = copyJob();
  job.start(source({ time: "ts", timeFormat: "ms", idle: "5m" }), (stream) =>
    stream.window(tumbling("1s")).aggregate("seconds", { count: count() }),
  );
  await expect.poll(() => job.seen, PATIENTLY).toMatchObject([{ count: 1 }]);
});

test("unpacks what the Kinesis Producer Library has packed", async () => {
  const { source, put } = await newStream();
  const { root } = protobuf.parse(`
    message Packed { repeated string keys = 1; repeated string hashes = 2; repeated Part records = 3; }
    message Part { required uint64 key = 1; optional uint64 hash = 2; required bytes data = 3; }`);
  const records = [1, 0].map((key) => ({ key, hash: 0, data: Buffer.from(`of ${key}`) }));
  const body = root
    .lookupType("Packed")
    .encode({ keys: ["a", "b"], hashes: ["7"], records })
    .finish();
  const packed = (digest) => Buffer.concat([Buffer.from("f3899ac2", "hex"), body, digest]);
  await put([packed(createHash("md5").update(body).digest()), packed(Buffer.alloc(16))], () => "outer");
  const job = copyJob();
  await job.run(
    source({ finite: true, format: (bytes, { key }) => `${key}: ${key === "outer" ? bytes.length : bytes}` }),
  );
  expect(job.seen).toEqual(["b: of 1", "a: of 0", `outer: ${body.length + 20}`]);
});

test("millrace aggregate reads a stream", async () => {
  const { name, put } = await newStream(2);
  await put(range(0, 10).map((id) => ({ id, k: "ab"[id % 2], ts: "2026-01-01T00:00:01Z" })));
  const command = `aggregate kinesis://${name}?from=earliest --time ts --key k --window 1m --sum id`;
  const { stdout, status } = await millrace(command, { env: kinesis.env });
  expect([
    status,
    jsonLinesOf(stdout)
      .map(({ key, sum_id }) => `${key} ${sum_id}`)
      .sort(),
  ]).toEqual([0, ["a 20", "b 25"]]);
});
