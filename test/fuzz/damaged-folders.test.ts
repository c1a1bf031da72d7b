import { cpSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { openLevelStore } from "../../src/state/level/level-store.js";
import { contentsOf } from "../state/level/stores.js";
import { copyOfStored, FIXTURES, finishLogs, finishOperators } from "../stored/stored.js";
import { fuzz } from "./fuzz.js";

const SECTOR_BYTES = 512;
const flipped = (bytes, at) => bytes.fill(bytes[at] ^ (1 << (at % 8)), at, at + 1);

/** Each gives what is left of a file, if anything. */
const HARMS = {
  "a flipped bit": flipped,
  "a zeroed sector": (bytes, at) =>
    bytes.fill(0, at - (at % SECTOR_BYTES), Math.min(bytes.length, at - (at % SECTOR_BYTES) + SECTOR_BYTES)),
  "all zeros": (bytes) => bytes.fill(0),
  "a lost end": (bytes, at) => bytes.subarray(0, at),
  "a lost start": (bytes, at) => bytes.subarray(at),
  "a repeated end": (bytes, at) => Buffer.concat([bytes, bytes.subarray(at)]),
  "changed line ends": (bytes) => Buffer.from(bytes.toString("latin1").replaceAll("\n", "\r\n"), "latin1"),
  emptied: () => "",
  deleted: () => undefined,
};

/** A store that is opened turns its log into a table, so of the undamaged ones only the witnesses must stay the same. */
async function expectRightOrRefused(folder, state, damaged, finish): Promise<"right" | "refused"> {
  const isOtherStore = (name) => /shards.[^/\\]+[/\\]/.test(name) && !damaged.startsWith(dirname(join(folder, name)));
  const evidence = () =>
    Object.entries(contentsOf(folder)).filter(([name]) => !isOtherStore(name) && !/lock/i.test(name));
  const before = evidence();
  try {
    await finish(folder);
    return "right";
  } catch (error) {
    if (error.code !== "RESTORE_STATE") throw error;
    expect(error.message).toContain(`the state in ${state}`);
    expect(error.message).toMatch(/ is damaged: .+\. Restore /);
    expect(evidence()).toEqual(before);
    return "refused";
  }
}

test.each([
  ["operators", "state", finishOperators, 60],
  ["logs", ".", finishLogs, 30],
])("whatever harms a file of %s, it finishes right, or is refused as it is", async (name, part, finish, runs) => {
  const original = join(FIXTURES, name, part);
  const files = readdirSync(original, { recursive: true }).filter((file) => statSync(join(original, file)).isFile());
  const harm = fc.tuple(fc.constantFrom(...files.sort()), fc.constantFrom(...Object.keys(HARMS)), fc.nat());
  const outcomes = [];
  const property = fc.asyncProperty(harm, async ([file, how, place]) => {
    const folder = copyOfStored(name);
    const path = join(folder, part, file);
    const bytes = readFileSync(path);
    const left = HARMS[how](bytes, place % bytes.length);
    if (left === undefined) rmSync(path);
    else writeFileSync(path, left);
    outcomes.push(await expectRightOrRefused(folder, join(folder, part), path, finish));
    rmSync(folder, { recursive: true });
  });
  await fuzz(runs, property, { endOnFailure: true, unbiased: true });
  expect(outcomes).toContain("refused");
});

const shardsOf = (folder) =>
  readdirSync(join(folder, "state/shards"))
    .filter((name) => !name.endsWith(".witness"))
    .map((name) => join(folder, "state/shards", name));

async function change(shard, changesOf) {
  const store = await openLevelStore(shard);
  await store.commit(await changesOf(store)).finally(() => store.close());
}

test.each([
  ["is missing", (shard) => rmSync(shard, { recursive: true })],
  [
    "is replaced by an older copy",
    async (shard) => {
      cpSync(shard, `${shard}.old`, { recursive: true });
      await change(shard, () => []);
      rmSync(shard, { recursive: true });
      renameSync(`${shard}.old`, shard);
    },
  ],
  [
    "has changed places with another",
    (shard, other) => {
      for (const [from, to] of [
        [shard, `${shard}.old`],
        [other, shard],
        [`${shard}.old`, other],
      ])
        renameSync(from, to);
    },
  ],
])("a job is refused if a shard's folder %s", async (_, harm) => {
  const folder = copyOfStored("operators");
  const [shard, other] = shardsOf(folder);
  await harm(shard, other);
  expect(await expectRightOrRefused(folder, join(folder, "state"), shard, finishOperators)).toBe("refused");
});

test.each([
  ["journal segment", (key) => key[0] === 0xf2],
  ["batch", (key) => key[0] === 0xf3],
  ["run", (key) => Buffer.from(key).includes("-runs\0")],
])("the loss of a row that another lists (%s) stops the job, though all checksums are right", async (what, isLost) => {
  const folder = copyOfStored("operators");
  for (const shard of shardsOf(folder)) {
    await change(shard, async (store) =>
      (await store.keys(Buffer.of(0), Buffer.of(0xff), 1e4)).filter(isLost).map((key) => ({ key })),
    );
  }
  await expect(finishOperators(folder)).rejects.toThrow(`the state in ${join(folder, "state")} is damaged: ${what}`);
});
