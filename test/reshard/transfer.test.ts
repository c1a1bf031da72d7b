import { appendFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileSource, pipeline } from "millrace";
import { testSink, testSource } from "millrace/testing";
import { expect, onTestFinished, test } from "vitest";
import { faultOfCut } from "../../src/backup/consistency.js";
import { endsOfChannel } from "../../src/engine/edges.js";
import { readHead } from "../../src/engine/head.js";
import { planLayout, shardsOf } from "../../src/engine/layout.js";
import { LocalParent } from "../../src/reshard/local-parent.js";
import { planMerge, planScale, planSplit } from "../../src/reshard/move.js";
import { describeJob } from "../../src/runtime/folder/manifest.js";
import { applyUpgrade } from "../../src/runtime/upgrade/apply.js";
import { planUpgrade } from "../../src/runtime/upgrade/plan.js";
import { Rig } from "./rig.js";

const range = (first, end) => Array.from({ length: end - first }, (_, index) => first + index);
const sorted = (numbers) => numbers.toSorted((a, b) => a - b);

function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), "millrace-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

async function rigOf(app, options) {
  const rig = await Rig.open(tempFolder(), app, options);
  onTestFinished(() => rig.close());
  await rig.start();
  return rig;
}

function send(source, values, timeOf = (value) => value) {
  for (const value of values) source.append("0", { value, timestamp: timeOf(value) });
}

async function finish(rig, ...sources) {
  for (const source of sources) source.ended = true;
  await rig.settle();
}

const relay = { processRecord: (ctx, { value }) => ctx.produce(value) };

test("timers and waiting records that fill many runs each come out once, in order, after splits and merges", async () => {
  const [input, out, app] = [testSource(), testSink(), pipeline("runs")];
  const later = {
    ordered: true,
    processRecord: (ctx, { value }) => ctx.setTimer(String(value), value + 5000),
    processTimer: (ctx, { tag }) => ctx.produce(Number(tag)),
  };
  app
    .read("in", input)
    .keyBy((n) => n % 500)
    .process("later", later)
    .write("out", out);
  const rig = await rigOf(app, { limits: { cacheBytes: 200_000 } });
  send(input, range(0, 20_000));
  const plans = [
    () => planSplit(rig.sharding, "main.0"),
    () => planScale(rig.sharding, ["main"], 5),
    () => planMerge(rig.sharding, "main.3", "main.4"),
    () => planScale(rig.sharding, ["main"], 1),
  ];
  for (const [index, plan] of plans.entries()) {
    input.append("0", { watermark: 3333 * (index + 1) });
    await rig.settle();
    await rig.move(plan());
  }
  await finish(rig, input);
  const values = out.take();
  expect(sorted(values)).toEqual(range(0, 20_000));
  expect(values.filter((n) => n % 500 === 7)).toEqual(range(0, 40).map((n) => 500 * n + 7));
});

test("a broadcast table with rows of its own is whole on every shard after a split and a merge", async () => {
  const [changes, input, out, app] = [testSource(), testSource(), testSink(), pipeline("tables")];
  const reader = {
    processRecord: (ctx) => ctx.produce([...ctx.broadcast("squares")].reduce((sum, [, n]) => sum + n, 0)),
  };
  const squares = app.read("changes", changes).keyBy((n) => n % 2000);
  app
    .read("in", input)
    .keyBy((n) => n)
    .process("reader", reader, { broadcast: { squares } })
    .write("out", out);
  const rig = await rigOf(app, { limits: { cacheBytes: 100_000 } });
  for (const [round, plan] of [
    () => planSplit(rig.sharding, "main.0"),
    () => planScale(rig.sharding, ["main"], 1),
  ].entries()) {
    const rows = range(2000 * round, 2000 * (round + 1));
    send(changes, rows);
    await rig.settle();
    await rig.move(plan());
    await rig.settle();
    send(input, range(0, 6));
    await rig.settle();
    expect(out.take()).toEqual(Array(6).fill(rows.reduce((sum, n) => sum + n)));
  }
});

test("followed files go on from their positions, on whichever shard they move to", async () => {
  const folder = tempFolder();
  const files = range(0, 4).map((n) => join(folder, `${n}.ndjson`));
  let next = 0;
  const grow = () => {
    for (const file of files) appendFileSync(file, `{"n":${next++}}\n`);
  };
  const [out, app, seen] = [testSink(), pipeline("files"), []];
  grow();
  app
    .read("in", fileSource(files, { follow: true }))
    .map(({ n }) => n)
    .write("out", out);
  const rig = await rigOf(app);
  for (const count of [2, 3, 1, 4]) {
    await rig.until(() => seen.push(...out.take()) >= next);
    grow();
    await rig.move(planScale(rig.sharding, ["main"], count));
  }
  grow();
  await rig.until(() => seen.push(...out.take()) >= next);
  await rig.halt();
  expect(sorted([...seen, ...out.take()])).toEqual(range(0, next));
  // The counts of the parents stay with the first child, so the others show only what they have read themselves.
  for (const store of rig.stores.values()) expect(readHead(store).stages[0].received).toBeGreaterThan(0);
});

test("a sink's backlog does not hold a move up, and its heir writes it", async () => {
  const [input, out, app] = [testSource(), testSink(), pipeline("slow")];
  const writes = [];
  const open = async (context) => {
    const writer = await out.open(context);
    const write = writer.write.bind(writer);
    writer.write = (batches) => new Promise((resolve) => writes.push(resolve)).then(() => write(batches));
    return writer;
  };
  app.read("in", input).write("out", { settings: {}, open });
  const rig = await rigOf(app);
  const { loop } = rig.running.get("main.0");
  for (const n of range(0, 3)) {
    send(input, [n]);
    loop.wake();
    await rig.until(() => loop.shard.committed.stages[0]?.received === n + 1);
  }
  const moved = rig.move(planSplit(rig.sharding, "main.0"));
  await rig.until(() => !rig.running.has("main.0"));
  writes.shift()();
  await moved;
  expect(out.take()).toEqual([0]);
  await rig.until(() => writes.length > 0);
  writes.shift()();
  await rig.settle();
  expect(out.take()).toEqual([1, 2]);
});

test("a parent waits for a copy that falls behind, and gives up one that is dead", async () => {
  const [input, app] = [testSource(), pipeline("busy")];
  input.batchRecords = 1;
  const hoard = { processRecord: (ctx) => ctx.state.set("x".repeat(1 << 20)) };
  app
    .read("in", input)
    .keyBy((n) => n)
    .process("hoard", hoard);
  const rig = await rigOf(app, { limits: { cacheBytes: 1, turnUnits: 1 } });
  const { loop } = rig.running.get("main.0");
  const holds = [];
  const hold = loop.hold.bind(loop);
  loop.hold = (leaseMs) => holds[holds.push(hold(leaseMs)) - 1];
  const parent = new LocalParent(rig.stores.get("main.0"), { loop });
  const received = () => loop.shard.committed.stages[0]?.received;
  send(input, range(0, 40));
  loop.wake();
  await rig.until(() => holds.length === 1);
  expect(received()).toBe(16);
  await parent.read();
  await rig.until(() => holds.length === 2);
  expect(received()).toBe(32);
  // As when its lease runs out.
  holds[1].release();
  await rig.settle();
  expect(received()).toBe(40);
  await expect(parent.read()).rejects.toThrow("did not keep up");
});

test("a backlog is in a backup's cut, and an upgrade renames and migrates it", async () => {
  const [input, out] = [testSource(), testSink()];
  const version = (name, computation) => {
    const app = pipeline("upgraded");
    app
      .read("in", input)
      .keyBy((n) => n)
      .process(name, computation, { node: "old" })
      .write("out", out);
    return app;
  };
  const rig = await rigOf(version("old", relay), { isolate: true });
  await rig.settle();
  await rig.halt(["old.0"]);
  send(input, range(0, 10));
  const { loop } = rig.running.get("in.0");
  loop.wake();
  await rig.until(() => loop.shard.committed.stages[0].received === 10);
  await rig.halt();
  await rig.move(planSplit(rig.sharding, "in.0"));
  await rig.move(planSplit(rig.sharding, "old.0"));
  const backlogs = [...rig.stores.values()].flatMap((store) =>
    readHead(store).outboxes.flatMap(({ name }) => endsOfChannel(name) ?? []),
  );
  expect(backlogs.filter(({ fromShard, toShard }) => fromShard === toShard).map(({ toShard }) => toShard)).toEqual([
    "old.1",
    "old.2",
  ]);

  const manifestOf = ({ topology, layout }) => describeJob("rig", topology, shardsOf(layout), layout);
  const shards = Array.from(rig.stores, ([name, store]) => ({ name, head: readHead(store), generationOf() {} }));
  const faultWith = (all) => faultOfCut([{ manifest: manifestOf(rig), shards: all }]);
  expect(faultWith(shards)).toBeUndefined();
  expect(faultWith(shards.with(0, { ...shards[0], head: { ...shards[0].head, layoutVersion: 1 } }))).toMatch(
    "split or merged",
  );

  const stored = manifestOf(rig);
  const app = version("new", { ...relay, version: 2, migrate() {}, migrateRecord: (n) => 100 + n });
  app.rename("old", "new");
  rig.topology = app.topology();
  rig.layout = planLayout(rig.topology, { shards: 1, isolate: true, sharding: rig.sharding });
  await applyUpgrade(planUpgrade("the rig", stored, manifestOf(rig), rig.topology), rig.stores, { now: 0 });
  await rig.start();
  await finish(rig, input);
  expect(sorted(out.take())).toEqual(range(100, 110));
});
