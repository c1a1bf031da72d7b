import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { pipeline, webhookSink } from "../../../src/index.js";
import { sinkChecks, testJob, testSink, testSource } from "../../../src/testing/index.js";
import { jsonLinesOf, startMillrace } from "../../support/command.js";
import { tempFolder } from "../../support/temp-folder.js";
import { startReceiver } from "./receiver.js";

/** Sends the values in one turn, and returns the dead letters. */
async function post(url, options, values = [1]) {
  const [app, source, letters] = [pipeline("test"), testSource(), testSink()];
  app.read("in", source).write("hook", webhookSink(url, options)).deadLetters.write("letters", letters);
  const job = await testJob(app);
  await job.sendAll(
    source,
    values.map((value) => ({ value, timestamp: 0 })),
  );
  await job.finish();
  return letters.values;
}

describe("a receiver that remembers keys gets each record once", () => {
  const fixture = async () => {
    const { origin, accepted, up, down } = await startReceiver(({ body }) => (body.includes("refused") ? 422 : 200));
    const read = () => Array.from(accepted.values(), (body) => JSON.parse(body));
    return { sink: () => webhookSink(origin), read, up, down, refusedText: "refused" };
  };
  for (const { name, run } of sinkChecks(fixture)) {
    // After a restore it gets new keys, as the docs say.
    const check = /gone back/.test(name)
      ? sinkChecks(fixture, { guarantee: "at-least-once" }).find((other) => other.name === name).run
      : run;
    test(name, async () => expect(await check()).toBe("passed"));
  }
});

test.each([
  ["json", {}, "application/json", ['{"é":1}', "12345678901234567890", '"a\\nb"']],
  ["json-array", { maxRecords: 2 }, "application/json", ['[{"é":1},12345678901234567890]', '["a\\nb"]']],
  ["ndjson", {}, "application/x-ndjson", ['{"é":1}\n12345678901234567890\n"a\\nb"\n']],
])("the format %s", async (format, limits, type, bodies) => {
  const { origin, requests } = await startReceiver();
  const headers = ({ body, idempotencyKey }) => ({ "X-Signature": `${Buffer.byteLength(body)} ${idempotencyKey}` });
  await post(`${origin}/in?a=1`, { format, headers, ...limits }, [{ é: 1 }, 12345678901234567890n, "a\nb"]);
  expect(requests.map(({ body }) => body)).toEqual(bodies);
  expect(new Set(requests.map(({ key }) => key)).size).toBe(bodies.length);
  for (const { method, url, headers, key } of requests) {
    expect([method, url, headers["content-type"]]).toEqual(["POST", "/in?a=1", type]);
    expect(headers["x-signature"]).toBe(`${headers["content-length"]} ${key}`);
  }
});

test("a request is sent again as it was, after errors, silence and a cut, and no sooner than Retry-After", async () => {
  const answers = [
    (response) => response.writeHead(429, { "retry-after": "0.2" }).end(),
    (response) =>
      response.writeHead(503, { date: new Date(0).toUTCString(), "retry-after": new Date(1000).toUTCString() }).end(),
    (response) => response.writeHead(500, { "retry-after": "whenever" }).end(),
    () => {},
    (response) => response.destroy(),
    // The status decides, though the body never ends.
    (response) => response.writeHead(200).write("o"),
  ];
  const { origin, requests } = await startReceiver(
    (_, response, nth) => void answers[nth - 1]?.(response) ?? (nth > 6 && 200),
  );
  await post(origin, { timeout: "500ms" });
  expect(requests.length).toBeGreaterThanOrEqual(6);
  expect(new Set(requests.map(({ key, body }) => key + body)).size).toBe(1);
  // Load can only lengthen a wait.
  expect(requests[1].atMs - requests[0].atMs).toBeGreaterThan(190);
  expect(requests[2].atMs - requests[1].atMs).toBeGreaterThan(990);
});

test("a refused request's records are dead letters with the server's words, but with no secret", async () => {
  const { origin } = await startReceiver(({ url, headers, body }, response) =>
    body.includes("3") ? 200 : response.writeHead(400).end(`bad\n${url} ${headers.authorization.slice(7)}`),
  );
  const options = { format: "ndjson", maxRecords: 2, headers: { authorization: "Bearer open-sesame" } };
  const letters = await post(`${origin}/hooks/T0123SECRET?sig=abcdefgh`, options, [1, 2n, 3]);
  const error = `${origin} answered 400: bad /hooks/***?sig=*** ***`;
  expect(letters).toEqual([1, 2n].map((value) => ({ stage: "hook", key: "", timestamp: 0, value, error })));
});

test("a wrong address or token stops the job, and `statuses` overrules", async () => {
  const { origin } = await startReceiver(({ body }) => Number(body));
  await expect(post(origin, {}, [401])).rejects.toThrow(`${origin} answered 401. Nothing is lost`);
  await expect(post(origin, { statuses: { 400: "stop" } }, [400])).rejects.toThrow("answered 400");
  const letters = await post(origin, { statuses: { 404: "refuse", 409: "accept" } }, [404, 409]);
  expect(letters.map(({ value }) => value)).toEqual([404]);
});

test("only 307 and 308 within the origin are followed", async () => {
  const other = await startReceiver();
  const redirects = {
    "/a": [307, "b"],
    "/b": [308, "/c"],
    "/get": [302, "/c"],
    "/loop": [307, "/loop"],
    "/away": [307, other.origin],
  };
  const { origin, requests } = await startReceiver(({ url }, response) =>
    url in redirects ? response.writeHead(redirects[url][0], { location: redirects[url][1] }).end() : 200,
  );
  await post(`${origin.replace("//", "//ada:pw@")}/a`);
  const seen = requests.map(({ url, body, headers }) => [url, body, headers.authorization]);
  expect(seen).toEqual(["/a", "/b", "/c"].map((url) => [url, "1", `Basic ${btoa("ada:pw")}`]));
  await expect(post(`${origin}/away`)).rejects.toThrow(`answered 307, a redirect to ${other.origin}`);
  await expect(post(`${origin}/get`)).rejects.toThrow("answered 302");
  await expect(post(`${origin}/loop`)).rejects.toThrow("only up to 5 redirects");
  expect([requests.length, other.requests]).toEqual([3 + 1 + 1 + 6, []]);
});

test("mistakes in the options are named, and secrets are not", async () => {
  const { origin, requests } = await startReceiver();
  for (const [url, options, message] of [
    ["hooks/SECRET", {}, "give it an http or https URL"],
    [origin, { format: "xml" }, 'the format "xml" is unknown'],
    [origin, { maxRecords: 5 }, "for batches add `format"],
    [origin, { timeout: 0 }, "`timeout` must be from 1ms to 1d"],
    [origin, { statuses: { 409: "ok" } }, "`statuses` gives a status one of"],
    [origin, { retries: 3 }, 'there is no option "retries"'],
    [origin, { headers: { token: undefined } }, 'the header "token" is undefined'],
    [origin, { headers: () => ({ token: "SECRET\n" }) }, 'the header "token" has a character'],
    [origin, { headers: new Headers({ token: "SECRET" }) }, "must be a plain object"],
    [origin, { headers: { "Idempotency-Key": "a" } }, "itself; leave that out"],
  ]) {
    const error = await post(url, options).catch((error) => error);
    expect([error.code, error.message]).toEqual(["FIX_USAGE", expect.stringContaining(message)]);
    expect(error.message).not.toContain("SECRET");
  }
  expect(requests).toEqual([]);
});

const PIPELINE = `
import { fileSink, fileSource, pipeline, webhookSink } from "millrace";
const app = pipeline("hooks");
const { deadLetters } = app.read("in", fileSource("in.ndjson")).write("hook", webhookSink(process.env.HOOK));
deadLetters.map(({ value }) => value).write("refused", fileSink("refused.ndjson"));
export default app;`;

test("across kill -9 and an outage, each record has one key, and is taken or a dead letter once", async () => {
  const records = Array.from({ length: 100 }, (_, n) => ({ n }));
  const isRefused = ({ n }) => n % 25 === 24;
  const cwd = tempFolder({
    "job.mjs": PIPELINE,
    "in.ndjson": records.map((record) => JSON.stringify(record)).join("\n"),
  });
  // Just as a record has been taken, and just after one has been refused.
  const kills = new Set([30, 50]);
  let hasBeenDown = false;
  let job: ReturnType<typeof startMillrace>;
  const { origin, requests, accepted, up, down } = await startReceiver(({ body }) => {
    const record = JSON.parse(body);
    if (kills.delete(record.n)) job.child.kill("SIGKILL");
    if (record.n === 80 && !hasBeenDown) hasBeenDown = down();
    return isRefused(record) ? 422 : 200;
  });
  const start = () =>
    (job = startMillrace("run job.mjs --state state", { cwd, env: { HOOK: `${origin}/T0123SECRET` } }));
  for (const _ of [1, 2]) expect((await start().outcome).signal).toBe("SIGKILL");
  start();
  await expect.poll(() => job.printed.stderr, { timeout: 50_000 }).toContain("It keeps trying");
  await hasBeenDown;
  await up();
  const { status, stderr } = await job.outcome;
  expect([status, stderr.includes("SECRET")]).toEqual([0, false]);
  expect(requests.length).toBeGreaterThan(records.length);
  expect(new Set(requests.map(({ key, body }) => key + body)).size).toBe(records.length);
  expect(Array.from(accepted.values(), (body) => JSON.parse(body))).toEqual(
    records.filter((record) => !isRefused(record)),
  );
  expect(jsonLinesOf(readFileSync(join(cwd, "refused.ndjson"), "utf8"))).toEqual(records.filter(isRefused));
});
