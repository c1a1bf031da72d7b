import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { count, max, pipeline, session, sliding, sum, tumbling } from "millrace";
import { testJob, testSink, testSource } from "millrace/testing";
import { expect, test } from "vitest";
import { KeyNumbers } from "../../src/engine/combining/key-numbers.js";
import { layoutOf, PartialTable } from "../../src/engine/combining/partial-table.js";
import { workloads } from "../model/workload.js";
import { COMMAND_PATH } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

/** A step before `keyBy` keeps records from being folded in runs. */
async function run({ arrivals, partitions, maxDelayMs }, { window, badKey, badSum, ...options }, inRuns) {
  const app = pipeline("runs");
  const [input, out, late] = [testSource({ maxDelay: maxDelayMs, partitions }), testSink(), testSink()];
  const events = app.read("in", input);
  const results = (inRuns ? events : events.filter(() => true))
    .keyBy((event) => (event.id === badKey ? undefined : event.key))
    .window(window)
    .aggregate("totals", {
      count: count(),
      sum: sum((event) => (event.id === badSum ? "many" : event.cents / 100)),
      max: max((event) => event.cents),
    });
  results.write("out", out);
  results.late.write("late", late);
  try {
    const job = await testJob(app, options);
    await job.sendAll(input, arrivals);
    const { stages } = await job.finish();
    const sorted = (values) => values.map((value) => JSON.stringify(value)).sort();
    return { out: sorted(out.values), late: sorted(late.values), received: stages.totals.received };
  } catch (error) {
    return { error: error.message };
  }
}

test("folding in runs gives the results and errors of folding record by record", async () => {
  const bad = fc.option(fc.nat(40), { nil: undefined, freq: 2 }).map((id) => (id % 2 === 0 ? id / 2 : undefined));
  const conditions = fc.record({
    window: fc.constantFrom(tumbling(10), tumbling(10), sliding(10, 4), session(5)),
    shards: fc.constantFrom(1, 1, 2),
    turnRecords: fc.constantFrom(8, 1000),
    cacheBytes: fc.constantFrom(2048, 1 << 20),
    badKey: bad,
    badSum: bad,
  });
  const seen = { errors: 0, late: 0 };
  const property = fc.asyncProperty(workloads({ startMs: -40, tickMs: 1 }), conditions, async (workload, options) => {
    const plain = await run(workload, options, false);
    expect(await run(workload, options, true)).toEqual(plain);
    seen.errors += plain.error ? 1 : 0;
    seen.late += plain.late?.length ?? 0;
  });
  await fc.assert(property, { seed: 1, numRuns: 100, endOnFailure: true });
  expect(seen.errors).toBeGreaterThan(10);
  expect(seen.late).toBeGreaterThan(50);
});

test("a table holds what a Map would, dense or sparse, and gives it in the keys' order", () => {
  const key = fc.oneof(
    fc.nat(3000).map(String),
    fc.string({ unit: fc.constantFrom("a", "\0", "\xfe", "\xff", "\u0100", "東"), maxLength: 14 }),
  );
  const layout = layoutOf({ fold: (total = 0, value) => total + value });
  const groups = fc.array(fc.array(key, { maxLength: 600, size: "max" }), { minLength: 3, maxLength: 6 });
  const property = fc.property(groups, fc.array(key, { maxLength: 5 }), (dense, sparse) => {
    const numbers = new KeyNumbers();
    for (const keys of [...dense, sparse]) {
      const [table, map, got] = [new PartialTable(layout, numbers, true), new Map(), []];
      for (const [index, each] of keys.entries()) {
        if (table.fold(numbers.numberOf(each), index, 0) === map.has(each)) throw new Error(`wrong about ${each}`);
        map.set(each, (map.get(each) ?? 0) + index);
      }
      table.forEach((partial, each) => {
        got.push([each, partial]);
      });
      expect(got).toEqual([...map.keys()].sort().map((each) => [each, map.get(each)]));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 25 });
});

test("the command gives the same output where code cannot be made, which turns the fast paths off", () => {
  const cwd = tempFolder();
  const line = (n) => {
    const ts = 1767225600000 + n - (n % 997 === 0 ? 3000 : (n * 7919) % 500);
    const value = n % 1013 === 0 ? '"none"' : n % 101 === 0 ? "null" : ((n * 31) % 5000) / 100;
    return `{"ts":${ts},"k":"${n % 7 === 0 ? "a rather long key " : ""}${(n * n) % 1999}","v":${value}}\n`;
  };
  writeFileSync(join(cwd, "in.ndjson"), Array.from({ length: 20_000 }, (_, n) => line(n)).join(""));
  const flags =
    "--time ts --key k --window 2s --max-delay 1s --count --sum v --mean v --distinct k --late late --rejects bad";
  const [fast, plain] = [[], ["--disallow-code-generation-from-strings"]].map((node) => {
    const args = [...node, COMMAND_PATH, "aggregate", "in.ndjson", ...flags.split(" ")];
    const { status, stdout } = spawnSync(process.execPath, args, { cwd, encoding: "utf8", maxBuffer: 1 << 26 });
    const [late, bad] = ["late", "bad"].map((name) => readFileSync(join(cwd, name), "utf8"));
    return { status, stdout, late, bad };
  });
  expect(fast).toEqual(plain);
  expect(fast.status).toBe(0);
  for (const part of ["stdout", "late", "bad"]) expect(fast[part].split("\n").length).toBeGreaterThan(10);
});
