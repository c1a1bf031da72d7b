import { spawnSync } from "node:child_process";
import { describe, expect, test } from "vitest";
import { CORE } from "./families/core.js";
import { FAULTS } from "./faults.js";
import { simulate } from "./simulate.js";
import { runStorms } from "./storms.js";

const SEEDS = 500;

const TROUBLES = [
  ...Object.keys(FAULTS).map((fault) => `fault: ${fault}`),
  ...Object.keys(CORE).map((name) => `pipeline: ${name}`),
  "shard crashes in the middle of a step",
  "shard stops because the disk is full",
  "shard stops because the sink is broken",
  "commit is lost",
  "commit lands unknown to its shard",
  "message is lost",
  "message is duplicated",
  "remote reply is lost",
  "bundle is resent",
  "line is written twice",
  "credit runs out",
  "outbox is full for a whole turn",
];

async function traceOf(seed) {
  const lines = [];
  await simulate(seed, { print: (line) => lines.push(line) });
  return lines;
}

const script = (...flags) => spawnSync(process.execPath, ["scripts/simulate.mjs", ...flags], { encoding: "utf8" });

test(`${SEEDS} storms break no invariant, and each ends in the batch model's answer`, {
  timeout: 300_000,
}, async () => {
  const seedsWith = await runStorms("core", Array(SEEDS).keys());
  for (const trouble of TROUBLES) expect(seedsWith.get(trouble), trouble).toBeGreaterThan(20);
});

describe("a seed replays exactly", () => {
  test("in one process, whatever ran before it, and with or without a trace", async () => {
    const traces = [];
    for (let seed = 0; seed < 20; seed++) traces.push(await traceOf(seed));
    for (let seed = 19; seed >= 0; seed--) expect(await traceOf(seed)).toEqual(traces[seed]);
    expect(new Set(traces.map((lines) => lines.at(-1))).size).toBe(20);
    expect(await simulate(7)).toEqual(await simulate(7, { print() {} }));
  });

  test("in the script's process", async () => {
    const { stdout, status } = script("--family", "core", "--seed", "7");
    expect(stdout).toBe([...(await traceOf(7)), "seed 7 passed", ""].join("\n"));
    expect(status).toBe(0);
  });
});
