import { inspect } from "node:util";
import { expect, test } from "vitest";
import { loadPeer } from "../../../src/connectors/kit/peer.js";
import { maskUrl, Secrets, secretsInUrl } from "../../../src/connectors/kit/secrets.js";

test.each([
  ["postgres://ada:hunter2@db:5432/bills", "postgres://ada:***@db:5432/bills", ["hunter2"]],
  ["postgres://ada:a@b/c#d@db/bills", "postgres://ada:***@db/bills", ["a@b/c#d"]],
  ["postgres://ada:why?not@db/bills", "postgres://ada:***@db/bills", ["why?not"]],
  ["postgres://ada@corp:hunter2@db", "postgres://ada@corp:***@db", ["hunter2"]],
  ["kafka://a:1,b:2/t?sasl.password=x&group=g", "kafka://a:1,b:2/t?sasl.password=***&group=g", ["x"]],
  ["postgres://ada@db:5432/bills?table=a@b", undefined, []],
  ["postgres://[::1]:5432/bills?user=ada@corp", undefined, []],
])("the secrets of %s", (url, masked, secrets) => {
  expect([maskUrl(url), secretsInUrl(url)]).toEqual([masked ?? url, secrets]);
});

test("an error keeps no spelling of a secret, and no cause that might", () => {
  const secrets = new Secrets(['p"w%20d', undefined, ""]);
  const cause = Object.assign(new Error('p"w%20d, p"w d, p%22w%2520d, p\\"w%20d'), { options: 'p"w%20d' });
  const error = secrets.error("FIX_OUTPUT", "cannot log in", cause, "try again");
  expect(error.message).toBe("cannot log in: ***, ***, ***, ***; try again");
  expect(inspect([error, secrets])).not.toContain("w%20d");
});

test("a peer that is missing is told from one that is broken", async () => {
  const failing = (message) => () =>
    Promise.reject(Object.assign(new Error(message), { code: "ERR_MODULE_NOT_FOUND" }));
  await expect(loadPeer("pg", "The sink", failing("Cannot find package 'pg' imported from a.js"))).rejects.toThrow(
    'The sink needs the package pg, which is not installed; run "npm install pg"',
  );
  await expect(loadPeer("pg", "The sink", failing("Cannot find package 'pg-types'"))).rejects.toThrow("failed to load");
});
