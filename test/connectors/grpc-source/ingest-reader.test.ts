import { expect, test } from "vitest";
import { grpcSource } from "../../../src/connectors/grpc-source/index.js";

/** The reader with the test in the engine's place, so that commits happen when the test says. */
async function open() {
  const cells = new Map();
  const context = {
    positions: new Map(),
    share: { index: 0, count: 1 },
    state: cells,
    prepare: (value) => value,
    wake() {},
  };
  return grpcSource().open(context);
}

const request = (id, sizeBytes = 10) => ({
  producer: "",
  sequence: 0,
  ids: [id],
  jsons: ["1"],
  timestamps: [],
  sizeBytes,
});
const stateOf = (promise) => Promise.race([promise, new Promise((resolve) => setImmediate(resolve, "waiting"))]);

test("nothing is answered before its commit, not even a duplicate", async () => {
  const reader = await open();
  const answers = [reader.submit(request("a")), reader.submit(request("a"))];
  const batches = [reader.poll(""), reader.poll("")];
  expect(batches.map(({ values }) => values)).toEqual([[1], []]);
  expect(await Promise.all(answers.map(stateOf))).toEqual(["waiting", "waiting"]);
  batches[0].committed();
  await reader.close();
  expect(await answers[0]).toMatchObject({ accepted: 1 });
  await expect(answers[1]).rejects.toMatchObject({ status: "UNAVAILABLE" });
});

test("a full queue makes streams wait, and then refuses single requests, until a commit", async () => {
  const reader = await open();
  reader.submit(request("a", 16 << 20));
  const room = reader.room();
  reader.submit(request("b", 16 << 20));
  expect(() => reader.submit(request("c"))).toThrow(expect.objectContaining({ status: "UNAVAILABLE" }));
  const batches = [reader.poll(""), reader.poll("")];
  expect(await stateOf(room)).toBe("waiting");
  for (const batch of batches) batch.committed();
  expect(await stateOf(room)).toBeUndefined();
});
