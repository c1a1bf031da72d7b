import { join } from "node:path";
import { expect, test } from "vitest";
import { allLines, everyRecordCounted, finalTotals } from "../../bench/answers.js";
import { measureLatency } from "../../bench/latency.js";
import { race } from "../../bench/race.js";
import { WORKLOADS } from "../../bench/workloads.js";
import { tempFolder } from "../support/temp-folder.js";

function writing(name, lines, answer) {
  const script = "fs.writeFileSync(process.argv[1], process.argv[2])";
  const invocation = (_, work) => ({
    command: [process.execPath, "-e", script, join(work, "out/a"), lines.join("\n")],
  });
  return { contender: { name, invocation }, input: { folder: "", records: 2 }, answer };
}

test("answers may differ in order, and in nothing else", async () => {
  const first = writing("first", ["a", "b"], allLines);
  expect((await race([first, writing("second", ["b", "a"], allLines)], 1, tempFolder())).answer).toMatch(/^2 lines/);
  await expect(race([first, writing("second", ["a", "c"], allLines)], 1, tempFolder())).rejects.toThrow(/second gave/);
});

test("a wrong total or a lost record stops the race", async () => {
  const totals = [1, 2].map((total) => writing(`total ${total}`, [JSON.stringify({ key: "k", total })], finalTotals));
  await expect(race(totals, 1, tempFolder())).rejects.toThrow(/total 2 gave/);
  const lossy = writing("lossy", ['{"count":1}'], everyRecordCounted(2));
  await expect(race([lossy], 1, tempFolder())).rejects.toThrow(/1 records of 2/);
});

test.each(Object.keys(WORKLOADS))("the %s workload runs, and its answers agree", async (name) => {
  const scratch = tempFolder();
  const entries = WORKLOADS[name]
    .entries(2000, scratch, scratch)
    .filter(({ contender }) => !/^Flink|^topology|(most|exactly)-once$/.test(contender.name));
  expect((await race(entries, 1, scratch)).answer).toMatch(/^[1-9]\d* lines|^every record counted/);
});

test("the latency workload runs, and every record gives its one result", async () => {
  const { result } = await measureLatency(500, tempFolder());
  expect(result.p50Ms).toBeGreaterThan(0);
});
