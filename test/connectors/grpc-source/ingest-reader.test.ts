import { expect, test } from "vitest";
import { grpcSource } from "../../../src/connectors/grpc-source/index.js";
import { Texts } from "../../../src/formats/input/texts.js";

/** The reader with the test in the engine's place, so that commits happen when the test says. */
async function open(prepare = (value) => value) {
  const cells = new Map();
  const context = {
    positions: new Map(),
    share: { index: 0, count: 1 },
    state: cells,
    prepare,
    wake() {},
  };
  return grpcSource().open(context);
}

const request = (id, sizeBytes = 10, { producer = "", json = "1" } = {}) => ({
  producer,
  sequence: 0,
  ids: Texts.of([id]),
  jsons: Texts.of([json]),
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
  reader.submit(request("a", 32 << 20));
  const room = reader.room();
  reader.submit(request("b", 32 << 20));
  await expect(reader.submit(request("c"))).rejects.toMatchObject({ status: "UNAVAILABLE" });
  const batches = [reader.poll(""), reader.poll("")];
  expect(await stateOf(room)).toBe("waiting");
  for (const batch of batches) batch.committed();
  expect(await stateOf(room)).toBeUndefined();
});

const LARGE = 1 << 20;

test("a backlog is parsed only as it is polled, in the order in which it came, but a new producer is known at once", async () => {
  const parsed = [];
  const reader = await open((value) => parsed.push(value) && value);
  for (const [n, producer] of [..."aabaaba"].entries()) {
    reader.submit(request(`id-${n}`, LARGE, { producer, json: `${n}` }));
  }
  expect(reader.partitions()).toEqual(["a", "b"]);
  expect(parsed).toEqual([0, 1, 2]);
  expect([reader.poll("b").values, reader.poll("b").values, reader.poll("b")]).toEqual([[2], [5], "empty"]);
  expect(parsed).toEqual([0, 1, 2, 3, 4, 5]);
  for (const value of [0, 1, 3, 4, 6]) expect(reader.poll("a").values).toEqual([value]);
});

test("after a refusal, nothing more of that stream is taken, and other senders go on", async () => {
  const reader = await open();
  const stream = { isBroken: false };
  const answers = Promise.allSettled([
    reader.submit(request("a", LARGE), stream),
    reader.submit(request("b", LARGE, { json: "{" }), stream),
    reader.submit(request("c", LARGE, { json: "2" }), stream),
    reader.submit(request("c", LARGE, { json: "3" })),
  ]);
  const batches = [reader.poll(""), reader.poll("")];
  expect([...batches.map(({ values }) => values), reader.poll("")]).toEqual([[1], [3], "empty"]);
  for (const batch of batches) batch.committed();
  expect(await answers).toMatchObject([
    { value: { accepted: 1 } },
    { reason: { status: "INVALID_ARGUMENT", record: 0 } },
    { reason: { status: "UNAVAILABLE" } },
    { value: { accepted: 1 } },
  ]);
});
