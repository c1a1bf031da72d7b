import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { MillraceError, messageOf } from "../model/errors.js";
import { addressText, isLoopback, parseAddress } from "./address.js";
import type { Security } from "./security.js";

const REASONS: Readonly<Record<string, string>> = {
  EADDRINUSE: "the port is in use; stop what holds it, or choose another (port 0 takes any that is free)",
  EADDRNOTAVAIL: "that is not an address of this machine",
  EACCES: "this user may not open that port; choose one from 1024 up",
  ENOTFOUND: "no host has that name",
};

export interface Listener {
  /** With the host as it was given, and the port that was taken. */
  readonly address: string;
  /** Frees the port, and cuts the connections that are still open after `graceMs`. */
  close(graceMs: number): Promise<void>;
}

/** Opens a TCP port, provided that it is on loopback, or its callers must prove who they are. */
export function openListener(listen: string, security: Security, accept: (socket: Socket) => void): Promise<Listener> {
  return listenWith(createServer({ noDelay: true }, accept), listen, security);
}

/** Like `openListener`, for a server of any protocol. */
export async function listenWith(server: Server, listen: string, security: Security): Promise<Listener> {
  const { host, port } = parseAddress(listen);
  const explain = (error: NodeJS.ErrnoException): never => {
    const reason = REASONS[error.code ?? ""] ?? messageOf(error);
    throw new MillraceError("FIX_USAGE", `cannot listen on ${listen}: ${reason}`, { cause: error });
  };
  // The rule is applied to the very address that is bound, whatever name it was given by.
  const { address: ip } = await lookup(host).catch(explain);
  if (!mayListenOn(ip, security)) throw unprotected(listen);

  const sockets = new Set<Socket>();
  server.prependListener("connection", (socket) => {
    sockets.add(socket);
    socket.once("close", () => sockets.delete(socket));
  });
  await once(server.listen(port, ip), "listening").catch(explain);
  // A connection that could not be accepted, for want of file descriptors say, is its caller's to try again.
  server.on("error", () => {});
  return {
    address: addressText({ host, port: (server.address() as AddressInfo).port }),
    async close(graceMs): Promise<void> {
      const cut = setTimeout(() => {
        for (const socket of sockets) socket.destroy();
      }, graceMs);
      await new Promise((resolve) => server.close(resolve));
      clearTimeout(cut);
    },
  };
}

export function mayListenOn(ip: string, { token, tls, insecure }: Security): boolean {
  return isLoopback(ip) || token !== undefined || tls?.ca !== undefined || insecure === true;
}

function unprotected(listen: string): MillraceError {
  const ways = "--token (or MILLRACE_TOKEN), mutual TLS (--tls-cert, --tls-key and --tls-ca), or --insecure";
  const risk = "is not a loopback address, so anyone who can reach it could read and change the job's data";
  return new MillraceError("FIX_USAGE", `${listen} ${risk}; give ${ways}`);
}
