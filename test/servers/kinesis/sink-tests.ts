import { join } from "node:path";
import { expect, test } from "vitest";
import { kinesisSink } from "../../../src/connectors/kinesis/index.js";
import { fileSource, pipeline } from "../../../src/index.js";
import { sinkChecks } from "../../../src/testing/index.js";
import { PROJECT_ROOT, startMillrace } from "../../support/command.js";
import { tempFolder } from "../../support/temp-folder.js";
import { ndjson, PATIENTLY, range } from "../support/aws.js";
import { kinesis } from "./emulator.js";

const valuesIn = async (stream) => (await stream.read()).map(({ text }) => JSON.parse(text));
const sorted = (numbers) => numbers.toSorted((a, b) => a - b);

function write(values, name, options = {}, shape = (stream) => stream) {
  const app = pipeline("write");
  const input = fileSource(join(tempFolder({ in: ndjson(values) }), "in"));
  shape(app.read("in", input)).write("out", kinesisSink(name, { ...kinesis.connection, ...options }));
  return app.run({ onWarning() {} });
}

test.each(
  sinkChecks(
    async () => {
      const stream = await kinesis.createStream(2);
      return {
        sink: () =>
          kinesisSink(stream.name, {
            ...kinesis.connection,
            partitionKey: ({ text }, key) => (text === "no key" ? 0 : key),
          }),
        read: async () => (await valuesIn(stream)).map(({ millrace_id: _, ...record }) => record),
        down: () => kinesis.front.cut(),
        up: () => kinesis.front.mend(),
        refusedText: "no key",
      };
    },
    { guarantee: "at-least-once", ordered: false },
  ),
)("$name", async ({ run }) => expect(await run()).toBe("passed"));

test("sends again only the records that failed, in requests within the limit", async () => {
  const stream = await kinesis.createStream();
  const sizes = [];
  kinesis.meddle({
    async PutRecords({ Records, ...request }, ask) {
      const round = sizes.push(Records.length);
      if (round === 4) return { __type: "ProvisionedThroughputExceededException" };
      const fails = (index) => round <= 3 && index % 3 === 0;
      const taken = (await ask({ ...request, Records: Records.filter((_, index) => !fails(index)) })).Records;
      const failure = { ErrorCode: round % 2 ? "ProvisionedThroughputExceededException" : "InternalFailure" };
      return { Records: Records.map((_, index) => (fails(index) ? failure : taken.shift())) };
    },
  });
  await write(
    range(0, 1100).map((n) => ({ n })),
    stream.name,
  );
  const values = await valuesIn(stream);
  expect(values.map(({ n }) => n)).not.toEqual(range(0, 1100));
  expect(values.toSorted((a, b) => (a.millrace_id < b.millrace_id ? -1 : 1)).map(({ n }) => n)).toEqual(range(0, 1100));
  expect(Math.max(...sizes)).toBe(500);
});

test("keys and formats", async () => {
  const stream = await kinesis.createStream();
  const keyed = (records) => records.keyBy(({ k }) => k).map(({ k }) => k.length);
  await write([{ k: "a" }, { k: "b".repeat(257) }], stream.name, { idField: "id" }, keyed);
  await write([{ n: 1 }], stream.name, { format: ({ n }, id) => `${id} ${n}` });
  const [short, long, own] = await stream.read();
  expect(short).toEqual({ key: "a", text: expect.stringMatching(/^\{"id":"[\da-f]{16}-\d{16}-000000","value":1\}$/) });
  expect(long.key).toHaveLength(64);
  expect(own.text).toBe(`${own.key} 1`);
});

test("names a record that cannot be sent, and a stream that is not there", async () => {
  const { name } = await kinesis.createStream();
  await expect(write([{ text: "x".repeat(1 << 20) }], name)).rejects.toThrow("takes up to 1048576");
  await expect(write([{ millrace_id: 1 }], name)).rejects.toThrow("name another in `idField`");
  await expect(write([{}], "absent")).rejects.toThrow('cannot write to the Kinesis stream "absent": ResourceNotFound');
});

test("from stream to stream through kill -9 and an outage, a record that arrives again has the same id", async () => {
  const [input, output] = [await kinesis.createStream(2), await kinesis.createStream()];
  const cwd = tempFolder({
    "copy.mjs": `
      import { pipeline } from "${PROJECT_ROOT}dist/index.js";
      import { kinesisSink, kinesisSource } from "${PROJECT_ROOT}dist/connectors/kinesis/index.js";
      const app = pipeline("copy");
      app.read("in", kinesisSource("${input.name}", { pollEvery: 200 })).write("out", kinesisSink("${output.name}"));
      export default app;`,
  });
  const add = (nth) => input.put(range(100 * nth, 100 * nth + 100).map((id) => ({ id })));
  const start = () => startMillrace("run copy.mjs --state state", { cwd, env: kinesis.env });
  const distinct = async () => [
    ...new Map((await valuesIn(output)).map(({ millrace_id, id }) => [millrace_id, id])).values(),
  ];
  const arrived = (count) =>
    expect.poll(async () => (await distinct()).length, { ...PATIENTLY, interval: 300 }).toBeGreaterThanOrEqual(count);
  await add(0);
  const first = start();
  kinesis.meddle({ PutRecords: (_, ask) => ask().then(() => first.child.kill("SIGKILL") && "hang up") });
  expect(await first.outcome).toMatchObject({ signal: "SIGKILL" });
  kinesis.meddle({});
  const second = start();
  await add(1);
  await arrived(200);
  await kinesis.front.cut();
  await add(2);
  await expect.poll(() => second.printed.stderr, PATIENTLY).toContain("waiting for the Kinesis stream");
  await kinesis.front.mend();
  await arrived(300);
  second.child.kill("SIGTERM");
  await second.outcome;
  expect(sorted(await distinct())).toEqual(range(0, 300));
  expect((await output.read()).length).toBeGreaterThan(300);
});
