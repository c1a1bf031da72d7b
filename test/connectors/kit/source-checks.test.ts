import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { customSource } from "../../../src/connectors/kit/source.js";
import { fileSource, httpSource, logSource } from "../../../src/index.js";
import { sourceChecks } from "../../../src/testing/source-checks.js";
import { logRig } from "../../log-readers/rig.js";
import { tempFolder } from "../../support/temp-folder.js";
import { Queue } from "./queue.js";

/** `plant` changes the correct connection, or with `traits` the connector. */
function queueFixture(plant = (_good, _queue) => ({}), traits = {}) {
  const queue = new Queue(...["a", "b", "c"].map((name, share) => ({ name, share })));
  const good = queue.connector({ chunkSize: 20, ...traits });
  const connect = (context) => ({ ...good.connect(context), ...plant(good.connect(context), queue) });
  const source = (options) => customSource({ ...good, connect }, options);
  return {
    source,
    finiteSource: (options) => source({ ...options, finite: true }),
    append: (records) => records.forEach((record) => void queue.add("abc"[record.id % 3], record)),
    appendGarbage: () => queue.append("b", { value: "{oops" }),
    down: () => queue.setDown(true),
    up: () => queue.setDown(false),
  };
}

function fileFixture() {
  const folder = tempFolder();
  const paths = ["a.ndjson", "b.ndjson"].map((name) => join(folder, name));
  for (const path of paths) writeFileSync(path, "");
  return {
    source: (options) => fileSource(paths, { ...options, follow: true }),
    finiteSource: (options) => fileSource(paths, options),
    append: (records) =>
      records.forEach((record) => void appendFileSync(paths[record.id % 2], `${JSON.stringify(record)}\n`)),
    appendGarbage: () => appendFileSync(paths[0], "{oops\n"),
  };
}

async function logFixture() {
  const { logs, address, up, down } = await logRig();
  await logs.create("samples", { shards: 2 });
  const append = (records) => logs.append("samples", records);
  return {
    source: ({ maxDelay, idle }) => logSource(address, "samples", { maxDelay, idle, partitions: 2 }),
    append: (records) => append(records.map((value) => ({ key: `k${value.id}`, value, timestamp: value.ts }))),
    appendGarbage: () => append([{ key: "k", data: Buffer.from("{oops") }]),
    up,
    down,
  };
}

describe.each([
  ["customSource", queueFixture, /^$/],
  ["fileSource", fileFixture, /outage/],
  ["logSource", logFixture, /present end/],
])("%s", (_, fixture, skipped) => {
  test.each(sourceChecks(fixture))("$name", async ({ name, run }) => {
    expect(await run()).toBe(skipped.test(name) ? "skipped" : "passed");
  });
});

/** The system is a sender, which repeats each request under its key until it is answered, and never after that. */
function httpFixture() {
  const closing = new AbortController();
  const { signal } = closing;
  let [address, sending] = [undefined, Promise.resolve()];
  const deliver = async (records) => {
    const headers = { "content-type": "application/json", "idempotency-key": `from-${records[0].id}` };
    const request = { method: "POST", headers, body: JSON.stringify(records), signal };
    const isAnswered = () =>
      fetch(`http://${address}/`, request).then(
        ({ ok }) => ok,
        () => false,
      );
    while (!signal.aborted && !(address && (await isAnswered()))) await sleep(5);
  };
  return {
    source: (options) =>
      httpSource({ ...options, listen: address ?? "127.0.0.1:0", onListening: (at) => (address = at) }),
    append(records) {
      sending = sending.then(() => deliver(records));
    },
    close() {
      closing.abort();
      return sending;
    },
  };
}

// The other checks are of what lies stored before a job starts, and a source that is sent its records has none of that.
test.each(sourceChecks(httpFixture).filter(({ name }) => /crash|workers/.test(name)))(
  "httpSource $name",
  async ({ run }) => expect(await run()).toBe("passed"),
);

/** A connection whose chunks are changed. */
const changing = (change) => (good) => ({
  async *read(...call) {
    for await (const chunk of good.read(...call)) yield { ...chunk, ...change(chunk) };
  },
});

describe("the checks catch a source that", () => {
  const cursors = new Map();
  let turn = 0;
  test.each([
    [
      "ignores its position",
      "crash",
      /arrived twice/,
      (good) => ({ read: (name, _, signal) => good.read(name, 0, signal) }),
    ],
    [
      "gives the last record's position",
      "crash",
      /arrived twice/,
      changing(({ position }) => ({ position: position - 1 })),
    ],
    ["gives a position too far on", "crash", /were lost/, changing(({ position }) => ({ position: position + 1 }))],
    [
      "lets the server keep its place",
      "crash",
      /crash before the commit: .* were lost/,
      (good) => ({
        async *read(name, _, signal) {
          for await (const chunk of good.read(name, cursors.get(name), signal)) {
            cursors.set(name, chunk.position);
            yield chunk;
          }
        },
      }),
    ],
    [
      "mangles text",
      "old and new",
      /never appended/,
      changing(({ messages }) => ({ messages: messages.map(({ value }) => ({ value: value.toString("latin1") })) })),
    ],
    ["never says that it has caught up", "old and new", /never said|were lost/, changing(() => ({ caughtUp: false }))],
    [
      "says too soon that it has caught up",
      "old and new",
      /while it had records/,
      (good) => ({
        async *read(...call) {
          yield { caughtUp: true };
          await new Promise((resolve) => setTimeout(resolve, 50));
          yield* good.read(...call);
        },
      }),
    ],
    [
      "gives another order each time",
      "same order",
      /different partitions or orders/,
      (good) => (turn++ % 2 === 0 ? {} : changing(({ messages }) => ({ messages: messages.toReversed() }))(good)),
    ],
    [
      "deals its partitions differently on each worker",
      "among workers",
      /arrived twice|were lost/,
      () => ({ partitions: () => ["a", "b", "c"].map((name) => ({ name, share: Math.floor(turn++ / 3) })) }),
    ],
    [
      "takes an outage for a quiet time",
      "pass for idle",
      /the system is down/,
      (good) => ({
        async *read(name, position, signal) {
          while (!signal.aborted) {
            try {
              for await (const chunk of good.read(name, position, signal)) {
                position = chunk.position;
                yield chunk;
              }
            } catch {
              yield { caughtUp: true };
              await new Promise((resolve) => setTimeout(resolve, 10));
            }
          }
        },
      }),
    ],
    ["gives up in an outage", "during an outage", /connection refused/, undefined, { isOutage: () => false }],
    [
      "drops what it cannot parse",
      "bad record",
      /0 were set aside/,
      changing(({ messages }) => ({ messages: messages.filter(({ value }) => value !== "{oops") })),
    ],
    [
      "does not stop at the end",
      "present end",
      /did not end/,
      (_, queue) => queue.connector().connect({ bounded: false }),
    ],
  ])("%s", async (_, check, complaint, plant, traits = {}) => {
    const checks = sourceChecks(() => queueFixture(plant, traits), { patience: "500ms" });
    await expect(checks.find(({ name }) => name.includes(check)).run()).rejects.toThrow(complaint);
  });
});
