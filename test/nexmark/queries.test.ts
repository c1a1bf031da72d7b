import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileSource, pipeline } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { isBid } from "../../bench/nexmark/events.js";
import { nexmarkJob, QUERIES } from "../../bench/nexmark/job.js";
import { jsonLinesOf } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { BUSY, COARSE, HOURLY, NOW, writeInput } from "./inputs.js";
import { differences, openReference, SCRIPT } from "./reference.js";

const SAME = { extra: [], missing: [] };

/** The columns by which a revised row replaces an earlier one. */
const PRIMARY_KEYS = {
  q4: ["category"],
  q15: ["day"],
  q16: ["channel", "day"],
  q17: ["auction", "day"],
  q18: ["bidder", "auction"],
  q19: ["auction", "rank"],
};

function finalTable(name, rows) {
  const columns = PRIMARY_KEYS[name];
  return columns ? [...new Map(rows.map((row) => [columns.map((column) => row[column]).join(), row])).values()] : rows;
}

async function runToFile(name, paths, options = {}, file = "results.ndjson") {
  const results = join(tempFolder(), file);
  const job = await testJob(nexmarkJob(name, { ...paths, results }), { now: NOW, ...options });
  await job.finish();
  return results;
}

async function answer(name, paths, options = {}) {
  return finalTable(name, jsonLinesOf(readFileSync(await runToFile(name, paths, options), "utf8")));
}

async function prepare(events) {
  const folder = mkdtempSync(join(tmpdir(), "millrace-test-"));
  const paths = writeInput(folder, events);
  const reference = await openReference(paths);
  afterAll(() => {
    reference.close();
    rmSync(folder, { recursive: true });
  });
  return { paths, reference };
}

const inputs = { busy: await prepare(BUSY), coarse: await prepare(COARSE), hourly: await prepare(HOURLY) };

describe.each(Object.entries(inputs))("on the %s input", (_, { paths, reference }) => {
  test.each(Object.keys(QUERIES))("%s gives DuckDB's answer, on one shard and on three", async (name) => {
    const expected = await reference.rows(name);
    expect(expected).not.toHaveLength(0);
    for (const options of [{ shards: 1 }, { shards: 3, turnRecords: 500 }]) {
      expect(differences(await answer(name, paths, options), expected), JSON.stringify(options)).toEqual(SAME);
    }
  });
});

describe("the comparison fails", () => {
  test("for a row that is lost, repeated or changed", () => {
    const [a, b] = [
      { x: 1, y: "a" },
      { x: 2, y: "b" },
    ];
    expect(differences([b, { y: "a", x: 1 }], [a, b])).toEqual(SAME);
    expect(differences([a], [a, b])).toEqual({ extra: [], missing: [JSON.stringify(b)] });
    expect(differences([a, a], [a])).toEqual({ extra: [JSON.stringify(a)], missing: [] });
    for (const changed of [{ x: "1", y: "a" }, { x: 1 }, { ...a, z: null }]) {
      expect(differences([changed], [a])).not.toEqual(SAME);
    }
  });

  // Each also shows that an input reaches that corner of its query.
  test.each([
    ["q3", "busy", "seller = people.id", "seller = people.id AND people.dateTime <= auctions.dateTime"],
    ["q5", "hourly", "max(bids) OVER (PARTITION BY counts.start)", "max(bids) OVER ()"],
    ["q6", "busy", "ROWS 9", "ROWS 10"],
    ["q6", "coarse", "expires, id", "expires, id DESC"],
    ["q7", "coarse", "start + 10000", "start + 9999"],
    ["q8", "busy", "SELECT DISTINCT", "SELECT"],
    ["q9", "coarse", "FROM timely_bids", "FROM timely_bids WHERE dateTime < expires"],
    [
      "q9",
      "coarse",
      "FROM timely_bids",
      "FROM timely_bids WHERE (id, dateTime) NOT IN (SELECT (id, dateTime) FROM auctions)",
    ],
    ["q9", "coarse", "DESC, dateTime", "DESC, dateTime DESC"],
    ["q11", "coarse", "pause >= 10000", "pause > 10000"],
    ["q13", "busy", "JOIN", "LEFT JOIN"],
    ["q14", "hourly", "IN (7, 19)", "IN (7)"],
    ["q21", "coarse", "lower(channel)", "lower(left(channel, 1)) || substr(channel, 2)"],
  ])("for %s on the %s input, if %j is %j", async (name, input, right, wrong) => {
    const { paths, reference } = inputs[input];
    const [, select] = new RegExp(`CREATE VIEW ${name} AS([^;]+);`).exec(SCRIPT);
    expect(select).toContain(right);
    await reference.run(`CREATE OR REPLACE VIEW mistaken AS ${select.replace(right, wrong)}`);
    expect(differences(await answer(name, paths), await reference.rows("mistaken"))).not.toEqual(SAME);
  });
});

test.each(["q15", "q16", "q17", "q18", "q19"])("%s keeps its table up to date on an endless input", async (name) => {
  const [source, sink] = [testSource({ live: true, maxDelay: "4s" }), testSink()];
  const app = pipeline(name);
  QUERIES[name]({ bids: app.read("bids", source) }).write("table", sink);
  const job = await testJob(app, { shards: 2, now: NOW });
  const records = BUSY.filter(isBid).map((value) => ({ value, timestamp: value.dateTime }));
  while (records.length > 0) {
    await job.sendAll(source, records.splice(0, 1000));
    await job.advanceClock("1s");
    await job.restart();
  }
  const table = finalTable(name, sink.values);
  expect(table.length).toBeLessThan(sink.values.length);
  expect(differences(table, await inputs.busy.reference.rows(name))).toEqual(SAME);
});

test("q10's CSV file holds the rows of DuckDB's answer", async () => {
  const { paths, reference } = inputs.busy;
  const file = await runToFile("q10", paths, { shards: 3 }, "bids.csv");
  await reference.run(`CREATE VIEW written AS FROM read_csv('${file}', types = { minute: VARCHAR })`);
  expect(differences(await reference.rows("written"), await reference.rows("q10"))).toEqual(SAME);
});

test("q12 counts each bid in the window of the wall clock in which it was read", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const [folder, sink] = [tempFolder(), testSink()];
  const delaysMs = [0, 6999, 7000, 45_000];
  const paths = writeInput(folder, []);
  for (const [run, delayMs] of delaysMs.entries()) {
    vi.setSystemTime(NOW + delayMs);
    writeInput(folder, BUSY.slice(run * 500, (run + 1) * 500), NOW + delayMs);
    const app = pipeline("q12");
    const events = app.read("events", fileSource(paths.events, { keepOpen: run < delaysMs.length - 1 }));
    QUERIES.q12({ bids: events.filter(isBid) }).write("counts", sink);
    await app.run({ state: join(folder, "state") });
  }
  const reference = await openReference(paths);
  onTestFinished(reference.close);
  const expected = await reference.rows("q12");
  expect(new Set(expected.map(({ start }) => start)).size).toBe(3);
  expect(differences(JSON.parse(JSON.stringify(sink.values)), expected)).toEqual(SAME);
});
