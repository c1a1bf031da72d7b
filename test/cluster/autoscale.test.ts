import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { loadsOf, ShardSampler } from "../../src/cluster/autoscale/load-meter.js";
import { decide, NO_MEMORY } from "../../src/cluster/autoscale/policy.js";
import { equalShards, holdsSlot } from "../../src/engine/sharding.js";
import { planMerge, planSplit } from "../../src/reshard/move.js";
import { slotOf } from "../../src/state/slots.js";
import { Random } from "../simulation/random.js";
import { startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { counterPipeline, counts, KEYS, ONE_OF_EACH, sortedLines, whileRunning } from "./jobs.js";

/** Work is in milliseconds a second, so a shard can do 1,000. */
const keyWork = (key: string, weight: number) => ({ kind: "key", stage: "count", key, slot: slotOf(key), weight });
const spread = (work: number, keys = MANY_KEYS) => keys.map((key) => keyWork(key, work / keys.length));
const reading = (weight: number, slot = 0) => ({ kind: "source", stage: "in", key: "", slot, weight });
const MANY_KEYS = Array.from({ length: 100 }, (_, n) => `key${n}`);

/** Runs the policy on shards that each have a process, and take as much of the offered work as they can. */
function simulate(seed: number, seconds: number, offered, { start = 1, min = 1, max = 8, isWaiting = false } = {}) {
  const random = new Random(seed);
  let sharding = { version: 0, nodes: [equalShards("main", start)] };
  let memory = NO_MEMORY;
  const moves = [];
  const notes = new Set();
  for (let second = 0; second < seconds; second++) {
    const { shards } = sharding.nodes[0];
    const pieces = offered(second);
    const loads = shards.map((shard) => {
      const noise = 0.8 + 0.4 * random.fraction();
      const own = pieces.filter(({ slot }) => holdsSlot(shard, slot));
      const workMs = noise * own.reduce((sum, { weight }) => sum + weight, 0);
      const work = { calls: [], chores: own, commits: 0, isWaiting: isWaiting || random.chance(0.3) };
      return [shard.name, loadsOf(new Map([[shard.name, work]]), Math.min(1000, workMs), 1000)[0]];
    });
    const nodes = [{ name: "main", shards: shards.map(({ name }) => name) }];
    const verdict = decide({ min, max, patienceMs: 5000 }, memory, {
      nowMs: second * 1000,
      nodes,
      loads: new Map(loads),
    });
    memory = verdict.memory;
    for (const note of verdict.notes.values()) notes.add(note);
    if (!verdict.move) continue;
    const { kind, shard, atSlot, neighbour } = verdict.move.request;
    sharding = (kind === "split" ? planSplit(sharding, shard, atSlot) : planMerge(sharding, shard, neighbour)).after;
    moves.push({ second, kind, count: sharding.nodes[0].shards.length });
  }
  return { moves, kinds: moves.map(({ kind }) => kind), notes: [...notes], shards: sharding.nodes[0].shards };
}

describe.each([1, 2])("the policy, with noise from seed %i,", (seed) => {
  it("splits until the load fits, and merges down to the least once it has gone", () => {
    const { moves } = simulate(seed, 500, (second) => spread(second < 200 ? 2600 : 100), { start: 2, min: 2 });
    expect(moves.map(({ kind, count }) => `${kind} ${count}`)).toEqual(["split 3", "split 4", "merge 3", "merge 2"]);
    expect(moves[1].second).toBeLessThan(30);
    expect(moves[2].second).toBeGreaterThanOrEqual(230);
  });

  it("never undoes a move under a steady load", () => {
    for (const work of [200, 450, 600, 850, 950, 1300, 1800, 3500]) {
      for (const start of [1, 6]) {
        const { kinds } = simulate(seed, 150, () => spread(work), { start });
        expect(new Set(kinds).size, `${work} from ${start}`).toBeLessThanOrEqual(1);
      }
    }
  });

  it("sits out short bursts, and learns to stay split for long ones that keep coming", () => {
    const bursts = (length: number) => (second: number) => spread(second % 150 < length ? 1400 : 50);
    expect(simulate(seed, 600, bursts(4)).moves).toEqual([]);
    expect(simulate(seed, 3000, bursts(30)).kinds).toEqual("split merge split merge split".split(" "));
  });

  it("cuts where the load is, and so needs one split for keys that halving would need five for", () => {
    const crowded = Array.from({ length: 2000 }, (_, n) => `key${n}`).filter((key) => slotOf(key) < 256);
    expect(simulate(seed, 100, () => spread(1400, crowded)).kinds).toEqual(["split"]);
  });

  it("names a hot key, and stops splitting", () => {
    const { kinds, notes } = simulate(seed, 600, () => [keyWork("whale", 3000), ...spread(2000)]);
    expect(kinds).not.toContain("merge");
    expect(kinds.length).toBeLessThanOrEqual(4);
    expect(notes).toEqual(['a split would not help: it is busy with the hot key "whale" of "count"']);
  });

  it("shares out partitions, but leaves alone a shard that reads one or writes a sink", () => {
    expect(simulate(seed, 100, () => [reading(700), reading(700, 2048)]).kinds).toEqual(["split"]);
    expect(simulate(seed, 100, () => [reading(3000), ...spread(300)])).toMatchObject({
      moves: [],
      notes: ['a split would not help: it is busy reading one partition of "in"'],
    });
    expect(simulate(seed, 100, () => [{ ...reading(3000), kind: "sink", stage: "out" }])).toMatchObject({
      moves: [],
      notes: ['a split would not help: it is busy writing "out"'],
    });
  });

  it("neither splits nor merges shards that wait for a slow sink or service", () => {
    expect(simulate(seed, 300, () => spread(100), { start: 3, isWaiting: true }).moves).toEqual([]);
  });

  it("stops at the most shards, and says so", () => {
    const { shards, notes } = simulate(seed, 100, () => spread(9000), { max: 3 });
    expect(shards).toHaveLength(3);
    expect(notes).toEqual(["its node has 3 shards, the most that --autoscale allows"]);
  });
});

it("time that goes on many small commits is no load, and time that goes on records or handlers is", () => {
  const busy = (handlersMs: number, records: number, commits: number) => {
    const work = { calls: spread(handlersMs), chores: [reading(records)], commits, isWaiting: false };
    return loadsOf(new Map([["main.0", work]]), 950, 1000)[0].processBusy.toFixed(2);
  };
  expect([busy(10, 500, 500), busy(940, 500, 500), busy(10, 500_000, 500), busy(10, 500, 2)].join()).toBe(
    "0.02,0.95,0.95,0.93",
  );
});

it("a sampler times few calls of many, and is not fooled by a key that comes in step", () => {
  const sampler = new ShardSampler();
  for (let n = 0; n < 1_000_000; n++)
    if (sampler.beginCall()) sampler.endCall("count", n % 4 === 0 ? "whale" : "other");
  const { calls, chores } = sampler.take([]);
  expect(calls.length).toBeLessThan(1024);
  // Both bounds are more than six standard deviations away.
  expect(Math.abs(calls.filter(({ key }) => key === "whale").length / calls.length - 0.25)).toBeLessThan(0.14);
  expect(Math.abs(chores.reduce((sum, { weight }) => sum + weight, 0) / 1e6 - 1)).toBeLessThan(0.3);
});

it("--autoscale splits a shard that is behind, names a hot key, and merges again", { timeout: 120_000 }, async () => {
  // Asleep, so that it takes no CPU from other tests.
  const onRecord = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5)";
  const cwd = tempFolder({ "p.mjs": counterPipeline({ onRecord, source: "{ follow: true }" }), "in.ndjson": "" });
  const run = startMillrace("run p.mjs --autoscale 1:3 --autoscale-after 1s", { cwd });
  let sent = 0;
  const feedUntil = (text: string, told: RegExp) =>
    whileRunning(run, String(told), () => {
      if (sent - sortedLines(cwd).length <= 2 * KEYS.length) {
        appendFileSync(join(cwd, "in.ndjson"), text);
        sent += KEYS.length;
      }
      return told.test(run.printed.stderr);
    });
  await feedUntil(ONE_OF_EACH, /moved main\.0 into main\.1, main\.2: it stayed behind/);
  const rounds = sent / KEYS.length;
  await feedUntil(
    '{"key":"whale"}\n'.repeat(KEYS.length),
    /is behind, and a split would not help.*hot key "whale" of "count"/,
  );
  await whileRunning(run, "a merge", () => /: they stayed idle/.test(run.printed.stderr));
  const whales = Array.from({ length: sent - rounds * KEYS.length }, (_, n) => `{"key":"whale","count":${n + 1}}`);
  await expect.poll(() => sortedLines(cwd)).toEqual([...counts(rounds), ...whales].sort());
});
