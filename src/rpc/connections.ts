import { isIP } from "node:net";
import { checkServerIdentity, createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import {
  type ChannelOptions,
  Client,
  type ClientDuplexStream,
  type ClientReadableStream,
  credentials,
  Metadata,
} from "@grpc/grpc-js";
import { parseAddress } from "./address.js";
import type { Method } from "./method.js";
import type { Security } from "./security.js";
import { readTlsFiles } from "./tls-files.js";
import { TOKEN_HEADER } from "./token.js";
import { bearer } from "./token-check.js";

/** A peer is pinged this often, and given up when it has not answered for twice as long. */
export const KEEPALIVE_MS = 3000;

const CLIENT_OPTIONS: ChannelOptions = {
  "grpc.enable_http_proxy": 0,
  "grpc.enable_channelz": 0,
  // Callers retry for themselves, and this would keep a copy of what they send.
  "grpc.enable_retries": 0,
  "grpc.service_config_disable_resolution": 1,
  // A shared pool would hand a new client another's backoff, and keep sockets open after `close`.
  "grpc.use_local_subchannel_pool": 1,
  // Calls fail at once between two attempts to connect, so the pause bounds how long a restart goes unnoticed.
  "grpc.initial_reconnect_backoff_ms": 20,
  "grpc.max_reconnect_backoff_ms": 50,
  "grpc.dns_min_time_between_resolutions_ms": 250,
  // Ends those attempts once nobody calls the address any more.
  "grpc.client_idle_timeout_ms": 10_000,
  // Answers are cut to size where they can be, but one key's state or one result cannot.
  "grpc.max_receive_message_length": 256 << 20,
  "grpc-node.flow_control_window": 4 << 20,
};

/** One connection to each address that a process calls. An idle connection does not keep the process alive. */
export class Connections {
  readonly #clients = new Map<string, Client>();
  readonly #tls: SecureContext | undefined;
  readonly #authorization: string | undefined;
  readonly #options: ChannelOptions;
  #closed = false;

  constructor({ token, tls }: Security = {}, keepaliveMs = KEEPALIVE_MS) {
    this.#authorization = token === undefined ? undefined : bearer(token);
    this.#tls = tls && tlsContext(tls);
    this.#options = { ...CLIENT_OPTIONS, ...keepaliveOptions(keepaliveMs) };
  }

  client(address: string): Client {
    let client = this.#clients.get(address);
    if (client === undefined) {
      client = this.#open(address);
      if (this.#closed) client.close();
      else this.#clients.set(address, client);
    }
    return client;
  }

  /** What every call must be made with. */
  metadata(): Metadata {
    const metadata = new Metadata();
    if (this.#authorization !== undefined) metadata.set(TOKEN_HEADER, this.#authorization);
    return metadata;
  }

  /** Makes a unary call. It rejects with grpc-js's `ServiceError`. */
  call<Request, Response>(
    address: string,
    { path, requestSerialize, responseDeserialize }: Method<Request, unknown, never, Response>,
    request: NoInfer<Request>,
    timeoutMs: number,
    metadata: Metadata = this.metadata(),
    onHeaders?: (headers: Metadata) => void,
  ): Promise<Response> {
    return new Promise((resolve, reject) => {
      const call = this.client(address).makeUnaryRequest(
        path,
        requestSerialize,
        responseDeserialize,
        request,
        metadata,
        { deadline: Date.now() + timeoutMs },
        (error, response) => (error ? reject(error) : resolve(response!)),
      );
      if (onHeaders) call.on("metadata", onHeaders);
    });
  }

  /** Its failure is read from its status or its iterator. */
  serverStream<Request, Response>(
    address: string,
    { path, requestSerialize, responseDeserialize }: Method<Request, unknown, never, Response>,
    request: NoInfer<Request>,
    metadata: Metadata = this.metadata(),
  ): ClientReadableStream<Response> {
    const client = this.client(address);
    return tamed(client.makeServerStreamRequest(path, requestSerialize, responseDeserialize, request, metadata));
  }

  /** Likewise. */
  duplex<Request, Response>(
    address: string,
    { path, requestSerialize, responseDeserialize }: Method<Request, unknown, never, Response>,
    metadata: Metadata = this.metadata(),
  ): ClientDuplexStream<Request, Response> {
    return tamed(this.client(address).makeBidiStreamRequest(path, requestSerialize, responseDeserialize, metadata));
  }

  /** Calls that are under way go on; new ones throw. */
  close(): void {
    this.#closed = true;
    for (const client of this.#clients.values()) client.close();
    this.#clients.clear();
  }

  #open(address: string): Client {
    const { host } = parseAddress(address);
    // Without the scheme, a host that is called "unix" or "dns" would be taken for one.
    const target = `dns:${address}`;
    if (!this.#tls) return new Client(target, credentials.createInsecure(), this.#options);
    // TLS forbids an IP address as the server's name, so another is sent. The certificate must still be the host's.
    const name = isIP(host) ? { "grpc.ssl_target_name_override": "millrace.invalid" } : {};
    const secure = credentials.createFromSecureContext(this.#tls, {
      checkServerIdentity: (_, certificate) => checkServerIdentity(host, certificate),
    });
    return new Client(target, secure, { ...this.#options, ...name });
  }
}

export function keepaliveOptions(keepaliveMs: number): ChannelOptions {
  return { "grpc.keepalive_time_ms": keepaliveMs, "grpc.keepalive_timeout_ms": 2 * keepaliveMs };
}

/** Cancelling is reported as an error too, by when nobody may be listening, and that would end the process. */
function tamed<Call extends ClientReadableStream<unknown>>(call: Call): Call {
  return call.on("error", () => {});
}

function tlsContext(tls: NonNullable<Security["tls"]>): SecureContext {
  const { own, ca } = readTlsFiles(tls);
  // With no authority named, processes that share one self-signed certificate still trust each other.
  return createSecureContext({ ...own, ca: ca ?? (own && [...rootCertificates, own.cert]) });
}
