import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

const HOST = "127.0.0.1";

/** A loopback port that nothing listens on, for a server that cannot pick its own. */
export async function freePort(): Promise<number> {
  const server = createServer().listen(0, HOST);
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export interface TcpProxy {
  readonly port: number;
  /** Breaks every connection and refuses new ones, as a server that has gone does. Also how to end the proxy. */
  cut(): Promise<void>;
  /** Listens again, on the same port. */
  mend(): Promise<void>;
  /** Sees each chunk before it is passed on. To lose it, and break its connection, return false. */
  filter: ((chunk: Buffer, from: "client" | "server") => boolean) | undefined;
}

/**
 * Stands before a server on loopback, so that a test can take the server away without losing what it holds.
 *
 * @example
 * const proxy = await startProxy(emulator.port);
 * await proxy.cut();
 * await proxy.mend();
 */
export async function startProxy(targetPort: number): Promise<TcpProxy> {
  const sockets = new Set<Socket>();
  const relay = (from: Socket, to: Socket, side: "client" | "server"): void => {
    sockets.add(from.setNoDelay());
    from.on("data", (chunk: Buffer) => {
      if (proxy.filter?.(chunk, side) === false) from.destroy();
      else if (!to.write(chunk)) from.pause();
    });
    to.on("drain", () => from.resume());
    from.on("error", () => {});
    from.on("close", () => {
      sockets.delete(from);
      to.destroySoon();
    });
  };
  const server = createServer((client) => {
    const target = connect(targetPort, HOST);
    relay(client, target, "client");
    relay(target, client, "server");
  });
  await once(server.listen(0, HOST), "listening");
  const proxy: TcpProxy = {
    port: (server.address() as AddressInfo).port,
    filter: undefined,
    async cut() {
      if (!server.listening) return;
      const closed = once(server.close(), "close");
      for (const socket of sockets) socket.destroy();
      await closed;
    },
    async mend() {
      if (!server.listening) await once(server.listen(proxy.port, HOST), "listening");
    },
  };
  return proxy;
}
