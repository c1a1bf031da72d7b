import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { fileSink, fileSource, grpcSource, pipeline, sum, tumbling } from "../../src/index.js";
import { relay, serve } from "../services/served.js";
import { jsonLinesOf } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

const toDate = (text) => new Date(`${text}T00:00:00Z`);

/** The same order in each library: the day becomes a `Date`, the cents a number, and other fields go. */
const ORDERS = {
  zod: z.object({
    day: z.string().transform(toDate),
    cents: z.string().regex(/^\d+$/, "digits only").transform(Number),
    items: z.array(z.object({ sku: z.string("text only") })).default([]),
  }),
  valibot: v.object({
    day: v.pipe(v.string(), v.transform(toDate)),
    cents: v.pipe(v.string(), v.regex(/^\d+$/, "digits only"), v.transform(Number)),
    items: v.optional(v.array(v.object({ sku: v.string("text only") })), []),
  }),
};

const LINES = [
  '{"day":"2025-01-01","cents":"250","secret":1}',
  '{"day":"2025-01-01","cents":"1e3","items":[{"sku":"a"},{"sku":7}]}',
  '{"day":"2025-01-02","cents":"007"}',
];
const BOTH_FAULTS =
  'the field "cents" fails the schema: digits only; the field "items.1.sku" fails the schema: text only';

async function read(name, text, options, { keepsRejects = true, shape = (stream) => stream } = {}) {
  const folder = tempFolder({ [name]: text });
  const app = pipeline("test");
  const stream = app.read("in", fileSource(join(folder, name), options));
  shape(stream).write("out", fileSink(join(folder, "out.ndjson")));
  if (keepsRejects) stream.rejects.write("rejects", fileSink(join(folder, "rejects.ndjson")));
  await app.run();
  const [values, rejects] = ["out", "rejects"].map((file) => readFileSync(join(folder, `${file}.ndjson`), "utf8"));
  return { values: jsonLinesOf(values), rejects: jsonLinesOf(rejects) };
}

describe.each(Object.entries(ORDERS))("a %s schema", (_, schema) => {
  test("passes its values on, and sets a failure aside with its file, line and fields", async () => {
    expect(await read("in.ndjson", LINES.join("\n"), { schema })).toEqual({
      values: [
        { day: "2025-01-01T00:00:00.000Z", cents: 250, items: [] },
        { day: "2025-01-02T00:00:00.000Z", cents: 7, items: [] },
      ],
      rejects: [{ file: expect.stringMatching(/in\.ndjson$/), line: 2, reason: BOTH_FAULTS, text: LINES[1] }],
    });
  });

  test("stops the run at a failure when nothing reads the rejects", async () => {
    await expect(read("in.ndjson", LINES.join("\n"), { schema }, { keepsRejects: false })).rejects.toMatchObject({
      code: "FIX_INPUT",
      message: expect.stringContaining(`in.ndjson:2: ${BOTH_FAULTS}`),
    });
  });

  test.each([
    ["a field as it was read", "day"],
    ["a function of the schema's value", (order) => order.day.getTime()],
  ])("types CSV cells, with the time from %s", async (_, time) => {
    const shape = (orders) => orders.window(tumbling("1d")).aggregate("days", { cents: sum((order) => order.cents) });
    const csv = "day,cents\n2025-01-01,1\n2025-01-02,x\n2025-01-01,2\n";
    expect(await read("in.csv", csv, { schema, time }, { shape })).toMatchObject({
      values: [{ start: "2025-01-01T00:00:00.000Z", cents: 3 }],
      rejects: [{ line: 3, reason: 'the field "cents" fails the schema: digits only' }],
    });
  });

  test("refuses a gRPC request whole, wherever its times come from, and the job goes on", async () => {
    const job = await serve(relay({ schema, time: (order) => order.day.getTime() }));
    for (const beside of [{}, { timestampMs: 5 }]) {
      const records = LINES.map((json) => ({ json, ...beside }));
      expect(await job.send({ records })).toBe(`INVALID_ARGUMENT: record 1: ${BOTH_FAULTS}`);
      expect(await job.send({ records: [records[2]] })).toMatchObject({ accepted: 1 });
    }
    expect(await job.values(2)).toEqual(Array(2).fill({ day: "2025-01-02T00:00:00.000Z", cents: 7, items: [] }));
  });
});

test("a reason stays short, however much is wrong", async () => {
  const line = JSON.stringify(Array(1000).fill("x".repeat(1000)));
  const [{ reason }] = (await read("in.ndjson", line, { schema: v.array(v.number()), format: "ndjson" })).rejects;
  expect(reason).toMatch(/^the field "0" fails the schema: .*…; and 995 more$/);
  expect(reason.length).toBeLessThan(2000);
});

test("a record that is wrong as a whole, or on which a transform throws, is a bad record", async () => {
  const schema = v.pipe(v.string("not text"), v.transform(BigInt), v.transform(Number));
  const { values, rejects } = await read("in.ndjson", '"1"\n{}\n"one"\n', { schema, format: "ndjson" });
  expect(values).toEqual([1]);
  expect(rejects.map(({ reason }) => reason)).toEqual([
    "the record fails the schema: not text",
    "the schema threw: Cannot convert one to a BigInt",
  ]);
});

describe("an asynchronous schema", () => {
  const looksUp = z.object({ id: z.string().refine(async () => true) });

  test("is refused at once where it says what it is", () => {
    const schema = v.objectAsync({ id: v.string() });
    expect(() => fileSource("in.ndjson", { schema })).toThrow(/^fileSource: `schema` is asynchronous; .*mapAsync/);
    expect(() => grpcSource({ schema })).toThrow(/`schema` is asynchronous/);
  });

  test("stops a run on files, and sets no good record aside", async () => {
    await expect(read("in.ndjson", '{"id":"a"}\n', { schema: looksUp })).rejects.toMatchObject({
      code: "FIX_USAGE",
      message: expect.stringMatching(/answered with a promise for \{ id: 'a' \}; .*mapAsync/),
    });
  });

  test("refuses a request for good", async () => {
    const job = await serve(relay({ schema: looksUp }));
    expect(await job.send({ records: [{ json: '{"id":"a"}' }] })).toMatch(/^FAILED_PRECONDITION: .*with a promise/);
  });
});

test.each([[null], [{}], [() => true], [{ "~standard": { version: 2, validate() {} } }]])(
  "%o is no schema",
  (schema) => {
    expect(() => fileSource("in.ndjson", { schema })).toThrow(/`schema` must be a Standard Schema/);
  },
);
