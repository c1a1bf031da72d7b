import { readFileSync } from "node:fs";
import { request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { IngestReader } from "../../../src/connectors/grpc-source/ingest-reader.js";
import { httpSource, pipeline } from "../../../src/index.js";
import { testSink } from "../../../src/testing/index.js";
import { authority } from "../../rpc/servers.js";
import { jsonLinesOf, startMillrace } from "../../support/command.js";
import { tempFolder } from "../../support/temp-folder.js";

const NDJSON = { "content-type": "application/x-ndjson" };

function post(url, body, headers = {}, options = {}) {
  return new Promise((resolve, reject) => {
    const all = { method: "POST", headers: { "content-type": "application/json", ...headers }, ...options };
    const sending = (url.startsWith("https") ? secureRequest : plainRequest)(url, all, (response) => {
      const answerOf = (pieces) => ({ status: response.statusCode, ...JSON.parse(Buffer.concat(pieces)) });
      response.toArray().then(answerOf).then(resolve, reject);
    });
    sending.on("error", reject).end(body);
  });
}

async function serve(options = {}, run = {}) {
  const [app, out, stopping] = [pipeline("p"), testSink(), new AbortController()];
  const job = { out: out.values };
  job.address = await new Promise((onListening, reject) => {
    app.read("in", httpSource({ listen: "127.0.0.1:0", onListening, ...options })).write("out", out);
    job.done = app.run({ signal: stopping.signal, ...run });
    job.done.catch(reject);
  });
  job.stop = () => {
    stopping.abort();
    return job.done;
  };
  onTestFinished(() => job.stop().catch(() => {}));
  return Object.assign(job, { post: (...request) => post(`http://${job.address}/`, ...request) });
}

test("takes JSON and NDJSON as they are written, and refuses a request whole", async () => {
  const job = await serve({ time: "ts", schema: z.looseObject({ ts: z.string() }) });
  const record = (n) => `{"ts":"2024-01-01T00:00:00Z","n":${n}}`;
  const taken = [
    [record("12345678901234567890"), {}, 1],
    [
      `[\n  ${record(1)},\n  ${record(2).replace(",", ",\n")}\n]`,
      { "content-type": "Application/JSON; charset=UTF-8" },
      2,
    ],
    [`\ufeff${record(3)}\r\n\r\n${record(4)}`, NDJSON, 2],
    [gzipSync(record(5)), { "content-encoding": "gzip", expect: "100-continue" }, 1],
    ["[]", {}, 0],
  ];
  for (const [body, headers, accepted] of taken) {
    expect(await job.post(body, headers)).toEqual({ status: 200, accepted, duplicates: 0 });
  }
  const good = record(0);
  const refused = [
    [`${good}\n\n{oops\n`, NDJSON, 400, /^record 2: not valid JSON/, 3],
    [`[${good},\n{"n":1}]`, {}, 400, /^record 2: .*no field "ts"/, 2],
    [`[${good},{"ts":1704067200000}]`, {}, 400, /^record 2: the field "ts" fails the schema/, 1],
    [good.replace("2024", "2999"), {}, 400, /further ahead/, 1],
    [`[${good},`, {}, 400, /the body ends in the middle/, 1],
    [Buffer.from(record('"\xff"'), "latin1"), {}, 400, /not UTF-8/, 1],
    ["", {}, 400, /empty/],
    [good, { "content-encoding": "gzip" }, 400, /not gzip/],
    [good, { "idempotency-key": "k".repeat(257) }, 400, /1 to 256/],
    [good, { "idempotency-key": ["a", "b"] }, 400, /give one/],
    [good, { origin: "https://example.test" }, 403, /web pages/],
    [" ".repeat(5 << 20), {}, 413, /4 MiB/],
    [" ".repeat(5 << 20), { "transfer-encoding": "chunked" }, 413, /4 MiB/],
    [gzipSync(" ".repeat(5 << 20)), { "content-encoding": "gzip" }, 413, /4 MiB/],
    [`${good}\n`.repeat(10_001), NDJSON, 413, /at most 10000 records/],
    [record(`"${"x".repeat(1 << 20)}"`), {}, 413, /1 MiB/, 1],
    [good, { "content-type": "application/x-www-form-urlencoded" }, 415, /not application\/json/],
    [good, { "content-type": "application/json; charset=latin1" }, 415, /UTF-8/],
    [good, { "content-encoding": "br" }, 415, /not gzip or none/],
  ];
  for (const [body, headers, status, error, line] of refused) {
    expect(await job.post(body, headers)).toEqual({ status, error: expect.stringMatching(error), line });
  }
  expect((await job.post("", {}, { method: "GET" })).status).toBe(405);
  await job.stop();
  expect(job.out.map(({ n }) => n)).toEqual([12345678901234567890n, 1, 2, 3, 4, 5]);
});

test("a key counts once, at once and after a restart, and is refused for another body", async () => {
  const state = join(tempFolder(), "state");
  const first = await serve({}, { state });
  const key = { "idempotency-key": "order 1" };
  const racing = await Promise.all([1, 2, 3].map(() => first.post("[1,2]", key)));
  expect(racing.map(({ accepted, duplicates }) => `${accepted} ${duplicates}`).sort()).toEqual(["0 2", "0 2", "2 0"]);
  await first.stop();
  expect(first.out).toEqual([1, 2]);

  const second = await serve({}, { state });
  expect(await second.post("[1,2]", { "idempotency-key": '"order 1"' })).toMatchObject({ accepted: 0, duplicates: 2 });
  for (const _ of [1, 2]) expect(await second.post("[1,3]", key)).toMatchObject({ status: 422 });
  expect(await second.post("[1,2]", { "idempotency-key": "order 2" })).toMatchObject({ accepted: 2 });
  expect(await second.post("[1,2]")).toMatchObject({ accepted: 2 });
});

test("it asks for the job's token and certificates, and without them stays on loopback", async () => {
  const { ca, sign } = authority();
  const [own, theirs] = [sign("server"), sign("client")];
  const { address } = await serve({}, { security: { token: "s3cret", tls: { ca, ...own } } });
  const trusting = { ca: readFileSync(ca), agent: false };
  const known = { ...trusting, cert: readFileSync(theirs.cert), key: readFileSync(theirs.key) };
  const send = (headers, tls) => post(`https://${address}/`, "{}", headers, tls);
  expect(await send({}, known)).toMatchObject({ status: 401, error: expect.stringMatching(/needs its token/) });
  expect((await send({ authorization: "Bearer guess" }, known)).status).toBe(401);
  expect((await send({ authorization: "Bearer s3cret" }, known)).status).toBe(200);
  await expect(send({ authorization: "Bearer s3cret" }, trusting)).rejects.toThrow();
  await expect(serve({ listen: "0.0.0.0:0" })).rejects.toThrow(/not a loopback address/);
  await expect(serve({ listen: address })).rejects.toThrow(/the port is in use/);
});

test("invariant 1 and 8: nothing is answered before its commit, and a job that is behind says 429", async () => {
  let address = "";
  const source = httpSource({ listen: "127.0.0.1:0", onListening: (taken) => (address = taken) });
  const context = {
    positions: new Map(),
    share: { index: 0 },
    state: new Map(),
    prepare: () => [],
    wake() {},
  };
  const reader = await source.open(context);
  onTestFinished(() => reader.close());
  const submit = vi.spyOn(IngestReader.prototype, "submit");
  onTestFinished(() => submit.mockRestore());
  const clock = vi.spyOn(performance, "now").mockReturnValue(0);
  onTestFinished(() => clock.mockRestore());
  const statuses = [];
  const send = (body) => post(`http://${address}/`, body, NDJSON).then(({ status }) => statuses.push(status));
  const large = `{}${" ".repeat((4 << 20) - 2)}`;
  const waiting = Array.from({ length: 6 }, () => send(large));
  await expect.poll(() => submit.mock.calls.length, { timeout: 20_000 }).toBe(6);
  await send("{}");
  expect(statuses).toEqual([429]);

  reader.poll("").committed();
  await Promise.race(waiting);
  clock.mockReturnValue(5001);
  await send("{}");
  await reader.close();
  await Promise.all(waiting);
  expect(statuses).toEqual([429, 200, 429, 503, 503, 503, 503, 503]);
});

test("after kill -9 under load, on several workers, every acknowledged record counts once", async () => {
  const cwd = tempFolder({
    "job.mjs": `
      import { fileSink, httpSource, pipeline } from "millrace";
      const app = pipeline("p");
      const onListening = () => console.log(String(process.pid));
      app.read("in", httpSource({ listen: process.env.AT, onListening })).write("out", fileSink("out.ndjson"));
      export default app;`,
  });
  const probe = await serve();
  await probe.stop();
  const job = startMillrace("run job.mjs --state state --token s3cret --isolate", { cwd, env: { AT: probe.address } });
  await expect.poll(() => job.printed.stdout, { timeout: 30_000 }).toMatch(/\n/);
  const url = `http://${probe.address}/`;
  expect((await post(url, "{}")).status).toBe(401);

  const [requests, size] = [400, 5];
  let [next, acknowledged, failures] = [0, 0, 0];
  const sender = async () => {
    for (let n = next++; n < requests; n = next++) {
      const body = JSON.stringify(Array.from({ length: size }, (_, index) => ({ id: n * size + index })));
      const headers = { authorization: "Bearer s3cret", "idempotency-key": `request ${n}` };
      while ((await post(url, body, headers).catch(() => ({}))).status !== 200) {
        failures++;
        await new Promise((resolve) => setTimeout(resolve, 100));
      }
      if (++acknowledged === requests / 2) process.kill(Number.parseInt(job.printed.stdout, 10), "SIGKILL");
    }
  };
  await Promise.all(Array.from({ length: 16 }, sender));
  const first = JSON.stringify([0, 1, 2, 3, 4].map((id) => ({ id })));
  const again = await post(url, first, { authorization: "Bearer s3cret", "idempotency-key": "request 0" });
  expect(again).toEqual({ status: 200, accepted: 0, duplicates: size });
  job.child.kill("SIGTERM");
  expect((await job.outcome).status).toBe(0);
  expect(failures).toBeGreaterThan(0);
  const ids = jsonLinesOf(readFileSync(join(cwd, "out.ndjson"), "utf8")).map(({ id }) => id);
  expect(ids.sort((a, b) => a - b)).toEqual([...Array(requests * size).keys()]);
});
