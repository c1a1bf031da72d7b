import { expect, onTestFinished, test } from "vitest";
import { freeAddresses } from "../../scripts/faults/processes.js";
import { connect } from "../../src/client/index.js";
import { count } from "../../src/index.js";
import { relayTo } from "../rpc/servers.js";
import { numbers, relay, serve, take } from "./served.js";

test.each([
  ["ids of its own making", {}],
  ["a sequence", { producer: "p", sequence: 1 }],
])("with %s, a sender delivers each record once and in order while the job restarts", async (_, options) => {
  const job = await serve(relay());
  const results = job.values(30_000);
  const sender = job.client.sender(options);
  for (const n of numbers(30_000)) {
    if (!sender.add({ value: n })) await sender.ready();
    if (n % 7000 === 6999) await job.restart();
    else if (n % 1000 === 0) await new Promise(setImmediate);
  }
  const { accepted, duplicates } = await sender.close();
  expect(accepted + duplicates).toBe(30_000);
  expect(await results).toEqual(numbers(30_000));
});

test("given a list, a client passes over addresses that refuse or are silent, and moves on when its own fails", async () => {
  const job = await serve(relay());
  const [silent, first, second] = [await relayTo(job.address), await relayTo(job.address), await relayTo(job.address)];
  silent.freeze();
  const client = connect([...(await freeAddresses(1)), silent.address, first.address, second.address]);
  onTestFinished(() => client.close());
  const results = take(client.subscribe(), 2);
  const sender = client.sender();
  sender.add({ value: 1 });
  await sender.flush();
  first.freeze();
  for (const socket of first.sockets) socket.destroy();
  sender.add({ value: 2 });
  await sender.flush();
  expect((await results).map(({ value }) => value)).toEqual([1, 2]);
  expect(second.sockets).not.toEqual([]);
});

test("a list that is empty, misspelt, dead or refused says so", async () => {
  expect(() => connect([])).toThrow(/list of addresses is empty/);
  expect(() => connect("127.0.0.1:1", { token: "t" })).toThrow(/no option "token"; the options are security/);
  expect(() => connect(["127.0.0.1:1", "nonsense"])).toThrow(/"nonsense" is not an address/);
  const job = await serve(relay(), { security: { token: "right" } });
  const failureAt = (addresses) => {
    const client = connect(addresses, { retryFor: 0, security: { token: "wrong" } });
    return client
      .send([])
      .catch((error) => error)
      .finally(client.close);
  };
  const dead = await freeAddresses(2);
  expect((await failureAt(dead)).message).toMatch(/^none of the 2 addresses answers: nothing is listening at /);
  expect(await failureAt([dead[0], job.address])).toMatchObject({ status: "UNAUTHENTICATED" });
});

test("a record leaves with no flush", async () => {
  const job = await serve(relay());
  job.client.sender().add({ value: "alone" });
  expect(await job.values(1)).toEqual(["alone"]);
});

test("while the job is away, a sender's window fills and `send` waits", async () => {
  const job = await serve(relay());
  await job.stop();
  const sender = job.client.sender();
  let added = 1;
  while (sender.add({ value: "x".repeat(1000) }) && added < 100_000) added++;
  // The window is 16 MiB, and a record takes about 1,030 bytes.
  expect(added).toBeGreaterThan(16_000);
  expect(added).toBeLessThan(17_000);
  const sent = job.client.send([{ id: "a", value: 1 }]);
  await job.start();
  await sender.ready();
  expect([await sender.flush(), await sent]).toEqual([added, 1].map((accepted) => ({ accepted, duplicates: 0 })));
});

test("a refusal is final, and counts the record among all that the sender was given", async () => {
  const job = await serve(relay());
  const sender = job.client.sender();
  for (const n of numbers(6000)) sender.add({ json: n === 5000 ? "oops" : `${n}` });
  const refusal = {
    status: "INVALID_ARGUMENT",
    record: 5000,
    message: expect.stringMatching(/^record 5000: not valid/),
  };
  await expect(sender.flush()).rejects.toMatchObject(refusal);
  expect(() => sender.add({ value: 1 })).toThrow(/^record 5000/);
  await job.client.send([{ value: "next" }]);
  const { accepted } = sender.receipt;
  expect(await job.values(accepted + 1)).toEqual([...numbers(accepted), "next"]);
});

test("a refusal that overtakes many answers loses none of them", async () => {
  const job = await serve(relay({ timestamps: true }));
  const sender = job.client.sender();
  for (const n of numbers(300)) {
    sender.add({ value: n, timestamp: n === 299 ? undefined : n });
    sender.watermark(n);
  }
  await expect(sender.flush()).rejects.toMatchObject({ record: 299 });
  expect(sender.receipt).toEqual({ accepted: 299, duplicates: 0 });
});

test("a record on which a handler throws is named, although the requests before it fail with it", async () => {
  const unwrap = { processRecord: (ctx, { value }) => ctx.produce(value.n) };
  const job = await serve(relay({ timestamps: true }, {}, (stream) => stream.process("unwrap", unwrap)));
  const sender = job.client.sender();
  for (const n of numbers(50)) {
    sender.add({ value: n === 40 ? null : { n }, timestamp: n });
    sender.watermark(n);
  }
  await expect(sender.flush()).rejects.toMatchObject({ status: "FAILED_PRECONDITION", record: 40 });
});

test("a record that the job could only refuse is refused at once, and the sender goes on", async () => {
  const job = await serve(relay());
  const sender = job.client.sender();
  expect(() => sender.add({ value: "x".repeat(5 << 20) })).toThrow(/1 MiB/);
  for (const record of [1, null, { user: "ada" }]) expect(() => sender.add(record)).toThrow(/write it like \{ value/);
  for (const id of ["", "\ud800", 7]) expect(() => sender.add({ value: 1, id })).toThrow(/its id must be text/);
  expect(() => sender.add({ value: 1, id: "a", timestamp: new Date("never") })).toThrow(/is not a time/);
  sender.add({ value: 1 });
  expect(await sender.close()).toEqual({ accepted: 1, duplicates: 0 });
  expect(() => sender.add({ value: 2 })).toThrow(/closed/);
});

test("it gives up after retryFor, and at once on a wrong token", async () => {
  const job = await serve(relay(), { security: { token: "right" } });
  expect(await job.client.send([{ value: 1 }])).toEqual({ accepted: 1, duplicates: 0 });
  const stranger = connect(job.address, { security: { token: "wrong" }, retryFor: Number.POSITIVE_INFINITY });
  const impatient = connect(job.address, { security: { token: "right" }, retryFor: "50ms" });
  const attempts = (client) => {
    const sender = client.sender();
    sender.add({ value: 1 });
    return Promise.allSettled([client.send([]), sender.flush(), take(client.subscribe(), 1)]);
  };
  const statuses = async (client) => (await attempts(client)).map(({ reason }) => reason?.status);
  expect(await statuses(stranger)).toEqual(Array(3).fill("UNAUTHENTICATED"));
  await job.stop();
  expect(await statuses(impatient)).toEqual(Array(3).fill("UNAVAILABLE"));
  for (const client of [stranger, impatient]) client.close();
});

test("closing ends subscriptions, and fails what has not been delivered", async () => {
  const job = await serve(relay());
  const stopping = new AbortController();
  const [signalled, open] = [take(job.client.subscribe({ signal: stopping.signal }), 9), job.values(9)];
  stopping.abort();
  expect(await signalled).toEqual([]);
  await job.stop();
  const sender = job.client.sender();
  sender.add({ value: 1 });
  const flushed = sender.flush();
  job.client.close();
  await expect(flushed).rejects.toMatchObject({ status: "CANCELLED" });
  expect(await open).toEqual([]);
});

test("an answered record is in what `get` and `list` show", async () => {
  const job = await serve(relay({}, {}, (stream) => stream.keyBy((n) => n % 1500).aggregate("n", { count: count() })));
  await job.client.send(numbers(3000).map((value) => ({ value })));
  expect([await job.client.get("7"), await job.client.get("none")]).toMatchObject([{ count: 2 }, undefined]);
  const keys = (await take(job.client.list(), 9999)).map(({ key }) => Number(key));
  expect(keys.sort((a, b) => a - b)).toEqual(numbers(1500));
});
