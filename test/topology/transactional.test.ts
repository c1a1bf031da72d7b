import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { pipeline } from "../../src/index.js";
import { sinkChecks, testJob, testSource } from "../../src/testing/index.js";
import { SinkTrial } from "../../src/testing/sink-trial.js";
import { transactionalBatches, transactionalState } from "../../src/topology/index.js";
import { Ledger } from "../connectors/kit/ledger.js";
import { jsonLinesOf, millrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";

const numbered = (from, to) => Array.from({ length: to - from }, (_, n) => ({ id: from + n, ts: from + n, text: "" }));
const add = (total, amount) => (total ?? 0) + amount;
const changesOf = (records) => records.map(({ id }) => [`k${id % 23}`, id]);
const valuesIn = (entries) =>
  Object.fromEntries(
    [...entries].filter(([key]) => !key.startsWith("millrace:")).map(([key, { value }]) => [key, value]),
  );
const totalsOf = (records) => {
  const totals = {};
  for (const [key, amount] of changesOf(records)) totals[key] = add(totals[key], amount);
  return totals;
};
const totalling = (store, options) => () =>
  transactionalBatches({ process: (_, records) => changesOf(records), ...transactionalState(store, add), ...options });

const fixture = () => {
  const ledger = new Ledger();
  const { commit, lastBatchId } = ledger;
  return ledger.fixture(() =>
    transactionalBatches({ process: (_, records) => records, commit, lastBatchId, maxRecords: 3 }),
  );
};
for (const { name, run } of sinkChecks(fixture)) test(name, async () => expect(await run()).toBe("passed"));

test("batches are processed several at once, and committed in order however they finish", async () => {
  const finishers = new Map();
  const committed = [];
  const process = (_, [{ id }]) => new Promise((resolve) => finishers.set(id, () => resolve(id)));
  const commit = (_, id) => committed.push(id);
  const trial = new SinkTrial(
    () => transactionalBatches({ process, commit, parallelism: 3, maxRecords: 1 }),
    20_000,
    {},
  );
  const finish = async (ids, started) => {
    for (const id of ids) finishers.get(id)();
    await trial.until(() => finishers.size >= started, "too few batches are processed");
    await new Promise(setImmediate);
    return [finishers.size, [...committed]];
  };
  trial.send(numbered(0, 7));
  expect(await finish([], 3)).toEqual([3, []]);
  expect(await finish([2, 1], 3)).toEqual([3, []]);
  expect(await finish([0], 6)).toEqual([6, [0, 1, 2]]);
  expect(await finish([5, 3], 7)).toEqual([7, [0, 1, 2, 3]]);
  await finish([6, 4], 7);
  await trial.write();
  await trial.crash();
  expect(committed).toEqual([0, 1, 2, 3, 4, 5, 6]);
});

test("totals are exact though calls fail, before or after taking effect, and the job crashes within batches", async () => {
  const faults = fc.uniqueArray(fc.tuple(fc.nat(150), fc.constantFrom("before", "after"), fc.boolean()), {
    selector: ([call]) => call,
    minLength: 2,
    maxLength: 5,
  });
  let crashes = 0;
  const property = fc.asyncProperty(faults, fc.boolean(), async (planned, asksStore) => {
    const entries = new Map();
    let calls = 0;
    const faulty = async (effect) => {
      const nth = calls++;
      const [, when, permanent] = planned.find(([call]) => call === nth) ?? [];
      const result = when === "before" || effect();
      if (when) throw Object.assign(new Error("a planned fault"), { permanent });
      return result;
    };
    const store = {
      get: (key) => faulty(() => entries.get(key)),
      set: (key, entry) => faulty(() => entries.set(key, entry)),
    };
    const process = (_, records) => faulty(() => changesOf(records));
    const options = { process, maxRecords: 30, ...(!asksStore && { lastBatchId: undefined }) };
    const trial = new SinkTrial(totalling(store, options), 20_000, {});
    trial.send(numbered(0, 120));
    const crashed = (error) => expect(error.message).toContain("a planned fault") && ++crashes;
    while (await trial.write().catch(crashed));
    await trial.crash();
    expect(valuesIn(entries)).toEqual(totalsOf(trial.sent));
  });
  await fc.assert(property, { seed: 6, numRuns: 15, endOnFailure: true });
  expect(crashes).toBeGreaterThan(10);
});

test("invariant 7: even half of another job's batch stops the job, and nothing is changed", async () => {
  const entries = new Map();
  const get = (key) => entries.get(key);
  const set = (key, entry) => (key === "k2" ? Promise.reject({ permanent: true }) : entries.set(key, entry));
  const run = (store) => {
    const trial = new SinkTrial(totalling(store), 20_000, {});
    trial.send(numbered(0, 4));
    return trial.write();
  };
  await expect(run({ get, set })).rejects.toThrow("could not commit");
  const left = new Map(entries);
  await expect(run(entries)).rejects.toThrow("which this job did not write");
  expect([valuesIn(entries), entries]).toEqual([{ k0: 0, k1: 1, k3: 3 }, left]);
});

test.each([
  [{ a: 1 }, new Map(), "must be pairs of a string and a change"],
  [[[7, 1]], new Map(), "must be pairs of a string and a change"],
  [[["millrace:done", 1]], new Map(), "is its own; give yours a prefix"],
  [[["a", 1]], new Map([["a", '{"batchId":1}']]), 'the entry "a" is not the { batchId, value } that was set'],
  [[["a", 1]], new Map([["a", { batchId: 2 ** 53 - 1 }]]), "that nothing else writes to"],
])("the changes %j stop the job where the store is %o", async (changes, store, message) => {
  const trial = new SinkTrial(totalling(store, { process: () => changes }), 20_000, {});
  trial.send(numbered(0, 1));
  await expect(trial.write()).rejects.toThrow(message);
});

test.each(["at-least-once", "at-most-once"])("%s is refused", async (guarantee) => {
  const app = pipeline("test", { guarantee });
  app.read("in", testSource()).write("totals", totalling(new Map())());
  await expect(testJob(app)).rejects.toThrow("cannot be exact under a guarantee that loses or repeats records");
});

/** Its store is a log of entries. It kills itself just after the `set` that DIES_AT counts to. */
const PIPELINE = `
import { appendFileSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileSource, pipeline } from "millrace";
import { transactionalBatches, transactionalState } from "millrace/topology";
const entries = new Map(readFileSync("store", "utf8").split("\\n").filter(Boolean).map((line) => JSON.parse(line)));
let sets = 0;
const set = (key, entry) => {
  appendFileSync("store", JSON.stringify([key, entry]) + "\\n");
  entries.set(key, entry);
  if (++sets === Number(process.env.DIES_AT)) process.kill(process.pid, "SIGKILL");
};
const app = pipeline("totals");
app.read("in", fileSource("in.ndjson")).write("totals", transactionalBatches({
  process: (batchId, records) => sleep(batchId % 5, records.map(({ id }) => ["k" + (id % 23), id])),
  ...transactionalState({ get: (key) => entries.get(key), set }, (total, amount) => (total ?? 0) + amount),
  maxRecords: 100,
}));
export default app;`;

test("totals are exact after kill -9 within a batch, and after its last key", async () => {
  const records = numbered(0, 3000);
  const input = records.map((record) => JSON.stringify(record)).join("\n");
  const cwd = tempFolder({ "job.mjs": PIPELINE, "in.ndjson": input, store: "" });
  const run = (diesAt) => millrace("run job.mjs --state state", { cwd, env: { DIES_AT: String(diesAt) } });
  // A batch makes 25 sets: it begins, changes 23 keys, and is done. The second run finds 10 keys changed.
  expect((await run(4 * 25 + 11)).signal).toBe("SIGKILL");
  expect((await run(15 + 8 * 25 + 24)).signal).toBe("SIGKILL");
  expect((await run(0)).status).toBe(0);
  expect(valuesIn(new Map(jsonLinesOf(readFileSync(join(cwd, "store"), "utf8"))))).toEqual(totalsOf(records));
});
