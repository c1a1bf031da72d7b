import { expect, test } from "vitest";
import { eventsAt, folderWith, iso, text, window } from "./notation.js";

const csvOfTimes = (...times) => ({ "a.csv": text("ts,n", ...times.map((time) => `${time},1`)) });

test("digits below a millisecond are cut, in text and in epoch nanoseconds", async () => {
  const folder = folderWith({
    ...csvOfTimes("2026-01-01T00:00:00.3Z", "2026-01-01T00:00:00.30Z", "2026-01-01T00:00:00.499999999Z"),
    "ns.ndjson": text('{"ts":1767225659999999999}'),
  });
  await folder.expectRows("a.csv --time ts --window 250ms", [window(0.25, 0.5, 3)]);
  await folder.expectRows("ns.ndjson --time ts --window 1m", [window(0, 60, 1)]);
});

test("a bad record stops the run, naming file, line, cause and the way out", async () => {
  const folder = folderWith(csvOfTimes("2026-02-28T00:00:00Z", "2026-02-30T00:00:00Z"));
  expect(await folder.failure("a.csv --time ts --window 1d")).toMatch(/a\.csv:3\b.*2026-02-30.*--rejects/s);
});

test("day and month are never guessed, but a later row or --time-format settles them", async () => {
  const folder = folderWith(csvOfTimes("03/04/2026 10:00", "05/04/2026 10:00"));
  const monthly = ["a.csv", "--time", "ts", "--window", "1mo"];
  expect(await folder.failure(monthly)).toContain("--time-format");
  await folder.expectRows([...monthly, "--time-format", "%d/%m/%Y %H:%M"], [window("2026-04-01", "2026-05-01", 2)]);
  folder.append("a.csv", text("25/04/2026 10:00,1"));
  await folder.expectRows(monthly, [window("2026-04-01", "2026-05-01", 3)]);
});

test("a key keeps its leading zeros, and a number does not mind them", async () => {
  const folder = folderWith({ "a.csv": text('\ufeff"k","n"', "007,010", "7,08", "7,") });
  await folder.expectRows("a.csv --key k --count --mean n", [
    { key: "007", count: 1, mean_n: 10 },
    { key: "7", count: 2, mean_n: 8 },
  ]);
});

test("a German spreadsheet's export is read as it is", async () => {
  const rows = [
    "Umsatz Januar;;",
    ";;",
    "Zeit; Kunde ;Betrag",
    "13.01.2026 09:30;Müller;1.234,50",
    "14.01.2026 10:00;Müller;0,25",
    ";;",
  ];
  const folder = folderWith({ "a.csv": `${rows.join("\r\n")}\r\n` });
  await folder.expectRows("a.csv --time zeit --key kunde --window 1mo --sum Betrag", [
    window(0, "2026-02-01", { key: "Müller", sum_Betrag: 1234.75 }),
  ]);
});

test.each(["in/a.csv in/b.csv", "in", "in/*.csv"])(
  "files that begin alike are both read, given as %s",
  async (paths) => {
    const folder = folderWith({ "in/a.csv": text("k,n", "x,1", "x,2"), "in/b.csv": text("k,n", "x,1", "x,4") });
    await folder.expectRows(`${paths} --key k --sum n`, [{ key: "x", sum_n: 8 }]);
  },
);

test("- is stdin", async () => {
  expect((await folderWith().run("- --sum n", 0, text({ n: 1 }, { n: 2 }))).stdout).toBe('{"sum_n":3}\n');
});

test("--records and dotted paths reach into one JSON document", async () => {
  const folder = folderWith({
    "a.json": JSON.stringify({ data: { items: [{ user: { id: 7 } }, { user: { id: 7 } }] } }),
  });
  await folder.expectRows("a.json --records data.items --key user.id", [{ key: "7", count: 2 }]);
});

test("a field that no record has is an error that lists those there are", async () => {
  const folder = folderWith({ "a.ndjson": text({ ts: iso(1), customer: "x" }) });
  expect(await folder.failure("a.ndjson --time ts --key costumer --window 1m")).toMatch(/costumer.*customer/s);
});

test("--rejects takes a torn line, as JSON whatever the file is called, and the run goes on", async () => {
  const folder = folderWith({ "a.ndjson": `${eventsAt(1)}{"ts":"2026-01-\n\n${eventsAt(2).trim()}` });
  await folder.expectRows("a.ndjson --time ts --window 1m --rejects bad.csv", [window(0, 60, 2)]);
  expect(folder.rowsIn("bad.csv")).toEqual([
    { file: "a.ndjson", line: 2, reason: expect.stringMatching(/\w/), text: '{"ts":"2026-01-' },
  ]);
});

test("an empty file has no windows", async () => {
  await folderWith({ "a.ndjson": "" }).expectRows("a.ndjson --time ts --window 1m", []);
});

test("a missing file is named", async () => {
  expect(await folderWith().failure("absent.csv")).toContain("absent.csv");
});

test("--decimal-mark settles a number that could be read in two ways", async () => {
  const folder = folderWith({ "a.csv": text("k;n", "x;1,234") });
  expect(await folder.failure("a.csv --sum n")).toContain("--decimal-mark");
  await folder.expectRows("a.csv --sum n --decimal-mark ,", [{ sum_n: 1.234 }]);
  await folder.expectRows("a.csv --sum n --decimal-mark .", [{ sum_n: 1234 }]);
});
