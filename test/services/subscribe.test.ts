import { expect, test } from "vitest";
import { grpcSink } from "../../src/connectors/grpc-sink/index.js";
import { fromProtoValue } from "../../src/rpc/json-value.js";
import { SUBSCRIBE } from "../../src/rpc/subscribe/protocol.js";
import { numbers, relay, serve, take } from "./served.js";

const send = (job, values) => job.client.send(values.map((value) => ({ value })));

function subscribe(job, request) {
  const { path, requestSerialize, responseDeserialize } = SUBSCRIBE;
  const client = job.connections.client(job.address);
  const call = client.makeServerStreamRequest(path, requestSerialize, responseDeserialize, request);
  return call.on("error", () => {});
}

test("every cursor resumes just after its result, also after a restart", async () => {
  const job = await serve(relay());
  const values = numbers(40).map((n) => `${n}`.padEnd(n % 7 === 0 ? 70_000 : 1));
  for (let start = 0, size = 1; start < 40; start += size++) await send(job, values.slice(start, start + size));
  const results = await job.results(40);
  expect(results.map(({ value }) => value)).toEqual(values);
  await job.restart();
  for (let done = 1; done < 40; done++) {
    expect(await job.results(40 - done, results[done - 1].cursor)).toEqual(results.slice(done));
  }
});

test("newest starts with the next result, and misses none that is committed while it reconnects", async () => {
  const job = await serve(relay());
  await send(job, ["old"]);
  await job.results(1);
  const batches = job.client.subscribe({ from: "newest" }).batches()[Symbol.asyncIterator]();
  expect((await batches.next()).value.values).toEqual([]);
  await job.restart();
  await send(job, ["new"]);
  await job.results(2);
  expect((await batches.next()).value.values).toEqual(["new"]);
  await batches.return();
});

test("results can be had as messages", async () => {
  const job = await serve(relay());
  await send(job, [{ user: "ada", n: [1] }]);
  const [, { json, values }] = await take(subscribe(job, { asValues: true }), 2);
  expect([json, values.map(fromProtoValue)]).toEqual([[], [{ user: "ada", n: [1] }]]);
});

test("a cursor that retention has passed is told how many results it missed", async () => {
  const job = await serve(relay({}, { retainBytes: 3500 }));
  const padded = (n) => `${n}`.padEnd(1000);
  await send(job, [padded(0)]);
  const [{ cursor }] = await job.results(1);
  for (const n of numbers(9, 1)) await send(job, [padded(n)]);
  await job.restart();
  expect(await job.values(3)).toEqual([7, 8, 9].map(padded));
  const message = expect.stringMatching(`^6 results after ${cursor} were missed`);
  await expect(job.results(1, cursor)).rejects.toMatchObject({ status: "OUT_OF_RANGE", message });
});

test("old results go", async () => {
  const job = await serve(relay({}, { retainFor: "1ms" }));
  await send(job, ["old"]);
  await job.restart();
  await send(job, ["new"]);
  const [start] = await take(job.client.subscribe().batches(), 1);
  expect(start.cursor).toMatch(/-[12]$/);
});

test("a cursor that is not this sink's is refused", async () => {
  const [job, other] = [await serve(relay()), await serve(relay())];
  for (const each of [job, other]) await send(each, [1, 2]);
  const [{ cursor }] = await other.results(1);
  const refusal = (status, text) => ({ status, message: expect.stringContaining(text) });
  await expect(job.results(1, cursor)).rejects.toMatchObject(refusal("OUT_OF_RANGE", "another job's state"));
  await expect(other.results(1, `${cursor}0`)).rejects.toMatchObject(refusal("OUT_OF_RANGE", "past the sink's 2"));
  await expect(job.results(1, "latest")).rejects.toMatchObject(refusal("INVALID_ARGUMENT", '"latest" is not'));
  await expect(take(job.client.subscribe({ sink: "x" }), 1)).rejects.toMatchObject(refusal("NOT_FOUND", "has out"));
});

test("a subscriber that does not read holds up nobody, and nothing is queued for it", async () => {
  const inflate = (stream) => stream.map((n) => `${n}`.padEnd(100_000));
  const job = await serve(relay({}, { retainBytes: 2 << 20 }, inflate));
  const stalled = job.client.subscribe().batches()[Symbol.asyncIterator]();
  await stalled.next();
  const reading = job.client.subscribe()[Symbol.asyncIterator]();
  for (let first = 0; first < 400; first += 10) {
    await send(job, numbers(10, first));
    for (const n of numbers(10, first)) expect(Number((await reading.next()).value.value)).toBe(n);
  }
  await reading.return();

  // Of 40 MB, it finds only what its own buffers took in, with no gap, and then learns what it missed.
  const received = [];
  const readOn = async () => {
    for await (const { values } of stalled) if (received.push(...values.map(Number)) === 400) break;
  };
  const error = await readOn().catch((error) => error);
  expect(received).toEqual(numbers(received.length));
  expect(received.length).toBeLessThan(150);
  expect(error.message).toMatch(new RegExp(`^\\d+ results after \\w+-${received.length} were missed`));
});

test("options are checked", () => {
  expect(() => grpcSink({ retain: "1d" })).toThrow(/no option "retain"/);
  expect(() => grpcSink({ retainBytes: "1GB" })).toThrow(/positive number/);
});
