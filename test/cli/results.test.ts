import { describe, expect, test } from "vitest";
import { eventsAt, folderWith, iso, text, window } from "./notation.js";

describe("keys", () => {
  test("any text is a key, and only a missing or empty one is null", async () => {
    const keys = ["__proto__", "constructor", "null", "東京"];
    const folder = folderWith({ "a.ndjson": text(...[...keys, null, ""].map((k) => ({ k })), { other: 1 }) });
    await folder.expectRows("a.ndjson --key k", [...keys.map((key) => ({ key, count: 1 })), { key: null, count: 3 }]);
  });

  test("several fields make an array, and no text in them joins two keys", async () => {
    const keys = [
      ["a,b", "c"],
      ["a", "b,c"],
      ['a","b', "c"],
      ["a", 'b","c'],
      ["a\0", "b"],
      ["a", "\0b"],
      [null, "a"],
      ["a", null],
      ["null", "a"],
    ];
    const folder = folderWith({ "a.ndjson": text(...keys.map(([x, y]) => ({ x, y }))) });
    await folder.expectRows(
      "a.ndjson --key x,y",
      keys.map((key) => ({ key, count: 1 })),
    );
  });

  test("a comma in a field's name is escaped", async () => {
    await folderWith({ "a.ndjson": text({ "x,y": "a" }) }).expectRows("a.ndjson --key x\\,y", [{ key: "a", count: 1 }]);
  });
});

describe("aggregates", () => {
  test("columns have a fixed order and their documented names", async () => {
    const folder = folderWith({ "a.ndjson": text(...[4, 4].map((n) => ({ ts: iso(1), k: "a", n, m: 1 }))) });
    const aggregates =
      "--quantile n:0.07 --quantile n:0.999 --distinct n --mean n --max n --min n --sum n --sum m --sum n";
    const { stdout } = await folder.run(`a.ndjson --time ts --key k --window 1m ${aggregates} --count`, 0);
    const row = JSON.parse(stdout);
    expect(Object.keys(row).join(" ")).toBe(
      "key start end count sum_n sum_m min_n max_n mean_n distinct_n p7_n p99.9_n",
    );
    expect(row).toMatchObject({ count: 2, sum_n: 8, sum_m: 2, min_n: 4, max_n: 4, mean_n: 4, distinct_n: 1 });
    expect(Math.abs(row.p7_n / 4 - 1)).toBeLessThanOrEqual(0.01);
  });

  test("an empty value counts in count alone", async () => {
    const folder = folderWith({ "a.csv": text("k,n", "a,", "b,0") });
    await folder.expectRows("a.csv --key k --count --sum n --min n --max n --mean n --distinct n --quantile n:0.5", [
      { key: "a", count: 1, sum_n: 0, min_n: null, max_n: null, mean_n: null, distinct_n: 0, p50_n: null },
      { key: "b", count: 1, sum_n: 0, min_n: 0, max_n: 0, mean_n: 0, distinct_n: 1, p50_n: 0 },
    ]);
  });

  test.each([
    [["0.1", "0.2"], '{"sum_n":0.3,"max_n":0.2}'],
    [["9007199254740993", "0.01"], '{"sum_n":9007199254740993.01,"max_n":9007199254740993}'],
  ])("no digit of %j is lost", async (values, line) => {
    const folder = folderWith({ "a.ndjson": text(...values.map((n) => `{"n":${n}}`)) });
    expect((await folder.run("a.ndjson --sum n --max n", 0)).stdout).toBe(text(line));
  });
});

describe("--id", () => {
  test("ids that a double would confuse stay apart", async () => {
    const folder = folderWith({ "a.ndjson": text(...[2, 3, 3].map((digit) => `{"id":900719925474099${digit}}`)) });
    await folder.expectRows("a.ndjson --id id --count", [{ count: 2 }]);
  });

  test("the first copy within each key counts", async () => {
    const folder = folderWith({ "a.csv": text("id,k,n", "1,a,5", "1,b,6", "1,a,70") });
    await folder.expectRows("a.csv --id id --key k --sum n", [
      { key: "a", sum_n: 5 },
      { key: "b", sum_n: 6 },
    ]);
  });

  test("a record with no id is bad, even where the id is also a key", async () => {
    const folder = folderWith({ "a.csv": text("id,n", "1,5", ",6") });
    expect(await folder.failure("a.csv --key id --id id")).toMatch(/a\.csv:3\b.*id/);
  });
});

describe("CSV", () => {
  const linesIn = (folder) => folder.read("out.csv").split(/\r?\n/).slice(0, -1);

  test("a formula stays text, and a negative number a number", async () => {
    const folder = folderWith({ "a.ndjson": text({ k: "=1+1", n: -2 }) });
    await folder.expectRows("a.ndjson --key k --sum n --out out.csv", []);
    expect(linesIn(folder)).toEqual(["key,sum_n", expect.stringMatching(/^"?['\t]=1\+1"?,-2$/)]);
  });

  test.each([
    ["--window 10s", "start,end,count"],
    ["--window 10s --allowed-lateness 1m", "start,end,count,revision"],
    ["--session 10s --allowed-lateness 1m", "start,end,count,revision,retract"],
  ])("%s has the columns %s", async (flags, header) => {
    const folder = folderWith({ "a.ndjson": eventsAt(0, 16, 40, 8) });
    await folder.run(`a.ndjson --time ts --max-delay 0s ${flags} --out out.csv`, 0);
    expect(linesIn(folder)[0]).toBe(header);
    expect(new Set(linesIn(folder).map((line) => line.split(",").length))).toEqual(new Set([header.split(",").length]));
  });
});

describe("the summary", () => {
  const records = [
    [1, "a"],
    [2, "b"],
    [60, "c"],
    [1, "a"],
    [60, "c"],
    [3, "d"],
  ].map(([time, id]) => ({ ts: iso(time), id }));
  const files = { "a.ndjson": text(...records, "oops") };
  const command = "a.ndjson --time ts --id id --window 10s --max-delay 0s --rejects bad";

  test("accounts for every record, and a duplicate is not also late", async () => {
    expect(await folderWith(files).expectRows(`${command} --late late --out out`, [])).toBe(
      "7 records: 3 counted, 2 duplicate, 1 late, 1 rejected\n2 results in out\n",
    );
  });

  test("says how to keep late records that went nowhere", async () => {
    expect(await folderWith(files).expectRows(command, [window(0, 10, 2), window(60, 70, 1)])).toContain("--late FILE");
  });
});
