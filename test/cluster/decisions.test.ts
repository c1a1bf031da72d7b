import { expect, it } from "vitest";
import { restTogether } from "../../src/cluster/rest.js";
import { RestartPolicy } from "../../src/cluster/restart-policy.js";

it("a job is at rest only when two rounds agree on every commit and epoch", async () => {
  const round = (commit: number, epoch: number) => [
    { commit: 5, epoch: 1 },
    { commit, epoch },
  ];
  const rounds = [round(1, 1), round(2, 1), round(2, 2), round(2, 2), round(3, 2)];
  expect(await restTogether(async () => rounds.shift()!)).toEqual(round(2, 2));
  expect(rounds).toHaveLength(1);
});

it("deaths are a crash loop only while the worker gets nothing done between them", () => {
  const policy = new RestartPolicy();
  const dieAfter = (done: number, runningMs = 0) => {
    policy.noteProgress(done, runningMs);
    return policy.noteDeath();
  };
  expect([dieAfter(7), dieAfter(7), dieAfter(7)]).toEqual([0, 100, 200]);
  expect([dieAfter(8), dieAfter(8), dieAfter(8, 60_000)]).toEqual([0, 100, 0]);
  expect([8, 8, 8, 8, 8].map((done) => dieAfter(done))).toEqual([100, 200, 400, 800, undefined]);
});
