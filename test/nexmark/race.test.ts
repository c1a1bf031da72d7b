import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bidsAddUp, sameRows } from "../../bench/nexmark/answers.js";
import { NEXMARK_WORKLOADS, nexmarkSummary } from "../../bench/nexmark/workloads.js";
import { race } from "../../bench/race.js";
import { tempFolder } from "../support/temp-folder.js";

test.each(["q8", "q12"])(
  "%s runs as a command on one worker and on two, and as a bare loop, and the answers agree",
  async (query) => {
    const scratch = tempFolder();
    const entries = NEXMARK_WORKLOADS[query].entries(2000, scratch, scratch);
    const ours = entries.filter(({ contender }) => !contender.name.startsWith("Flink"));
    expect(ours).toHaveLength(3);
    expect((await race(ours, 1, scratch)).answer).toMatch(/^[1-9]\d* lines|add up/);
  },
);

test("an input that is there is not written again", () => {
  const inputs = tempFolder();
  const { folder } = NEXMARK_WORKLOADS.q0.entries(100, tempFolder(), inputs)[0].input;
  rmSync(join(folder, "part-1.ndjson"));
  expect(NEXMARK_WORKLOADS.q1.entries(100, tempFolder(), inputs)[0].input.folder).toBe(folder);
  expect(readdirSync(folder)).toEqual(["part-0.ndjson"]);
});

test("rows may differ in how numbers and times are spelled, and not in their values", async () => {
  const answer = (line) => sameRows(tempFolder({ results: line }));
  const ours = await answer('{"price":90800,"start":"2026-01-01T00:00:10.000Z"}');
  expect(await answer('{"price":9.08E+4,"start":"2026-01-01T00:00:10"}')).toBe(ours);
  expect(await answer('{"price":90800.001,"start":"2026-01-01T00:00:10"}')).not.toBe(ours);
  expect(await answer('{"price":90800,"start":"2026-01-01T00:00:10.001"}')).not.toBe(ours);
});

test("windows of the wall clock may not count a bid twice, and only Flink's may miss one", async () => {
  const check = (bound, ...counts) => {
    const results = counts.map((bids) => JSON.stringify({ bidder: 7, bids })).join("\n");
    return bidsAddUp(new Map([[7, 3]]), bound)(tempFolder({ results }));
  };
  expect(await check("exactly", 1, 2)).toBe(await check("at most", 1));
  await expect(check("exactly", 1)).rejects.toThrow("bidder 7 has 2 bids too few");
  await expect(check("at most", 2, 2)).rejects.toThrow("bidder 7 has 1 bids too many");
});

test("the summary has each contender's times, and our rate over its own in the geometric mean", () => {
  const standings = (...seconds) => seconds.map((medianSeconds, at) => ({ name: `contender ${at}`, medianSeconds }));
  const table = nexmarkSummary(new Map(Object.entries({ q0: standings(1, 4, 2), q5: standings(1, 1, 8) })));
  expect(table.slice(2).map((line) => line.replace(/[ |]+/g, " ").trim())).toEqual([
    "contender 0 1.0 1.0 1.00x",
    "contender 1 4.0 1.0 2.00x",
    "contender 2 2.0 8.0 4.00x",
  ]);
});
