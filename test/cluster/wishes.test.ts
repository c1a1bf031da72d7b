import fc from "fast-check";
import { expect, test } from "vitest";
import { planWishes } from "../../src/cluster/members/wishes.js";

const job = { id: "job", revision: 1, code: "v1", hasStandbys: false, isPaused: false };
const worker = (id, more = {}) => ({ id, host: id, code: "v1", isLive: true, copies: new Map(), ...more });
const shard = (id, owner, more = {}) => ({
  id,
  node: "main",
  owner,
  wanted: owner,
  sequence: 9,
  trimmedTo: 5,
  ...more,
});
const copyOf = (id, sequence, isWarm) => ({ copies: new Map([[id, { sequence, isWarm }]]) });
const wantedIn = (view) => planWishes({ job, ...view }).map(({ wanted }) => wanted);

/** The view once the wishes are stored and carried out. */
function granted(view) {
  const wishes = planWishes(view);
  return { ...view, shards: view.shards.map((entry, n) => ({ ...entry, ...wishes[n], owner: wishes[n].wanted })) };
}

const clusters = fc
  .record({
    workers: fc.integer({ min: 1, max: 7 }),
    owners: fc.array(fc.nat(8), { minLength: 1, maxLength: 24 }),
    hasStandbys: fc.boolean(),
  })
  .map(({ workers, owners, hasStandbys }) => ({
    job: { ...job, hasStandbys },
    workers: Array.from({ length: workers }, (_, n) => worker(`w${n}`)),
    shards: owners.map((owner, n) => shard(`s${n}`, `w${owner}`, { node: `node${n % 2}` })),
  }));

test("the load is even, no more shards move than must, and wishes that are granted stay", () => {
  fc.assert(
    fc.property(clusters, (view) => {
      const after = granted(view);
      const countsIn = ({ shards }) => view.workers.map(({ id }) => shards.filter(({ owner }) => owner === id).length);
      expect(Math.max(...countsIn(after)) - Math.min(...countsIn(after))).toBeLessThanOrEqual(1);

      const [share, rest] = [
        Math.floor(view.shards.length / view.workers.length),
        view.shards.length % view.workers.length,
      ];
      const canStay = countsIn(view)
        .sort((a, b) => b - a)
        .reduce((sum, count, n) => sum + Math.min(count, share + (n < rest ? 1 : 0)), 0);
      expect(after.shards.filter(({ owner }, n) => owner === view.shards[n].owner)).toHaveLength(canStay);

      const hasStandby = view.job.hasStandbys && view.workers.length > 1;
      for (const { owner, standby } of after.shards)
        expect(standby !== undefined && standby !== owner).toBe(hasStandby);
      expect(granted(after)).toEqual(after);
    }),
    { seed: 8, numRuns: 300, endOnFailure: true },
  );
});

test("a dead worker's shard goes to its standby, then to a copy that can catch up, however busy those are", () => {
  const shards = [shard("s", "dead"), shard("t", "warm"), shard("u", "old")];
  const idle = worker("idle", copyOf("s", 4, false));
  const [old, warm] = [worker("old", copyOf("s", 5, false)), worker("warm", copyOf("s", 9, true))];
  expect(wantedIn({ workers: [idle, old, warm], shards })[0]).toBe("warm");
  expect(wantedIn({ workers: [idle, old], shards: [shards[0], shards[2]] })[0]).toBe("old");
});

test("a handover to a host that is still copying gives way to the standby when the owner dies", () => {
  const workers = [worker("cold"), worker("warm", copyOf("s", 9, true))];
  expect(wantedIn({ workers, shards: [shard("s", "dead", { wanted: "cold" })] })).toEqual(["warm"]);
});

test("an heir that caught up with an empty log keeps the shard that is let go for it", () => {
  const workers = [worker("former", copyOf("s", 2, true)), worker("heir", copyOf("s", 0, true))];
  expect(wantedIn({ workers, shards: [shard("s", undefined, { wanted: "heir", trimmedTo: 0 })] })).toEqual(["heir"]);
});

test.each([
  ["is leaving", { isLeaving: true }],
  ["is drained", { isDrained: true }],
  ["is dead", { isLive: false }],
  ["runs other stages", { code: "v2" }],
])("a worker that %s gets nothing", (_, state) => {
  const shards = [shard("s", "a"), shard("t", "a")];
  expect(wantedIn({ workers: [worker("a", state), worker("b")], shards })).toEqual(["b", "b"]);
  expect(wantedIn({ workers: [worker("a", state)], shards })).toEqual([undefined, undefined]);
});

test("a pinned shard waits for its host, and a standby is on another host if there is one", () => {
  const shards = [shard("s", "a", { pinnedTo: "a" }), shard("t", "a", { pinnedTo: "a" })];
  expect(wantedIn({ workers: [worker("a"), worker("b")], shards })).toEqual(["a", "a"]);
  expect(wantedIn({ workers: [worker("b")], shards })).toEqual([undefined, undefined]);

  const workers = [worker("a"), worker("a2", { host: "a" }), worker("b")];
  const [wish] = planWishes({ job: { ...job, hasStandbys: true }, workers, shards: [shard("s", "a")] });
  expect(wish).toEqual({ id: "s", wanted: "a", standby: "b" });
});
