import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { fieldSource, fileSource } from "../../../src/connectors/file-source/index.js";
import { tempFolder } from "../../support/temp-folder.js";
import { Reading, readAll } from "./reading.js";

const FIELDS = [
  { path: "user", as: "text" },
  { path: "amount", as: "number" },
] as const;
const [T1, T2] = ["2026-01-13T10:00:00Z", "2026-01-14T10:00:30Z"];
const CSV = `ts,user,amount\n${T1},ada,1234.5\n${T2},Müller,-2.25\n`;
const RECORDS = [
  { ts: T1, user: "ada", amount: 1234.5 },
  { ts: T2, user: "Müller", amount: -2.25 },
];
const NDJSON = RECORDS.map((record) => `${JSON.stringify(record)}\n`).join("");
const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const file = (content, name = "input") => join(tempFolder({ [name]: content }), name);
const readFields = (content, options = {}, name = "input") =>
  readAll(fieldSource(file(content, name), FIELDS, { time: "ts", ...options }));

describe("the same records as the clean file", () => {
  test.each(
    Object.entries({
      CSV,
      "a byte-order mark": `\ufeff${CSV}`,
      CRLF: CSV.replaceAll("\n", "\r\n"),
      CR: CSV.replaceAll("\n", "\r"),
      "mixed line ends": CSV.replace("\n", "\r\n"),
      "no last line end": CSV.trim(),
      "blank rows": `\n${CSV.replace("\n", "\n\n , ,\n")},,\n   \n`,
      tabs: CSV.replaceAll(",", "\t"),
      bars: CSV.replaceAll(",", "|"),
      "a sep= line": `sep=;\n${CSV.replaceAll(",", ";")}`,
      "all in quotes": CSV.replace(/[^,\n]+/g, '"$&"').replaceAll("\n", "\r\n"),
      "blanks before quotes": CSV.replace(/[^,\n]+/g, ' "$&" '),
      "blanks around cells": CSV.replaceAll(",", " , "),
      "a delimiter at the end": CSV.replaceAll("\n", ",\n"),
      "header case": CSV.replace("ts,user,amount", "TS, User ,AMOUNT"),
      "a title and notes": `Sales, January\nuser,admin\n\n${CSV}`,
      "a repeated header": CSV.replace(T2, `ts,user,amount\n${T2}`),
      "thousands commas": CSV.replace("1234.5", '"1,234.50"').replace("-2.25", "\u22122.25"),
      "decimal commas": `ts;user;amount\n${T1};ada;1.234,5\n${T2};Müller;-2,25\n`,
      "UTF-16LE": utf16(CSV),
      "UTF-16BE": utf16(CSV).swap16(),
      gzip: gzipSync(CSV),
      "gzip in two members": Buffer.concat([gzipSync(CSV.slice(0, 30)), gzipSync(CSV.slice(30))]),
      "gzipped UTF-16": gzipSync(utf16(NDJSON)),
      NDJSON,
      "NDJSON with a BOM, CRLF and blank lines": `\ufeff${NDJSON.replaceAll("\n", "\r\n \r\n")}`,
      "numbers as text": NDJSON.replace("1234.5", '"1234.50"'),
      "a JSON array": JSON.stringify(RECORDS),
      "an indented array": JSON.stringify(RECORDS, null, 2),
      "indented objects": RECORDS.map((record) => JSON.stringify(record, null, 2)).join("\n"),
    }),
  )("%s", async (_, content) => {
    const { values, timestamps, rejects } = await readFields(content);
    expect(rejects).toEqual([]);
    expect(values).toEqual(RECORDS.map(({ user, amount }) => [user, amount]));
    expect(timestamps).toEqual([T1, T2].map(Date.parse));
  });

  test("an array inside a document, after a larger one", async () => {
    const document = { skip: [{ items: Array(30_000).fill("]}") }], data: { n: 2, items: RECORDS }, after: {} };
    const { values } = await readAll(fileSource(file(JSON.stringify(document)), { records: "data.items" }));
    expect(values).toEqual(RECORDS);
  });
});

describe("whole records", () => {
  test("integers past 2^53 are bigints, and __proto__ is a key", async () => {
    const { values } = await readAll(fileSource(file('{"id":9007199254740993,"in":[-1e3,{"__proto__":1}]}\n')));
    expect(values).toEqual([{ id: 9007199254740993n, in: [-1000, JSON.parse('{"__proto__":1}')] }]);
  });

  test("CSV cells are strings, kept as they are inside quotes", async () => {
    const { values } = await readAll(fileSource(file('Export\n\n,a,a,__proto__\n1,007," x ""y""\nz",\n')));
    expect(values.map(Object.entries)).toEqual([
      [
        ["column_1", "1"],
        ["a", "007"],
        ["a_2", ' x "y"\nz'],
        ["__proto__", ""],
      ],
    ]);
  });

  test("access logs, combined and common", async () => {
    const log = [
      String.raw`10.0.0.1 - ada [17/May/2015:10:05:03 +0200] "GET /a b HTTP/1.1" 200 12 "-" "say \"hi\"" 0.003`,
      '::1 - - [17/May/2015:10:05:04 +0000] "-" 408 -',
    ];
    const { values, timestamps } = await readAll(fileSource(file(log.join("\n")), { time: "time" }));
    expect(values).toMatchObject([
      { client: "10.0.0.1", user: "ada", method: "GET", path: "/a b", protocol: "HTTP/1.1", status: 200, bytes: 12 },
      { client: "::1", user: null, method: null, path: null, status: 408, bytes: null, agent: null },
    ]);
    expect(timestamps).toEqual(["2015-05-17T08:05:03Z", "2015-05-17T10:05:04Z"].map(Date.parse));
  });

  test("a time function that fails makes a bad record", async () => {
    const time = (value) => new Date(value.at.ms);
    const { timestamps, rejects } = await readAll(fileSource(file('{"at":{"ms":5}}\n{}\n{"at":{}}\n'), { time }));
    expect(timestamps).toEqual([5]);
    expect(rejects.map(({ line }) => line)).toEqual([2, 3]);
  });

  test.each([
    ['{ "user":"a", "n":1.50 }\n', '{ "user":"a", "n":1.50 }'],
    ['[{\n  "user": "a",\n  "n": 1.50\n}]', '{"user": "a","n": 1.50}'],
    ['user,n\na,"1\n2"\n', '{"user":"a","n":"1\\n2"}'],
  ])("a row can be had with its record as a JSON line: %j", async (content, json) => {
    const { reader } = await Reading.open(fieldSource(file(content), [FIELDS[0]]));
    expect(reader.poll(reader.partitions()[0]).whole(0)).toEqual(["a", json]);
  });
});

describe("a bad record names its line, and the rest is read", () => {
  const good = `${T1},ada,1\n`;
  test.each([
    [`${T1},ada\n`, /2 cells, but the header has 3/],
    [`${T1},ada,1,5\n`, /4 cells/],
    [`${T1},"ada,1\n`, /quoted cell/],
    [`${T1},"ada"x,1\n`, /quoted cell/],
    [`${T1},ada,12 kg\n`, /amount: "12 kg" is not a number/],
    [`${T1},ada,1e999\n`, /more than 400 digits/],
    ["2026-02-30,ada,1\n", /"2026-02-30" is not a date/],
    [",ada,1\n", /time is empty/],
    [`${T1},M\xfcller,1\n`, /not UTF-8/],
    [`${"x".repeat(9 << 20)}\n`, /limit of 8 MiB/],
  ])("CSV %#", async (bad, reason) => {
    const content = `ts,user,amount\n${T1},"two\nlines",1\n${bad}${good}${T1},"ada",1\n`;
    const { values, rejects } = await readFields(Buffer.from(content, "latin1"));
    expect(rejects).toMatchObject([{ line: 4, reason: expect.stringMatching(reason) }]);
    expect(values).toHaveLength(3);
  });

  test.each([
    ['{"ts":"2026-01-', /not valid JSON/],
    ["17", /not a JSON object/],
    ['{"user":"a"}', /no field "ts"; it has "user"/],
    [`{"ts":"${T1}","user":{"id":1}}`, /"user.id"/],
    [`{"ts":"${T1}","x":${"[".repeat(100_000)}${"]".repeat(100_000)}}`, /nested deeper/],
    [`{"x":"${"x".repeat(20 << 20)}"}`, /limit of 8 MiB/],
  ])("NDJSON %#, first or later", async (bad, reason) => {
    const { values, rejects } = await readFields(`${bad}\n${NDJSON}${bad}\n${NDJSON}`);
    expect(rejects).toMatchObject([1, 4].map((line) => ({ line, reason: expect.stringMatching(reason) })));
    expect(values).toHaveLength(4);
  });

  test("a JSON array that is cut short", async () => {
    const { values, rejects } = await readFields(JSON.stringify(RECORDS, null, 1).slice(0, -10));
    expect(values).toHaveLength(1);
    expect(rejects).toMatchObject([{ line: 7, reason: "the file ends in the middle of its JSON" }]);
  });
});

test.each([
  ["x,1\ny,2\n", /input:1: this row is taken as the header, but looks like data/],
  ["Report\nk,n\nx,1\n", /input:2: this row is the header; the lines above it are skipped/],
  ["k,n\nx,1\nTotal,1\n", /input:3: this looks like a row of totals/],
])("a table that may not be read as meant gives a warning: %j", async (content, warning) => {
  expect((await readAll(fileSource(file(content)))).warnings).toEqual([expect.stringMatching(warning)]);
});

describe("what reads two ways", () => {
  const table = (first, last) => `ts;user;amount\n${`${first}\n`.repeat(20_000)}${last}\n`;

  test.each([
    ["25/04/2026", "2026-04-03"],
    ["04/25/2026", "2026-03-04"],
  ])("is settled by the last row of a long file: %s", async (last, first) => {
    const { timestamps } = await readFields(gzipSync(table("03/04/2026;a;1", `${last};a;1`)));
    expect(new Set(timestamps)).toEqual(new Set([first, "2026-04-25"].map(Date.parse)));
  });

  test("is settled also when it first comes late in the file", async () => {
    const rows = `${`${T1};a;1.234\n`.repeat(9000)}${T1};a;0,5`;
    const { values } = await readFields(table(`${T1};a;1`, rows));
    expect(new Set(values.map(([, amount]) => amount))).toEqual(new Set([1, 1234, 0.5]));
  });

  test("is settled by the user", async () => {
    const options = { timeFormat: "%m/%d/%Y", decimalMark: "," };
    const { values, timestamps } = await readFields("ts;user;amount\n03/04/2026;a;1,234\n", options);
    expect([values, timestamps]).toEqual([[["a", 1.234]], [Date.parse("2026-03-04")]]);
  });
});

describe("opening fails", () => {
  test.each([
    ["ts,user,amount\n03/04/2026,a,1\n", {}, /input:2: "03\/04\/2026" could have the day or the month.*--time-format/],
    [`ts,user,amount\n${T1},a,"1,234"\n`, {}, /input:2: amount: "1,234" could be 1234 or 1.234.*--decimal-mark/],
    [CSV, { time: "time" }, /no record has the field "time"; the fields are "ts", "user", "amount"/],
    [CSV, { time: "ada" }, /no record has the field "ada"/],
    [CSV.replace("ts,user,amount", "a,b,c"), { time: "ada" }, /the fields are "a", "b", "c"/],
    [NDJSON.replaceAll("user", "customer"), {}, /no record has the field "user".*"customer"/],
    [JSON.stringify({ data: RECORDS }), {}, /--records data/],
    [JSON.stringify({ data: RECORDS }), { records: "rows" }, /no "rows"; it has "data"/],
    [gzipSync(CSV).subarray(0, 40), {}, /gzip data is damaged or cut short/],
    ["PK\x03\x04 sheet", {}, /save the sheet as CSV/],
    [Buffer.from(CSV, "utf16le"), {}, /save it as UTF-8/],
  ])("%#", async (content, options, message) => {
    const opened = Reading.open(fieldSource(file(content), FIELDS, { time: "ts", ...options }));
    await expect(opened).rejects.toMatchObject({ code: "FIX_INPUT", message: expect.stringMatching(message) });
  });

  test("but a misspelt field is only a warning when following", async () => {
    const { warnings } = await Reading.open(fieldSource(file(CSV), [{ path: "usr", as: "text" }], { follow: true }));
    expect(warnings).toEqual([expect.stringMatching(/no record has the field "usr"/)]);
  });

  test.each([{ tme: "ts" }, { format: "xml" }, { follow: true, keepOpen: true }, { time: "ts", timeFormat: "%Y %Q" }])(
    "and a wrong option fails sooner still: %j",
    (options) => expect(() => fileSource("a", options)).toThrow(expect.objectContaining({ code: "FIX_USAGE" })),
  );
});
