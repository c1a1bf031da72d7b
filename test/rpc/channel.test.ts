import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { status } from "@grpc/grpc-js";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { GrpcNetwork } from "../../src/rpc/channel/grpc-network.js";
import { LINK, Packer, Unpacker } from "../../src/rpc/channel/protocol.js";
import { MAX_MESSAGE_BYTES } from "../../src/rpc/method.js";
import { getKey } from "../../src/rpc/query/client.js";
import { numbered, servedJob } from "./served-jobs.js";
import { authority, calling, isInstalled, relayTo, serving } from "./servers.js";

const HELLO = {
  channel: "a>b",
  job: "job",
  graph: "graph",
  layoutVersion: 2,
  epoch: 3,
  first: 2 ** 40,
  next: 2 ** 40 + 5,
};
const ACK = { next: 2 ** 40, creditBytes: 8 << 20, epoch: 7 };
const until = (read) => expect.poll(read, { timeout: 20_000, interval: 5 });

function recorder() {
  const heard = { messages: [], ends: [] };
  return {
    ...heard,
    receive: (message) => heard.messages.push(message),
    closed: (refusal) => heard.ends.push(refusal),
  };
}

function networkOf(own, addressOf, connections = calling()) {
  const network = new GrpcNetwork({ isLocal: (shard) => shard === own, addressOf }, connections);
  onTestFinished(() => network.close());
  return network;
}

/** Hosts shard b, which by default answers each hello. */
async function receiver({ security, listen, onHello = (link) => link.send(ACK) } = {}) {
  const network = networkOf("b", () => undefined);
  const accepted = [];
  network.listen("b", (hello, link) => {
    accepted.push({ hello, link, ...recorder() });
    onHello(link);
    return accepted.at(-1);
  });
  return { network, accepted, ...(await serving([network.service], security, listen)) };
}

function connect(network, shard = "b") {
  const peer = recorder();
  return { ...peer, link: network.connect(shard, HELLO, peer) };
}

async function linked(far, network = networkOf("a", () => far.address)) {
  const near = connect(network);
  await until(() => near.messages).toEqual([ACK]);
  return near;
}

test("bundles of any size arrive whole and in order", async () => {
  const far = await receiver();
  const near = await linked(far);
  const sizes = [0, 1, 1 << 20, 5 * MAX_MESSAGE_BYTES + 1, 2 << 20, ...Array(2000).fill(100)];
  const bundles = sizes.map((size) => randomBytes(size));
  for (const [index, bundle] of bundles.entries()) near.link.send({ sequence: ACK.next + index, bundle });

  const [{ hello, messages }] = far.accepted;
  await until(() => messages.length).toBe(bundles.length);
  expect(hello).toEqual(HELLO);
  expect(messages.map(({ sequence }) => sequence - ACK.next)).toEqual([...bundles.keys()]);
  expect(messages.filter(({ bundle }, index) => !bundles[index].equals(bundle)).length).toBe(0);
});

test("packing keeps every message within the limit", () => {
  const bytes = randomBytes(7 << 20);
  const size = fc.oneof(fc.nat(100), fc.nat(bytes.length), fc.constantFrom(2 << 20, (2 << 20) + 1, 4 << 20));
  const property = fc.property(fc.array(size, { maxLength: 6 }), (sizes) => {
    const [packer, unpacker, arrived] = [new Packer(), new Unpacker(), []];
    for (const [sequence, length] of sizes.entries()) packer.add({ sequence, bundle: bytes.subarray(0, length) });
    while (!packer.isEmpty) {
      const message = LINK.requestSerialize({ pieces: packer.take() });
      expect(message.length).toBeLessThanOrEqual(MAX_MESSAGE_BYTES);
      arrived.push(...LINK.requestDeserialize(message).pieces.flatMap((piece) => unpacker.add(piece) ?? []));
    }
    const seen = arrived.map(({ sequence, bundle }) => [sequence, bytes.subarray(0, sizes[sequence]).equals(bundle)]);
    expect(seen).toEqual(sizes.map((_, sequence) => [sequence, true]));
  });
  fc.assert(property, { seed: 1, numRuns: 40, endOnFailure: true });
});

test("the last acknowledgement arrives before the link closes", async () => {
  const far = await receiver();
  const near = await linked(far);
  for (let next = 1; next <= 100; next++) far.accepted[0].link.send({ ...ACK, next });
  far.accepted[0].link.close();
  await until(() => near.ends).toEqual([undefined]);
  expect(near.messages.at(-1).next).toBe(100);
});

test("a sender that closes hears no more, and the receiver is told", async () => {
  const far = await receiver();
  const near = await linked(far);
  near.link.close();
  far.accepted[0].link.send(ACK);
  await until(() => far.accepted[0].ends).toEqual([undefined]);
  expect(near).toMatchObject({ messages: [ACK], ends: [] });
});

test("a refusal is carried with its text", async () => {
  const far = await receiver({ onHello: (link) => link.close("their pipelines differ: 日本") });
  const near = connect(networkOf("a", () => far.address));
  await until(() => near.ends).toEqual(["their pipelines differ: 日本"]);
});

test("a wrong token is a refusal, and reaches no shard", async () => {
  const far = await receiver({ security: { token: "right" } });
  const near = connect(networkOf("a", () => far.address, calling({ token: "wrong" })));
  await until(() => near.ends).toEqual([`${far.address} refused the call: the token is not this job's`]);
  expect(far.accepted).toEqual([]);
});

test.runIf(isInstalled("openssl"))("links run over mutual TLS, and another authority is a refusal", async () => {
  const [ours, theirs] = [authority(), authority()].map(({ ca, sign }) => ({ tls: { ...sign("node"), ca } }));
  const far = await receiver({ security: ours });
  await linked(
    far,
    networkOf("a", () => far.address, calling(ours)),
  );
  const near = connect(networkOf("a", () => far.address, calling(theirs)));
  await until(() => near.ends).toEqual([expect.stringMatching(/TLS failed.*certificate/)]);
});

test("a shard that cannot be reached closes the link later, with no refusal", async () => {
  const [far, gone] = [await receiver(), await receiver()];
  await gone.close();
  for (const address of [undefined, gone.address, far.address]) {
    const near = connect(
      networkOf("a", () => address),
      "c",
    );
    expect(near.ends).toEqual([]);
    await until(() => near.ends).toEqual([undefined]);
  }
});

test("a local shard needs no address", async () => {
  const far = await receiver();
  await far.close();
  await linked(far, far.network);
});

test("a call that does not start with a hello is refused", async () => {
  const { address } = await receiver();
  const call = calling()
    .client(address)
    .makeBidiStreamRequest(LINK.path, LINK.requestSerialize, LINK.responseDeserialize);
  call.write({ pieces: [{ sequence: 1 }] });
  expect(await once(call.resume(), "error")).toMatchObject([{ code: status.INVALID_ARGUMENT }]);
});

test("a peer that comes back on the same port is reached again", async () => {
  const far = await receiver();
  const network = networkOf("a", () => far.address);
  let near = await linked(far, network);
  await far.close();
  await until(() => near.ends).toEqual([undefined]);
  near = connect(network);
  await until(() => near.ends).toEqual([undefined]);
  await receiver({ listen: far.address });
  await until(() => {
    if (near.ends.length > 0) near = connect(network);
    return near.messages;
  }).toEqual([ACK]);
});

test("keepalive notices a silent peer", async () => {
  const relay = await relayTo((await receiver()).address);
  const near = await linked(
    relay,
    networkOf("a", () => relay.address, calling({}, 200)),
  );
  relay.freeze();
  await until(() => near.ends).toEqual([undefined]);
});

test("a link that waits for a silent process closes when its shard moves", async () => {
  const far = await receiver();
  const relay = await relayTo(far.address);
  relay.freeze();
  let { address } = relay;
  const network = networkOf("a", () => address);
  const near = connect(network);
  await until(() => relay.sockets.length).toBe(1);
  address = far.address;
  await until(() => near.ends).toEqual([undefined]);
  await linked(far, network);
});

test("real shards take each record once, across restarts of either end", async () => {
  const count = { processRecord: (ctx) => ctx.state.set((ctx.state.get() ?? 0) + 1) };
  const job = await servedJob({
    shards: 2,
    build: (keyed) => keyed.process("count", count),
    limits: { turnUnits: 500 },
  });
  const restarted = ["main.1", "main.0", "main.1", "main.0"];
  for (const name of restarted) {
    for (let round = 0; round < 100; round++) job.send(numbered(20));
    await job.nodes.get(name).group.readKeys(name, "count", ["key0"]);
    await job.nodes.get(name).crash();
    await job.start(name);
  }
  await job.settle();
  const connections = calling();
  const counts = await Promise.all(
    numbered(20).map(([key]) => getKey(connections, job.addresses.get("main.0"), { key })),
  );
  expect(counts).toEqual(Array(20).fill(100 * restarted.length));
});
