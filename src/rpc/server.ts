import type { Http2Server } from "node:http2";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import { KEEPALIVE_MS, keepaliveOptions } from "./connections.js";
import { openListener } from "./listener.js";
import { MAX_MESSAGE_BYTES, type RpcService } from "./method.js";
import type { Security } from "./security.js";
import { HEALTH_SERVICE, standardServices } from "./standard-services.js";
import { readServerTls } from "./tls-files.js";
import { requireToken } from "./token.js";

/** HTTP/2 renews a window when half of it is used, so this is twice a channel's credit. */
const WINDOW_BYTES = 16 << 20;
/** How long calls that are under way get to end when the server closes. */
const CLOSE_GRACE_MS = 500;

export interface ServerPlan {
  /** HOST:PORT. Port 0 takes any that is free. */
  readonly listen: string;
  readonly security?: Security;
  readonly services: readonly RpcService[];
}

export interface RunningServer {
  readonly address: string;
  close(): Promise<void>;
}

/** Serves the services, with health checks and reflection. Every call but a health check needs the token. */
export async function startServer({ listen, security = {}, services }: ServerPlan): Promise<RunningServer> {
  const isOpen = (path: string): boolean => path.startsWith(`/${HEALTH_SERVICE}/`);
  const server = new Server({
    ...keepaliveOptions(KEEPALIVE_MS),
    "grpc.enable_channelz": 0,
    "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
    interceptors: security.token === undefined ? [] : [requireToken(security.token, isOpen)],
  });
  for (const { definition, implementation } of [...services, ...standardServices(services)]) {
    server.addService(definition, implementation);
  }
  // With a listener of our own, a failure to bind keeps its cause, and closing can cut a peer that hangs.
  const injector = server.createConnectionInjector(serverCredentials(security));
  widenWindows(server);
  const listener = await openListener(listen, security, (socket) => injector.injectConnection(socket));

  const close = async (): Promise<void> => {
    for (const service of services) service.close?.();
    injector.destroy();
    await listener.close(CLOSE_GRACE_MS);
  };
  let closing: Promise<void> | undefined;
  return { address: listener.address, close: () => (closing ??= close()) };
}

function serverCredentials({ tls }: Security): ServerCredentials {
  if (tls === undefined) return ServerCredentials.createInsecure();
  const { own, ca } = readServerTls(tls);
  return ServerCredentials.createSsl(ca ?? null, [{ cert_chain: own.cert, private_key: own.key }], ca !== undefined);
}

/**
 * With HTTP/2's default of 64 KiB, two busy processes would move that much per slice of work. grpc-js applies its
 * `flow_control_window` option to clients only, so this reaches for a private field; a test watches over it.
 */
function widenWindows(server: Server): void {
  const { http2Servers } = server as unknown as { http2Servers?: Map<Http2Server, unknown> };
  for (const http2Server of http2Servers?.keys() ?? []) {
    http2Server.updateSettings({ initialWindowSize: WINDOW_BYTES });
    http2Server.on("session", (session) => {
      if (!session.destroyed) session.setLocalWindowSize(WINDOW_BYTES);
    });
  }
}
