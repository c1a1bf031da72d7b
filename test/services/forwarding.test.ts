import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { connect } from "../../src/client/index.js";
import { planLayout } from "../../src/engine/layout.js";
import { Connections } from "../../src/rpc/connections.js";
import { ingestService } from "../../src/rpc/ingest/service.js";
import { startServer } from "../../src/rpc/server.js";
import { subscribeService } from "../../src/rpc/subscribe/service.js";
import { numbers, relay, serve, take } from "./served.js";

/** A client of a process that hosts none of the job's shards. */
async function bystander(addressOf, retryFor = "30s") {
  const topology = relay().topology();
  const layout = planLayout(topology, { shards: 1, isolate: false });
  const job = { topology, layout, directory: { isLocal: () => false, addressOf: () => addressOf(server.address) } };
  const connections = new Connections();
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
    sender.add(n);
    if (n === 3000) await sender.flush();
    if (n === 6000) await job.restart();
  }
  await sender.close();
  expect((await results).map(({ value }) => value)).toEqual(numbers(10_001));
});

test("the owner's refusals are passed on", async () => {
  const job = await serve(relay({ schema: z.number().refine((n) => n !== 5000) }));
  const client = await bystander(() => job.address);
  await expect(client.send([{ value: 1 }, { value: 5000 }])).rejects.toMatchObject({ record: 1 });
  const sender = client.sender();
  for (const n of numbers(9000)) sender.add(n);
  await expect(sender.flush()).rejects.toMatchObject({ status: "INVALID_ARGUMENT", record: 5000 });
  await expect(take(client.subscribe({ from: "000000000000-0" }), 1)).rejects.toMatchObject({ status: "OUT_OF_RANGE" });
});

test.each([
  ["is down", () => undefined],
  ["is wrongly thought to be the process itself", (own) => own],
])("when the owner %s, calls are UNAVAILABLE", async (_, addressOf) => {
  const client = await bystander(addressOf, 0);
  const sender = client.sender();
  sender.add(1);
  for (const { reason } of await Promise.allSettled([client.send([]), sender.flush(), take(client.subscribe(), 1)])) {
    expect(reason).toMatchObject({ status: "UNAVAILABLE", message: expect.stringContaining("is not running") });
  }
});
