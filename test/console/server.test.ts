import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { serve } from "../../src/console/server.js";
import { textReply } from "../../src/console/server-routes.js";
import { WatchedJob } from "../../src/console/watched-job.js";
import { MillraceError } from "../../src/model/errors.js";
import { authority, isInstalled } from "../rpc/servers.js";
import { ask } from "./requests.js";

async function start(security = {}, listen = "127.0.0.1:0") {
  const routes = {
    "/data": (query) => textReply(200, `secret ${query.get("key")}`),
    "/mistaken": () => Promise.reject(new MillraceError("FIX_USAGE", "no such stage")),
    "/broken": () => {
      throw new Error("the shard is down");
    },
  };
  const server = await serve({ listen, security, routes, openRoutes: { "/healthz": () => textReply(200, "alive") } });
  onTestFinished(() => server.close());
  const get = (path, options) => ask(server.url, { path, ...options });
  return { url: server.url, get, statusOf: async (path, options) => (await get(path, options)).status };
}

test("it answers GET and HEAD, and nothing else", async () => {
  const { get } = await start();
  expect(await get("/data?key=%C3%A9?")).toMatchObject({ status: 200, body: "secret é?\n" });
  expect(await get("/data?key=%C3%A9", { method: "HEAD" })).toMatchObject({
    body: "",
    headers: { "content-length": "10" },
  });
  for (const method of ["POST", "PUT", "DELETE", "OPTIONS"]) {
    expect(await get("/data", { method })).toMatchObject({ status: 405, headers: { allow: "GET, HEAD" } });
  }
});

test("every answer forbids outside content, framing and referrers", async () => {
  const { get } = await start();
  const statuses = { "/data": 200, "/mistaken": 400, "/broken": 503, "/other": 404, "//": 404, "/%": 404 };
  for (const [path, status] of Object.entries(statuses)) {
    const { headers, ...answer } = await get(path);
    expect(answer.status, path).toBe(status);
    expect(headers["content-security-policy"]).toMatch(/^default-src 'none';(?!.*(unsafe|\*)).*frame-ancestors 'none'/);
    expect(headers).toMatchObject({ "referrer-policy": "no-referrer", "x-content-type-options": "nosniff" });
  }
});

test.each([{}, { token: "t" }])("on loopback it goes only by loopback's names, with %o", async (security) => {
  const { statusOf } = await start(security);
  const withHost = (host) => statusOf("/data", { headers: { host, authorization: "Bearer t" } });
  for (const host of ["localhost:8080", "LOCALHOST", "127.0.0.1:1", "[::1]:7401"])
    expect(await withHost(host), host).toBe(200);
  for (const host of ["other.example", "127.0.0.1.example", "localhost.example:1", "localhost@other", "192.0.2.1"]) {
    expect(await withHost(host), host).toBe(403);
  }
});

test("a token is taken as a bearer or as a password, and never from the URL", async () => {
  const { get, statusOf } = await start({ token: "se:same" });
  expect(await statusOf("/data", { headers: { authorization: "Bearer se:same" } })).toBe(200);
  expect(await statusOf("/data", { auth: "anyone:se:same" })).toBe(200);
  for (const wrong of [{}, { auth: "se:same" }, { auth: "anyone:" }, { headers: { authorization: "Bearer se" } }]) {
    const refusal = { status: 401, headers: { "www-authenticate": expect.stringMatching(/^Basic /) } };
    expect(await get("/data?token=se:same", wrong)).toMatchObject(refusal);
  }
  expect([await statusOf("/healthz"), await statusOf("/other")]).toEqual([200, 401]);
});

test.each([{}, { insecure: true }])("beyond loopback it needs a token, and %o is not one", async (security) => {
  await expect(start(security, "0.0.0.0:0")).rejects.toThrow(/0\.0\.0\.0:0 is not a loopback address; give --token/);
});

test("a port that is in use is named", async () => {
  const { host } = new URL((await start()).url);
  await expect(start({}, host)).rejects.toThrow(`cannot listen on ${host}: the port is in use`);
});

test.runIf(isInstalled("openssl"))("under mutual TLS, only the probes need no certificate", async () => {
  const { ca, sign, selfSign } = authority();
  const { statusOf } = await start({ tls: { ...sign("job"), ca } });
  const as = (files) =>
    Object.fromEntries(Object.entries({ ...files, ca }).map(([name, path]) => [name, readFileSync(path)]));
  expect(await statusOf("/data", as(sign("client")))).toBe(200);
  expect(await statusOf("/data", as(selfSign("stranger"))).catch(() => "cut off")).not.toBe(200);
  expect([await statusOf("/data", as({})), await statusOf("/healthz", as({}))]).toEqual([403, 200]);
});

test("viewers share one reading of the job", async () => {
  const job = new WatchedJob();
  await expect(job.vitals()).rejects.toThrow("the job is starting");
  let readings = 0;
  job.attach({ vitals: async () => ({ atMs: ++readings }) });
  expect(await Promise.all([job.vitals(), job.vitals(), job.vitals()])).toEqual([
    { atMs: 1 },
    { atMs: 1 },
    { atMs: 1 },
  ]);
});
