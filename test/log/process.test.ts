import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { connectLogs } from "../../src/client/index.js";
import { jsonLinesOf, millrace, startMillrace } from "../support/command.js";
import { tempFolder } from "../support/temp-folder.js";
import { readAll, servedLogs } from "./servers.js";

test("with kill -9 under appends, splits and merges, each record is stored once, in order, where it was said to be", async () => {
  const state = tempFolder();
  const serve = () => startMillrace(["log", "serve", "--state", state]);
  let server = serve();
  const logs = connectLogs(() => readFile(join(state, "address"), "utf8"));
  onTestFinished(() => logs.close());
  await logs.create("a", { producers: ["p", "q"] });

  let isWriting = true;
  const write = async (producer) => {
    const places = [];
    const onReceipt = ({ shards, sequences }) => places.push(...shards.map((id, n) => `${id}.${sequences[n]}`));
    const writer = logs.writer("a", { producer, onReceipt });
    for (let n = 0; isWriting; await writer.flush()) {
      for (let request = 0; request < 8; request++) {
        for (const end = n + 20; n < end; n++) writer.add({ key: `${producer}${n % 37}`, value: n, timestamp: n });
        writer.watermark(n);
      }
    }
    await writer.end();
    return places;
  };
  const follow = async () => {
    const records = [];
    for await (const page of logs.subscribe("a")) records.push(...page.records);
    return records;
  };
  const running = Promise.all([follow(), write("p"), write("q")]);

  const steps = [() => logs.split("a", 1), () => logs.split("a", 2), () => logs.split("a", 3)];
  steps.push(() => logs.merge("a", 4, 5).then(() => logs.merge("a", 6, 7)));
  for (const [index, step] of steps.entries()) {
    const { records } = await logs.describe("a");
    while ((await logs.describe("a")).records < records + 1000);
    const resharding = step();
    // The kill comes before, during or after the step's commit.
    await new Promise((resolve) => setTimeout(resolve, 2 * index));
    server.child.kill("SIGKILL");
    await server.outcome;
    server = serve();
    await resharding;
  }
  isWriting = false;
  const [followed, ...places] = await running;

  const { shards } = await logs.describe("a");
  expect(shards.map(({ parents }) => parents)).toEqual([[], [1], [1], [2], [2], [3], [3], [4, 5], [6, 7]]);
  const byShard = (await Promise.all(shards.map(({ id }) => readAll(logs, "a", { shard: id })))).flat();
  const placeOf = ({ shard, sequence }) => `${shard}.${sequence}`;
  for (const records of [followed, byShard]) {
    for (const [index, producer] of ["p", "q"].entries()) {
      const own = records.filter(({ key }) => key.startsWith(producer));
      const byKey = own.toSorted((one, other) => (one.timestamp % 37) - (other.timestamp % 37));
      const expected = places[index].map((place, n) => [n, place]).sort(([one], [other]) => (one % 37) - (other % 37));
      expect(byKey.map((record) => [record.value, placeOf(record)]).join()).toBe(expected.join());
    }
  }
  const watermarks = (records) => records.map((record) => `${placeOf(record)} ${record.watermark}`).sort();
  expect(watermarks(byShard).join()).toBe(watermarks(followed).join());
  expect(followed.filter((record, n) => record.watermark < followed[n - 1]?.watermark)).toEqual([]);

  server.child.kill("SIGTERM");
  expect((await server.outcome).status).toBe(0);
}, 120_000);

test("the commands make, fill, reshard, read and delete a log", async () => {
  const { state, logs } = await servedLogs();
  const log = (words, stdin) => millrace(["log", ...words.split(" "), "--state", state], { stdin });
  const created = await log("create a --retention 2h --retention-size 1.5MiB --producer eu --json");
  expect(JSON.parse(created.stdout)).toMatchObject({ retentionMs: 7_200_000, retentionBytes: 1_572_864 });

  const lines = ['{"user":"ada","at":"2026-01-01T00:00:00Z","n":12345678901234567890}', '{"user":7,"at":1767225601}'];
  const put = "put a --key user --time at --producer eu --sequence 1 --watermark 2026-01-02T00:00:00Z";
  const failed = await log(put, `${lines[0]}\n{"at":1}\n`);
  expect(failed).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/stdin:2: .*\n {2}1 record committed before/),
  });
  expect((await log("split a 1")).stdout).toMatch(/^ *1 +0-4095 +closed +- +2,3 +1-1$/m);
  expect((await log("merge a 2 3")).stdout).toMatch(/^ *4 +0-4095 +open +2,3 /m);
  const places = [1, 4].map((shard) => ({ shard, sequence: 1 }));
  expect(jsonLinesOf((await log(put, lines.join("\n"))).stdout)).toEqual(places);
  await logs.append("a", [{ key: "raw", data: Buffer.of(0xff) }], { producer: "eu", end: true });

  const [all, limited, listed, misused] = await Promise.all(
    ["get a --watermarks --follow", "get a --values --limit 1", "list", "get a --sequence 1"].map((words) =>
      log(words),
    ),
  );
  expect(jsonLinesOf(all.stdout)).toMatchObject([
    { key: "ada", timestamp: "2026-01-01T00:00:00.000Z" },
    { key: "7", timestamp: "2026-01-01T00:00:01.000Z", value: { user: 7 } },
    { watermark: "2026-01-02T00:00:00.000Z" },
    { key: "raw", data: "/w==" },
    { watermark: "end" },
  ]);
  expect(limited).toMatchObject({ stdout: `${lines[0]}\n`, stderr: expect.stringMatching(/--from \w+\.0\.1\n/) });
  expect(listed.stdout).toMatch(/^a +\w{16} +1 +3 /m);
  expect(misused.status).toBe(2);
  expect((await log("delete a")).status).toBe(0);
  expect(await logs.list()).toEqual([]);
}, 120_000);
