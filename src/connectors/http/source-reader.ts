import { createServer, type RequestListener, type Server } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { type Listener, listenWith } from "../../rpc/listener.js";
import type { Security } from "../../rpc/security.js";
import { readServerTls } from "../../rpc/tls-files.js";
import { IngestReader } from "../grpc-source/ingest-reader.js";
import { Reception } from "./reception.js";

/** How long the answers that are under way get to leave when the source closes. */
const CLOSE_GRACE_MS = 500;
const MAX_CONNECTIONS = 4096;
/** A sender's time to deliver a request. The keep-alive outlasts that of the usual load balancers. */
const TIMES = { headersTimeout: 30_000, requestTimeout: 60_000, keepAliveTimeout: 65_000 };

/** The gRPC source's reader, fed by an HTTP server of its own. */
export class HttpReader<T> extends IngestReader<T> {
  #listener: Listener | undefined;

  /** Resolves with the address. */
  async listen(listen: string, security: Security): Promise<string> {
    const reception = new Reception(this, security.token);
    const server = serverFor(security, (request, response) => void reception.receive(request, response));
    // Otherwise Node invites the body of a request that is going to be refused.
    server.on("checkContinue", (request, response) => void reception.receive(request, response));
    server.maxConnections = MAX_CONNECTIONS;
    this.#listener = await listenWith(server, listen, security);
    return this.#listener.address;
  }

  override async close(): Promise<void> {
    await super.close();
    await this.#listener?.close(CLOSE_GRACE_MS);
  }
}

function serverFor({ tls }: Security, receive: RequestListener): Server {
  if (tls === undefined) return createServer(TIMES, receive);
  const { own, ca } = readServerTls(tls);
  return createSecureServer({ ...TIMES, ...own, ca, requestCert: ca !== undefined }, receive);
}
