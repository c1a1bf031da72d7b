import { computation, pipeline } from "millrace";
import { testSink, testSource } from "millrace/testing";
import { describe, expect, test } from "vitest";
import { BundleWriter, readBundle } from "../../src/engine/bundle.js";
import { stageHead } from "../../src/engine/head.js";
import { Stamp } from "../../src/engine/stamp.js";
import { progressFrom } from "../../src/watermark/progress.js";
import { ownerIndex } from "../support/owner-index.js";
import { HandDrivenShard, IDENTITY } from "./hand-driven.js";

const relay = computation({ processRecord: (ctx, { value }) => ctx.produce(value) });
const HELLO = { ...IDENTITY, epoch: 3, channel: '"in"@front.0 > "relay"@back.0', first: 0, next: 0 };
const ack = (next, more = {}) => ({ next, creditBytes: 1000, epoch: 1, ...more });
const nextOf = (link) => link.sent.map(({ next }) => next);
const sequencesOf = (link) => link.sent.map(({ sequence }) => sequence);

/** A source on the node "front", and a computation and a sink on the node "back". Every record has the key "k". */
function twoNodes() {
  const app = pipeline("two-nodes");
  const [input, out] = [testSource({ maxDelay: 0 }), testSink()];
  const keyed = app.read("in", input, { node: "front" }).keyBy(() => "k");
  keyed.process("relay", relay, { node: "back" }).write("out", out, { node: "back" });
  return { app, out, append: (value, timestamp = 0) => input.append("0", { value, timestamp }) };
}

async function online(app, name, options) {
  const shard = await HandDrivenShard.open(app, name, options);
  await shard.commit();
  return shard;
}

function delivery(sequence, value, watermark = 0) {
  const writer = new BundleWriter(false);
  writer.add("k", value, Object.assign(new Stamp(), { timestamp: watermark, due: watermark }));
  return { sequence, bundle: writer.finish({ ...progressFrom(), watermark }) };
}

function contentsOf({ bundle }) {
  const values = [];
  const { progress } = readBundle(bundle, { receive: (_key, value) => values.push(value) });
  return { values, watermark: progress.watermark };
}

/** The receiver, restarted after it has committed the bundles 0 and 1 from a sender of epoch 3. */
async function receiverWithHistory() {
  const { app, out } = twoNodes();
  const before = await online(app, "back.0");
  const link = before.greet(HELLO);
  link.shardEnd.receive(delivery(0, "a", 10));
  link.shardEnd.receive(delivery(1, "b", 20));
  await before.commit();
  return { out, back: await online(app, "back.0", { store: before.store }) };
}

/** The sender, with a committed bundle for each value. */
async function senderOf(values) {
  const job = twoNodes();
  const front = await online(job.app, "front.0");
  // The first bundle says only that the source has one partition.
  front.links[0].shardEnd.receive(ack(0));
  front.links[0].shardEnd.receive(ack(1));
  front.links[0].sent.length = 0;
  for (const value of values) {
    job.append(value);
    await front.commit();
  }
  return { ...job, front, link: front.links[0] };
}

function reconnect(shard) {
  shard.links.at(-1).shardEnd.closed();
  shard.clock.advance(1000);
  return shard.links.at(-1);
}

describe("invariant 1: until its commit is synced", () => {
  test("a shard neither connects nor listens under its new epoch", async () => {
    const { app } = twoNodes();
    const [front, back] = [await HandDrivenShard.open(app, "front.0"), await HandDrivenShard.open(app, "back.0")];
    const turns = [front.compute(), back.compute()];
    expect([front.links.length, back.listening]).toEqual([0, false]);
    await front.commit(turns[0]);
    await back.commit(turns[1]);
    expect([front.links.length, back.listening]).toEqual([1, true]);
  });

  test("a bundle is not sent, even when credit comes", async () => {
    const { front, link, append } = await senderOf([]);
    append("a");
    const turn = front.compute();
    link.shardEnd.receive(ack(1));
    expect(link.sent).toEqual([]);
    await front.commit(turn);
    expect(link.sent.map(contentsOf)).toEqual([{ values: ["a"], watermark: 0 }]);
  });

  test("a bundle is not acknowledged, counted or written, even to a sender that asks again", async () => {
    const { app, out } = twoNodes();
    const back = await online(app, "back.0");
    back.greet(HELLO).shardEnd.receive(delivery(0, "a"));
    const turn = back.compute();
    const link = back.greet({ ...HELLO, next: 1 });
    expect([nextOf(link), stageHead(back.head, "relay").received, out.values]).toEqual([[0], 0, []]);
    await back.commit(turn);
    expect([nextOf(link), stageHead(back.head, "relay").received, out.values]).toEqual([[0, 1], 1, ["a"]]);
  });
});

describe("invariant 3: an input takes effect once", () => {
  test("when its bundle comes again while it waits, while it is being committed, and afterwards", async () => {
    const { app, out } = twoNodes();
    const back = await online(app, "back.0");
    const { shardEnd } = back.greet(HELLO);
    shardEnd.receive(delivery(0, "a"));
    shardEnd.receive(delivery(0, "a"));
    const turn = back.compute();
    shardEnd.receive(delivery(0, "a"));
    await back.commit(turn);
    shardEnd.receive(delivery(0, "a"));
    await back.commit();
    expect(out.values).toEqual(["a"]);
  });

  test("when it comes again after a restart", async () => {
    const { back, out } = await receiverWithHistory();
    const link = back.greet({ ...HELLO, next: 3 });
    for (const [sequence, value] of ["a", "b", "c"].entries()) link.shardEnd.receive(delivery(sequence, value, 20));
    await back.commit();
    expect([nextOf(link), out.values]).toEqual([
      [2, 3],
      ["a", "b", "c"],
    ]);
  });

  test("when the bundle before it is lost", async () => {
    const { back, out } = await receiverWithHistory();
    const link = back.greet({ ...HELLO, next: 4 });
    link.shardEnd.receive(delivery(3, "d", 20));
    await back.commit();
    expect([link.closed, link.refusal, out.values]).toEqual([true, undefined, ["a", "b"]]);
  });

  test("when its sender restarts, and so sends from its store what was not acknowledged", async () => {
    const { app, front, link } = await senderOf(["a", "b", "c"]);
    const [again] = (await online(app, "front.0", { store: front.store })).links;
    again.shardEnd.receive(ack(2));
    const asBytes = ({ sequence, bundle }) => [sequence, ...bundle];
    expect(again.sent.map(asBytes)).toEqual(link.sent.slice(1).map(asBytes));
    expect(again.sent.flatMap((sent) => contentsOf(sent).values)).toEqual(["b", "c"]);
  });
});

describe("invariant 5: a watermark", () => {
  test("reaches a shard that gets no records", async () => {
    const { app, append } = twoNodes();
    const quiet = `back.${1 - ownerIndex("k", 2)}`;
    const [busySource, emptySource] = [
      await online(app, "front.0", { shards: 2 }),
      await online(app, "front.1", { shards: 2 }),
    ];
    const back = await online(app, quiet, { shards: 2 });
    append("a", 42);
    await busySource.commit();
    for (const front of [busySource, emptySource]) {
      const link = front.links.find(({ hello }) => hello.channel.endsWith(quiet));
      const inbound = back.greet(link.hello);
      link.shardEnd.receive(inbound.sent[0]);
      for (const sent of link.sent) inbound.shardEnd.receive(sent);
    }
    await back.commit();
    expect(stageHead(back.head, "relay")).toMatchObject({ received: 0, output: { watermark: 42 } });
  });

  test("is stored, and does not go back at a restart", async () => {
    const { back } = await receiverWithHistory();
    expect(stageHead(back.head, "relay").output.watermark).toBe(20);
    const { app, front, append } = await senderOf([]);
    append("new", 50);
    await front.commit();
    append("old", 5);
    const [link] = (await online(app, "front.0", { store: front.store })).links;
    link.shardEnd.receive(ack(2));
    expect(link.sent.map(contentsOf)).toEqual([{ values: ["old"], watermark: 50 }]);
  });

  test("comes in the last piece of a turn that is cut into several bundles", async () => {
    const { front, link, append } = await senderOf([]);
    link.shardEnd.receive(ack(1, { creditBytes: 1 << 30 }));
    for (const timestamp of [1, 2, 3]) append("x".repeat(1 << 20), timestamp);
    await front.commit();
    expect(link.sent.map((sent) => contentsOf(sent).watermark)).toEqual([-Infinity, -Infinity, 3]);
  });
});

describe("invariant 7: a channel's handshake", () => {
  const RESUMING = { ...HELLO, first: 1, next: 2 };

  test("sends away a sender with another layout version, without refusing it for good", async () => {
    const { back } = await receiverWithHistory();
    const link = back.greet({ ...RESUMING, layoutVersion: 1, graph: "other", channel: "other" });
    expect([link.closed, link.refusal, link.sent]).toEqual([true, undefined, []]);
  });

  test.each([
    ["a gap", { first: 4, next: 5 }, /acknowledged bundles 2 to 3 of .*, and its state no longer has them; restore/],
    ["a sender that the receiver is ahead of", { next: 1 }, /it has 2 bundles of .*, and the sender only 1; restore/],
    ["a sender with fresh state", { job: "new", first: 0, next: 9 }, /an earlier state folder of the sender; restore/],
    ["a stale epoch", { epoch: 2 }, /a later owner of that shard \(epoch 3, not 2\)/],
    ["another graph", { graph: "other" }, /their pipelines differ/],
    ["an unknown channel", { channel: "other" }, /their pipelines differ/],
  ])("refuses %s, and keeps the link that it has", async (_, difference, refusal) => {
    const { back, out } = await receiverWithHistory();
    const rightful = back.greet(RESUMING);
    const refused = back.greet({ ...RESUMING, ...difference });
    refused.shardEnd.receive(delivery(2, "wrong", 20));
    rightful.shardEnd.receive(delivery(2, "c", 20));
    await back.commit();
    expect(refused).toMatchObject({ sent: [], refusal: expect.stringMatching(refusal) });
    expect([nextOf(rightful), out.values]).toEqual([
      [2, 3],
      ["a", "b", "c"],
    ]);
  });

  test("lets a later owner take the channel from an earlier one", async () => {
    const { back } = await receiverWithHistory();
    const [earlier, later] = [back.greet(RESUMING), back.greet({ ...RESUMING, epoch: 4 })];
    expect([earlier.closed, later.closed, nextOf(later)]).toEqual([true, false, [2]]);
    expect(back.greet(RESUMING).refusal).toMatch(/epoch 4, not 3/);
  });

  test("stops a sender that is refused, with the reason", async () => {
    const { front, link } = await senderOf(["a"]);
    link.shardEnd.closed("the reason");
    front.clock.advance(1000);
    expect(front.failures).toMatchObject([
      { code: "USE_OTHER_STATE", message: "shard back.0 refused front.0: the reason" },
    ]);
    expect(front.links).toHaveLength(1);
  });

  test("takes no acknowledgement from a stale receiver, says so once, and waits for the rightful one", async () => {
    const { front, link } = await senderOf(["a", "b"]);
    link.shardEnd.receive(ack(1, { epoch: 5 }));
    reconnect(front);
    for (let attempt = 0; attempt < 2; attempt++) {
      const stale = front.links.at(-1);
      stale.shardEnd.receive(ack(3, { epoch: 4 }));
      expect([stale.closed, stale.sent]).toEqual([true, []]);
      await front.commit();
      front.clock.advance(1000);
    }
    expect(front.warnings).toEqual([expect.stringContaining("shard back.0 answers with epoch 4, after 5")]);
    front.links.at(-1).shardEnd.receive(ack(1, { epoch: 5 }));
    expect(sequencesOf(front.links.at(-1))).toEqual([1, 2]);
  });
});

describe("invariant 8: memory is bounded", () => {
  test("a sender keeps to its credit, on each link afresh", async () => {
    const { front, link } = await senderOf(["a", "b", "c", "d", "e"]);
    const twoBundles = { creditBytes: link.sent[0].bundle.length + 1 };
    const again = reconnect(front);
    expect(again.sent).toEqual([]);
    again.shardEnd.receive(ack(2, twoBundles));
    again.shardEnd.receive(ack(2, twoBundles));
    expect(sequencesOf(again)).toEqual([2, 3]);
    again.shardEnd.receive(ack(3, twoBundles));
    expect(sequencesOf(again)).toEqual([2, 3, 4]);
  });

  test("a full outbox holds up only the stages upstream of it", async () => {
    const app = pipeline("two-lanes");
    const [blocked, free, out] = [testSource(), testSource(), testSink()];
    app.read("blocked", blocked).process("before", relay).write("far", testSink(), { node: "far" });
    app.read("free", free).process("beside", relay).write("near", out);
    const shard = await online(app, "main.0", { limits: { outboxBytes: 1 } });
    const received = (...stages) => stages.map((stage) => stageHead(shard.head, stage).received);
    for (const value of [1, 2, 3]) {
      for (const source of [blocked, free]) source.append("0", { value, timestamp: 0 });
      await shard.commit();
    }
    expect([received("blocked", "before"), out.values]).toEqual([
      [1, 1],
      [1, 2, 3],
    ]);
    shard.links[0].shardEnd.receive(ack(0));
    shard.links[0].shardEnd.receive(ack(1));
    await shard.commit();
    expect(received("blocked", "before")).toEqual([3, 3]);
  });

  test("a shard whose outbox is full still takes and acknowledges what comes back to it", async () => {
    const app = pipeline("there-and-back");
    const [input, out] = [testSource(), testSink()];
    app.read("in", input).process("away", relay, { node: "far" }).write("out", out);
    input.append("0", { value: "a", timestamp: 0 });
    const shard = await online(app, "main.0", { limits: { outboxBytes: 1 } });
    input.append("0", { value: "b", timestamp: 0 });
    const link = shard.greet({ ...HELLO, channel: '"away"@far.0 > "out"@main.0', next: 1 });
    link.shardEnd.receive(delivery(0, "back"));
    await shard.commit();
    expect([stageHead(shard.head, "in").received, nextOf(link), out.values]).toEqual([1, [0, 1], ["back"]]);
  });
});
