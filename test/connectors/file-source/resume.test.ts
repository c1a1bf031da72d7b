import {
  appendFileSync,
  cpSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join, relative } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { fieldSource, fileSource } from "../../../src/connectors/file-source/index.js";
import { tempFolder } from "../../support/temp-folder.js";
import { Reading, readAll } from "./reading.js";

const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);
const lines = (from, to) =>
  range(from, to)
    .map((n) => `{"n":${n}}\n`)
    .join("");
const numbers = (paths, options = {}) => fieldSource(paths, [{ path: "n", as: "number" }], options);
const sorted = ({ values }) => values.flat().sort((a, b) => a - b);

describe("a run resumed after every batch reads what one run does", () => {
  // New York's repeated hour, twice through, in a spelling that only the last row settles.
  const rows = range(0, 12_000).map((n) => {
    const minute = String(Math.floor(n / 100) % 60).padStart(2, "0");
    return { ts: n === 11_999 ? "11/30/2025 00:00" : `11/02/2025 01:${minute}`, n: n % 5000 ? n : "bad" };
  });
  const csv = `title\nts,n\n${rows.map(({ ts, n }) => `${ts},"${n}"\n`).join("")}`;
  test.each([
    ["CSV", csv, {}],
    ["gzip", gzipSync(csv), {}],
    ["UTF-16", Buffer.from(`\ufeff${csv}`, "utf16le"), {}],
    ["JSON", JSON.stringify({ a: { rows } }, null, 1), { records: "a.rows" }],
  ])("%s", async (_, content, options) => {
    const source = numbers(tempFolder({ a: content }), { time: "ts", inputZone: "America/New_York", ...options });
    const once = await readAll(source);
    expect(once.timestamps.at(-2) - once.timestamps[0]).toBe(119 * 60_000);
    expect(once.rejects).toHaveLength(3);

    const positions = new Map();
    const runs = [];
    for (let more = true; more; await runs.at(-1).reader.close()) {
      runs.push(await Reading.open(source, { positions }));
      more = await runs.at(-1).step();
    }
    expect(runs.length).toBeGreaterThan(4);
    for (const part of ["values", "timestamps", "rejects"])
      expect(runs.flatMap((run) => run[part])).toEqual(once[part]);
  });
});

describe("a finite input, partly read", () => {
  async function partlyRead() {
    const folder = tempFolder({ "in/a.ndjson": `${lines(0, 20_000)}oops\n` });
    const path = join(folder, "in/a.ndjson");
    utimesSync(path, 1e9, 1e9);
    const first = await Reading.open(numbers(path));
    await first.step();
    await first.reader.close();
    const edit = (from, to) => writeFileSync(path, readFileSync(path, "utf8").replace(from, to));
    return { folder, path, edit, first, resume: (at = path) => readAll(numbers(at), { positions: first.positions }) };
  }

  test.each([
    ['{"n":0}', '{"n":9}'],
    ['{"n":3000}', '{"n":3001}'],
    [/.*/s, '{"n":1}\n'],
  ])("is refused if what was read has changed: %s", async (from, to) => {
    const { edit, resume } = await partlyRead();
    edit(from, to);
    await expect(resume()).rejects.toThrow(/a\.ndjson has changed since it was read up to line \d+.*--state/);
  });

  test("is refused if it is gone", async () => {
    const { folder, path, resume } = await partlyRead();
    rmSync(path);
    await expect(resume(join(folder, "in"))).rejects.toThrow(/a\.ndjson has left the input/);
  });

  test("goes on after an unread line was fixed", async () => {
    const { edit, first, resume } = await partlyRead();
    edit("oops", '{"n":20000}');
    expect([...sorted(first), ...sorted(await resume())]).toEqual(range(0, 20_001));
  });

  test("goes on under another spelling, or in a copy of its folder", async () => {
    const { folder, path, first } = await partlyRead();
    symlinkSync(join(folder, "in"), join(folder, "link"));
    cpSync(join(folder, "in"), join(folder, "copy"), { recursive: true });
    for (const at of [relative(".", path), join(folder, "link/*.ndjson"), join(folder, "copy")]) {
      const rest = await readAll(numbers(at), { positions: new Map(first.positions) });
      expect([...sorted(first), ...sorted(rest)]).toEqual(range(0, 20_000));
    }
  });
});

test("finished state takes the same input again, and refuses more", async () => {
  const folder = tempFolder({ a: lines(0, 2), "b.gz": gzipSync(lines(2, 4)), empty: "" });
  const { positions } = await readAll(numbers(folder));
  const again = () => readAll(numbers(folder), { positions, finished: true });
  expect((await again()).values).toEqual([]);
  writeFileSync(join(folder, "c"), lines(4, 5));
  await expect(again()).rejects.toThrow(/c has new input.*--keep-open/);
  rmSync(join(folder, "c"));
  appendFileSync(join(folder, "a"), lines(4, 5));
  await expect(again()).rejects.toThrow(/a has new input.*--keep-open/);
});

describe.each([
  ["a folder", ""],
  ["a named file", "app.log"],
])("keeping %s open", (_, name) => {
  function job() {
    const folder = tempFolder({ "app.log": lines(0, 2) });
    const positions = new Map();
    const run = async (keepOpen = true) =>
      sorted(await readAll(numbers(join(folder, name), { keepOpen }), { positions }));
    return { log: join(folder, "app.log"), run, positions };
  }

  test("leaves a half-written line, and a finite run closes it", async () => {
    const { log, run } = job();
    appendFileSync(log, '{"n":2');
    expect(await run()).toEqual([0, 1]);
    appendFileSync(log, '2}\n{"n":3}');
    expect(await run()).toEqual([22]);
    expect(await run(false)).toEqual([3]);
  });

  test.each(
    Object.entries({
      renaming: (log, old) => renameSync(log, old),
      "copying and truncating": (log, old) => cpSync(log, old),
      compressing: (log, old) => {
        writeFileSync(`${old}.gz`, gzipSync(readFileSync(log)));
        rmSync(log);
      },
    }),
  )("reads every line once, in one partition, across rotation by %s", async (_, rotate) => {
    const { log, run, positions } = job();
    expect(await run()).toEqual([0, 1]);
    for (let day = 1; day < 7; day++) {
      appendFileSync(log, lines(2 * day, 2 * day + 1));
      rotate(log, `${log}-${day}`);
      writeFileSync(log, lines(2 * day + 1, 2 * day + 2));
      expect(await run()).toEqual([2 * day, 2 * day + 1]);
    }
    expect(await run(false)).toEqual([]);
    expect([...positions.keys()]).toEqual([log]);
  });

  test("reads a replaced file from its start, but refuses an edited one", async () => {
    const { log, run } = job();
    await run();
    writeFileSync(log, lines(2, 6));
    expect(await run()).toEqual([2, 3, 4, 5]);
    writeFileSync(log, lines(2, 7).replace("3", "9"));
    await expect(run()).rejects.toThrow(/app\.log has changed/);
  });
});

test("a file that was rotated before it was ever read counts once, at every step of its compression", async () => {
  const whole = gzipSync(lines(0, 3));
  const folder = tempFolder({ "app.log": lines(3, 4), "app.log.1": lines(0, 3), "app.log.2.gz": whole });
  const positions = new Map();
  const run = async () => sorted(await readAll(numbers(folder, { keepOpen: true }), { positions }));
  expect(await run()).toEqual([0, 1, 2, 3]);
  for (const written of [whole.subarray(0, 14), whole]) {
    writeFileSync(join(folder, "app.log.2.gz"), written);
    expect(await run()).toEqual([]);
  }
  rmSync(join(folder, "app.log.1"));
  expect(await run()).toEqual([]);
});

test("a named file that was rotated twice between runs gives a warning, whose remedy reads the gap", async () => {
  const log = join(tempFolder({ "app.log": lines(0, 1) }), "app.log");
  const { positions } = await readAll(numbers(log, { keepOpen: true }));
  renameSync(log, `${log}.2`);
  utimesSync(`${log}.2`, 1e9, 1e9);
  writeFileSync(`${log}.1`, lines(1, 2));
  writeFileSync(log, lines(2, 3));
  const named = await readAll(numbers(log, { keepOpen: true }), { positions });
  expect([sorted(named), named.warnings]).toEqual([[2], [expect.stringMatching(/app\.log\.1 is newer.*app\.log\*/)]]);
  expect(sorted(await readAll(numbers(`${log}*`, { keepOpen: true }), { positions }))).toEqual([1]);
});

describe("the set of files", () => {
  test("has each file once, and keeps files that start alike apart", async () => {
    const folder = tempFolder({ a: lines(0, 1), "a.1": lines(0, 1), "[b]": lines(1, 2), ".hidden": "x", "sub/c": "x" });
    symlinkSync(join(folder, "a"), join(folder, "link"));
    const reading = await readAll(numbers([join(folder, "[b]"), folder, join(folder, "a*"), `${folder}/sub/../a`]));
    expect(sorted(reading)).toEqual([0, 0, 1]);
    expect(reading.warnings).toEqual([expect.stringMatching(/sub is a folder, and is not read/)]);
  });

  test.each([
    ["nothing.csv", /cannot read .*nothing\.csv: there is no such file/],
    ["*.csv", /there are no files in .*\*\.csv/],
  ])("must not be empty: %s", async (name, message) => {
    await expect(Reading.open(fileSource(join(tempFolder(), name)))).rejects.toThrow(message);
  });

  test.runIf(process.platform === "linux")("may be far larger than the descriptors kept open", async () => {
    const files = range(0, 600).map((n) => [`${n}`, n % 2 ? lines(n, n + 1) : gzipSync(lines(n, n + 1))]);
    const before = readdirSync("/proc/self/fd").length;
    const reading = await (
      await Reading.open(numbers(tempFolder(Object.fromEntries(files)), { follow: true }))
    ).drain();
    expect(sorted(reading)).toEqual(range(0, 600));
    expect(readdirSync("/proc/self/fd").length - before).toBeLessThan(100);
  });

  test("may hold many compressed files that are read in turns", async () => {
    const padded = (n) => lines(100 * n, 100 * n + 100).replaceAll("\n", `${" ".repeat(2000)}\n`);
    const folder = tempFolder(Object.fromEntries(range(0, 40).map((n) => [`${n}`, gzipSync(padded(n))])));
    const reading = await Reading.open(numbers(folder));
    for (const name of reading.reader.partitions()) await reading.step(name);
    expect(sorted(await reading.drain())).toEqual(range(0, 4000));
  });

  test("is dealt evenly among readers, and never dealt again another way", async () => {
    const folder = tempFolder({ jan: lines(0, 1), feb: lines(1, 2) });
    const read = (index, positions) => readAll(numbers(folder), { share: { index, count: 2 }, positions });
    const readings = [await read(0), await read(1)];
    expect(readings.map(sorted)).toEqual([[1], [0]]);
    writeFileSync(join(folder, "apr"), lines(2, 3));
    await expect(read(0, readings[0].positions)).rejects.toMatchObject({ code: "USE_OTHER_STATE" });
  });
});
