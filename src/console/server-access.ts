import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import type { TLSSocket } from "node:tls";
import { isLoopback } from "../rpc/address.js";
import type { Security } from "../rpc/security.js";
import { tokenCheck } from "../rpc/token-check.js";
import { type Reply, textReply } from "./server-routes.js";

/** Gives the refusal, or undefined to let the request through. */
export type Guard = (request: IncomingMessage) => Reply | undefined;

const HOST_HEADER = /^(?:\[(?<ipv6>[\da-f:.]+)\]|(?<name>[\w.-]+))(?::\d+)?$/;

/**
 * For a server on loopback. Any web page can point a name of its own at 127.0.0.1, and would then be of the console's
 * origin, but the browser sends that name. The port is not compared, since a tunnel may have another.
 */
export function hostGuard(listenHost: string): Guard {
  const names = new Set(["localhost", listenHost.toLowerCase()]);
  return ({ headers }) => {
    const { ipv6, name } = HOST_HEADER.exec(headers.host?.toLowerCase() ?? "")?.groups ?? {};
    const host = ipv6 ?? name ?? "";
    if (names.has(host) || (isIP(host) !== 0 && isLoopback(host))) return undefined;
    return textReply(403, "the Host header must be localhost or a loopback address");
  };
}

/**
 * Asks for what the job's gRPC port does. A browser sends the token as the password of Basic authentication: that is
 * in no URL, and unlike a cookie it does not go to the host's other ports.
 */
export function credentialGuard({ token, tls }: Security): Guard {
  const objectionTo = token === undefined ? undefined : tokenCheck(token);
  return ({ headers, socket }) => {
    if (tls?.ca !== undefined && !(socket as TLSSocket).authorized) {
      return textReply(403, "this job needs a client certificate that its --tls-ca has signed");
    }
    if (objectionTo?.(asBearer(headers.authorization)) === undefined) return undefined;
    return textReply(401, 'give the job\'s token as the password, with any user name, or as "Authorization: Bearer"');
  };
}

function asBearer(header: string | undefined): string | undefined {
  const basic = /^basic +(\S+)$/i.exec(header ?? "")?.[1];
  if (basic === undefined) return header;
  const pair = Buffer.from(basic, "base64").toString();
  return `Bearer ${pair.slice(pair.indexOf(":") + 1)}`;
}
