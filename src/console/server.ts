import { lookup } from "node:dns/promises";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { MillraceError, messageOf } from "../model/errors.js";
import { addressText, isLoopback, parseAddress } from "../rpc/address.js";
import { listenWith } from "../rpc/listener.js";
import type { Security } from "../rpc/security.js";
import { credentialGuard, hostGuard } from "./server-access.js";
import { type Reply, type Routes, textReply } from "./server-routes.js";

const MAX_CONNECTIONS = 256;
const CLOSE_GRACE_MS = 100;
const LOOPBACK_FOR: Readonly<Record<string, string>> = { "0.0.0.0": "127.0.0.1", "::": "::1" };

const CONTENT_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self' data:",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
];

const HEADERS = {
  "cache-control": "no-store",
  "content-security-policy": CONTENT_POLICY.join("; "),
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

const HEADERS_BY_STATUS: Readonly<Record<number, object>> = {
  401: { "www-authenticate": 'Basic realm="Millrace: the password is the token", charset="UTF-8"' },
  405: { allow: "GET, HEAD" },
};

export interface ServerPlan {
  /** HOST:PORT. */
  readonly listen: string;
  readonly security: Security;
  readonly routes: Routes;
  /** These need no credentials, so they must tell nothing of the job's data. */
  readonly openRoutes: Routes;
}

export interface ConsoleServer {
  /** Where a browser on this machine finds it. It ends in a slash. */
  readonly url: string;
  close(): Promise<void>;
}

/** Serves read-only routes over HTTP, or over HTTPS if the job has a certificate. */
export async function serve({ listen, security, routes, openRoutes }: ServerPlan): Promise<ConsoleServer> {
  const { host } = parseAddress(listen);
  // A name that does not resolve is explained by `listenWith`.
  const ip = (await lookup(host).catch(() => undefined))?.address;
  const isLocal = ip === undefined || isLoopback(ip);
  if (!isLocal && security.token === undefined) {
    const risk = `the console shows the job's data, and ${listen} is not a loopback address`;
    throw new MillraceError("FIX_USAGE", `${risk}; give --token (or MILLRACE_TOKEN), or only a port`);
  }
  // Beyond loopback it goes by names that we cannot know, and a browser gives the token to no other name.
  const wrongHost = isLocal ? hostGuard(host) : undefined;
  const wrongCredentials = credentialGuard(security);

  async function replyTo(request: IncomingMessage): Promise<Reply> {
    const [, path = "", query] = /^([^?]*)(.*)$/s.exec(request.url ?? "") ?? [];
    const isOpen = Object.hasOwn(openRoutes, path);
    const refusal = wrongHost?.(request) ?? (isOpen ? undefined : wrongCredentials(request));
    if (refusal) return refusal;
    if (request.method !== "GET" && request.method !== "HEAD") return textReply(405, "the console is read-only");
    const table = isOpen ? openRoutes : routes;
    return Object.hasOwn(table, path) ? table[path]!(new URLSearchParams(query)) : textReply(404, "no such page");
  }

  const server = await serverFor(security);
  server.maxConnections = MAX_CONNECTIONS;
  server.on("request", async (request, response) => send(response, await replyTo(request).catch(failureReply)));
  const listener = await listenWith(server, listen, { token: security.token });
  const shown = addressText({ host: LOOPBACK_FOR[host] ?? host, port: parseAddress(listener.address).port });
  return { url: `${security.tls ? "https" : "http"}://${shown}/`, close: () => listener.close(CLOSE_GRACE_MS) };
}

async function serverFor({ tls }: Security): Promise<Server> {
  if (!tls) return createServer();
  const [https, { readServerTls }] = await Promise.all([import("node:https"), import("../rpc/tls-files.js")]);
  const { own, ca } = readServerTls(tls);
  // A probe has no certificate, so a client without one is refused by route, and not in the handshake.
  return https.createServer({ ...own, ca, requestCert: ca !== undefined, rejectUnauthorized: false });
}

function failureReply(error: unknown): Reply {
  return textReply(MillraceError.is(error) && error.code === "FIX_USAGE" ? 400 : 503, messageOf(error));
}

function send(response: ServerResponse, { status = 200, type, body }: Reply): void {
  const content = { "content-type": type, "content-length": Buffer.byteLength(body) };
  response.writeHead(status, { ...HEADERS, ...HEADERS_BY_STATUS[status], ...content }).end(body);
}
