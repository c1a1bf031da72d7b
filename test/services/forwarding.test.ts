import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { connect } from "../../src/client/index.js";
import { planLayout } from "../../src/engine/layout.js";
import { Connections } from "../../src/rpc/connections.js";
import { ingestService } from "../../src/rpc/ingest/service.js";
import { startServer } from "../../src/rpc/server.js";
import { subscribeService } from "../../src/rpc/subscribe/service.js";
import { relayTo } from "../rpc/servers.js";
import { numbers, relay, serve, take } from "./served.js";

/** A client of a process that hosts none of the job's shards. */
async function bystander(addressOf, retryFor = "30s") {
  const topology = relay().topology();
  const layout = planLayout(topology, { shards: 1, isolate: false });
  const job = { topology, layout, directory: { isLocal: () => false, addressOf: () => addressOf(server.address) } };
  // No ping gives an owner up within a test's time.
  const connections = new Connections({}, 600_000);
  const services = [ingestService(job, connections), subscribeService(job, connections)];
  const server = await startServer({ listen: "127.0.0.1:0", services });
  const client = connect(server.address, { retryFor });
  onTestFinished(async () => {
    client.close();
    await server.close();
    connections.close();
  });
  return client;
}

test("any process takes records and serves results, also while their owner restarts", async () => {
  const job = await serve(relay());
  const client = await bystander(() => job.address);
  const results = take(client.subscribe(), 10_001);
  await client.send([{ value: 0 }]);
  const sender = client.sender();
  for (const n of numbers(10_000, 1)) {
    sender.add({ value: n });
    if (n === 3000) await sender.flush();
    if (n === 6000) await job.restart();
  }
  await sender.close();
  expect((await results).map(({ value }) => value)).toEqual(numbers(10_001));
});

test("calls that were passed on to an owner that hangs go to its successor", async () => {
  const job = await serve(relay());
  const hanging = await relayTo(job.address);
  let owner = hanging.address;
  let lookups = 0;
  const client = await bystander(() => ++lookups && owner);
  const subscription = client.subscribe()[Symbol.asyncIterator]();
  const sender = client.sender();
  sender.add({ value: "before" });
  await Promise.all([sender.flush(), subscription.next()]);
  hanging.freeze();
  sender.add({ value: "streamed" });
  const calls = [sender.flush(), client.send([{ value: "sent" }])];
  const known = lookups;
  await expect.poll(() => lookups, { timeout: 10_000 }).toBeGreaterThan(known + 6);
  owner = job.address;
  await Promise.all(calls);
  const values = [await subscription.next(), await subscription.next()].map(({ value }) => value.value);
  expect(values.sort()).toEqual(["sent", "streamed"]);
});

test("the owner's refusals are passed on", async () => {
  const job = await serve(relay({ schema: z.number().refine((n) => n !== 5000) }));
  const client = await bystander(() => job.address);
  await expect(client.send([{ value: 1 }, { value: 5000 }])).rejects.toMatchObject({ record: 1 });
  const sender = client.sender();
  for (const n of numbers(9000)) sender.add({ value: n });
  await expect(sender.flush()).rejects.toMatchObject({ status: "INVALID_ARGUMENT", record: 5000 });
  await expect(take(client.subscribe({ from: "000000000000-0" }), 1)).rejects.toMatchObject({ status: "OUT_OF_RANGE" });
});

test.each([
  ["is down", () => undefined],
  ["is wrongly thought to be the process itself", (own) => own],
])("when the owner %s, calls are UNAVAILABLE", async (_, addressOf) => {
  const client = await bystander(addressOf, 0);
  const sender = client.sender();
  sender.add({ value: 1 });
  for (const { reason } of await Promise.allSettled([client.send([]), sender.flush(), take(client.subscribe(), 1)])) {
    expect(reason).toMatchObject({ status: "UNAVAILABLE", message: expect.stringContaining("is not running") });
  }
});
