import { once } from "node:events";
import { connect } from "node:http2";
import { status } from "@grpc/grpc-js";
import { service as health } from "grpc-health-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../src/engine/host.js";
import { MillraceError } from "../../src/model/errors.js";
import { describeFailure, isAuthenticationFailure } from "../../src/rpc/call-failure.js";
import { mayListenOn } from "../../src/rpc/listener.js";
import { MAX_MESSAGE_BYTES, RpcError, unary } from "../../src/rpc/method.js";
import { GET } from "../../src/rpc/query/protocol.js";
import { tempFolder } from "../support/temp-folder.js";
import { authority, calling, isInstalled, relayTo, serving } from "./servers.js";

const answering = (handler) => ({ definition: { get: GET }, implementation: { get: unary(handler) } });
const echo = answering(async ({ key }) => ({ json: key }));
const ask = async (connections, { address }, key = "hello") =>
  (await connections.call(address, GET, { key }, 10_000)).json;
const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable("the call succeeded"),
    (error) => error,
  );

describe("calls", () => {
  test.each([
    [new RpcError(status.NOT_FOUND, "no such thing"), status.NOT_FOUND, "no such thing"],
    [new MillraceError("FIX_INPUT", "a bad record"), status.INVALID_ARGUMENT, "a bad record"],
    [new TypeError("100% wrong: 日本 \ud800"), status.INTERNAL, "100% wrong: 日本 \ufffd"],
    ["x".repeat(100_000), status.INTERNAL, `${"x".repeat(2000)}…`],
  ])("what a handler throws is a status, and the next call is served (%#)", async (thrown, code, details) => {
    const server = await serving([
      answering(async ({ key }) => (key === "bad" ? Promise.reject(thrown) : { json: key })),
    ]);
    const connections = calling();
    await expect(ask(connections, server, "bad")).rejects.toMatchObject({ code, details });
    expect(await ask(connections, server)).toBe("hello");
  });

  test("a message that is too large, or is not protobuf, harms no other", async () => {
    const [server, connections] = [await serving([echo]), calling()];
    const garbage = { ...GET, requestSerialize: () => Buffer.from([0x0a, 0x7f, 1]) };
    const outcomes = await Promise.all([
      failureOf(ask(connections, server, "x".repeat(MAX_MESSAGE_BYTES))),
      failureOf(connections.call(server.address, garbage, {}, 10_000)),
      ask(connections, server, "x".repeat(MAX_MESSAGE_BYTES - 5)).then((json) => json.length),
    ]);
    expect(outcomes).toMatchObject([
      { code: status.RESOURCE_EXHAUSTED },
      { code: status.INTERNAL },
      MAX_MESSAGE_BYTES - 5,
    ]);
  });

  test("the flow-control windows hold a channel's whole credit", async () => {
    const session = connect(`http://${(await serving([echo])).address}`);
    onTestFinished(() => session.destroy());
    const [settings] = await once(session, "remoteSettings");
    expect(settings.initialWindowSize).toBeGreaterThanOrEqual(2 * DEFAULT_LIMITS.creditBytes);
    await expect.poll(() => session.state.remoteWindowSize).toBe(settings.initialWindowSize);
  });

  test("proxy variables are ignored", async () => {
    const server = await serving([echo]);
    const proxy = await relayTo(server.address);
    for (const name of ["grpc_proxy", "https_proxy", "http_proxy"]) vi.stubEnv(name, `http://${proxy.address}`);
    for (const name of ["no_grpc_proxy", "no_proxy"]) vi.stubEnv(name, "");
    onTestFinished(() => vi.unstubAllEnvs());
    expect(await ask(calling(), server)).toBe("hello");
    expect(proxy.sockets).toEqual([]);
  });

  test("closing lets a call finish, cuts one that hangs, and frees the port", async () => {
    const releases = new Map();
    const server = await serving([answering(({ key }) => new Promise((resolve) => releases.set(key, resolve)))]);
    const connections = calling();
    const [quick, hung] = [ask(connections, server, "quick"), failureOf(ask(connections, server, "hung"))];
    await expect.poll(() => releases.size).toBe(2);
    const closed = server.close();
    releases.get("quick")({ json: "done" });
    await closed;
    expect([await quick, (await hung).code]).toEqual(["done", status.UNAVAILABLE]);
    expect(await ask(calling(), await serving([echo], {}, server.address))).toBe("hello");
  });
});

describe("addresses", () => {
  test("one that is not loopback is refused without protection", async () => {
    await expect(serving([echo], {}, "0.0.0.0:0")).rejects.toThrow(/not a loopback.*--token.*mutual TLS.*--insecure/);
  });

  test("the rule takes a token, mutual TLS or insecure, but not TLS alone", () => {
    for (const ip of ["127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"]) expect(mayListenOn(ip, {}), ip).toBe(true);
    const pair = { cert: "c", key: "k" };
    const securities = [
      {},
      { insecure: false },
      { tls: pair },
      { token: "t" },
      { tls: { ...pair, ca: "a" } },
      { insecure: true },
    ];
    for (const ip of ["0.0.0.0", "::", "192.0.2.1", "::ffff:192.0.2.1", "128.0.0.1"]) {
      expect(
        securities.map((security) => mayListenOn(ip, security)),
        ip,
      ).toEqual([false, false, false, true, true, true]);
    }
  });

  test.each(["7400", ":7400", "127.0.0.1", "127.0.0.1:65536", "http://127.0.0.1:1", "::1:7400", "[x]:1", ""])(
    "%j is not one",
    async (address) => {
      await expect(serving([echo], {}, address)).rejects.toThrow(/is not an address; write HOST:PORT/);
      expect(() => calling().client(address)).toThrow(/is not an address/);
    },
  );

  test("a busy port is named", async () => {
    const { address } = await serving([echo]);
    await expect(serving([echo], {}, address)).rejects.toThrow(`cannot listen on ${address}: the port is in use`);
  });
});

describe("a token", () => {
  test("is needed for every call but a health check", async () => {
    const handler = vi.fn(async () => ({ json: "secret" }));
    const server = await serving([answering(handler)], { token: "sesame" });
    for (const token of [undefined, "sesam", "sesame2", "SESAME"]) {
      await expect(ask(calling({ token }), server)).rejects.toMatchObject({ code: status.UNAUTHENTICATED });
    }
    expect(handler).not.toHaveBeenCalled();
    expect(await ask(calling({ token: "sesame" }), server)).toBe("secret");

    const check = (service) => calling().call(server.address, health.Check, { service }, 10_000);
    for (const service of ["", "millrace.v1.Query"]) expect(await check(service)).toEqual({ status: "SERVING" });
    await expect(check("millrace.v1.Ingest")).rejects.toMatchObject({ code: status.NOT_FOUND });
  });

  test.each(["", "two words", "line\n", "clé"])("cannot be %j", async (token) => {
    await expect(serving([echo], { token })).rejects.toThrow(/the token .* must be printable ASCII/);
    expect(() => calling({ token })).toThrow(/must be printable ASCII/);
  });
});

describe.runIf(isInstalled("openssl"))("TLS", () => {
  test("that is mutual admits only callers that the authority signed", async () => {
    const [ours, theirs] = [authority(), authority()];
    const { ca } = ours;
    const server = await serving([echo], { tls: { ...ours.sign("server"), ca } });
    expect(await ask(calling({ tls: { ...ours.sign("client"), ca } }), server)).toBe("hello");
    for (const tls of [undefined, { ca }, { ...theirs.sign("client"), ca }]) {
      const failure = await failureOf(ask(calling({ tls }), server));
      expect(describeFailure(failure, server.address)).toMatch(/ \([\w ,.-]+\); check .* the --tls flags/);
    }
  });

  test("makes the caller check the server's authority and name", async () => {
    const [ours, theirs] = [authority(), authority()];
    const connections = calling({ tls: { ca: ours.ca } });
    expect(await ask(connections, await serving([echo], { tls: ours.sign("server") }))).toBe("hello");
    for (const tls of [theirs.sign("server"), ours.sign("misnamed", "DNS:millrace.invalid"), undefined]) {
      const server = await serving([echo], { tls });
      const failure = await failureOf(ask(connections, server));
      expect(isAuthenticationFailure(failure), failure.details).toBe(true);
      expect(describeFailure(failure, server.address)).toMatch(`TLS failed with ${server.address}`);
    }
  });

  test("works between processes that share a self-signed certificate", async () => {
    const security = { tls: authority().selfSign("node"), token: "sesame" };
    expect(await ask(calling(security), await serving([echo], security))).toBe("hello");
  });

  test("names the file that is wrong", async () => {
    const { ca, sign } = authority();
    const { cert, key } = sign("server");
    const text = `${tempFolder({ "notes.txt": "hello" })}/notes.txt`;
    for (const [tls, message] of [
      [{ cert: `${cert}x`, key }, `cannot read ${cert}x (--tls-cert)`],
      [{ cert: key, key: cert }, `${key} (--tls-cert) does not hold a certificate`],
      [{ cert, key: text }, `${text} (--tls-key) does not hold a private key`],
      [{ cert, key, ca: text }, `${text} (--tls-ca) does not hold a certificate`],
      [{ cert, key: sign("other").key }, `is not the key of the certificate ${cert}`],
      [{ cert }, "give both --tls-cert and --tls-key"],
      [{ ca }, "to listen with TLS, give --tls-cert and --tls-key"],
    ]) {
      await expect(serving([echo], { tls })).rejects.toThrow(message);
    }
    vi.spyOn(Date, "now").mockReturnValueOnce(Date.now() + 3 * 86_400_000);
    expect(() => calling({ tls: { cert, key } })).toThrow(`${cert} (--tls-cert) expired on`);
  });
});
